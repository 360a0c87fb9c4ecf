"""Fusing a block's work on single frames with `torch.compile`. Otherwise each step is a pass over memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar, cast

import torch

Method = TypeVar("Method", bound=Callable[..., Any])
_FUSING = ContextVar("fusing", default=False)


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
