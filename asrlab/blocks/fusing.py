"""Fusing a block's work on single frames with `torch.compile`. Otherwise each step is a pass over memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

import torch
from torch import nn

from asrlab.devices import has_triton

Method = TypeVar("Method", bound=Callable[..., Any])
_FUSING = ContextVar("fusing", default=False)
_WORTH_IT = 2e10  # steps times parameters


def worth_fusing(blocks: nn.Module, steps: int) -> bool:
    """Whether training is on a GPU, and long enough to win back the time that compiling takes."""
    weights = list(blocks.parameters())
    is_long = steps * sum(weight.numel() for weight in weights) >= _WORTH_IT
    return is_long and has_triton(weights[0].device)


@contextmanager
def fusing(enabled: bool = True) -> Iterator[None]:
    """Within it, `fusable` methods are compiled: once for all layers and lengths, in about a minute."""
    before = _FUSING.set(enabled)
    try:
        yield
    finally:
        _FUSING.reset(before)


def fusable(method: Method) -> Method:
    """For a method of tensors alone. Windows and caches stay outside, as they would compile it anew."""
    compiled = cache(lambda: torch.compile(method, dynamic=True))

    @wraps(method)
    def call(*arguments: Any) -> Any:
        return (compiled() if _FUSING.get() else method)(*arguments)

    return cast(Method, call)
