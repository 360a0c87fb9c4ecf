"""Choose the kernels for a device. Numba and Triton are imported only when they are first needed."""

from functools import cache
from importlib import import_module
from types import ModuleType

import torch

from asrlab.devices import has_triton


@cache
def for_device(device: torch.device) -> ModuleType:
    """A module with the functions of `torch_kernels`, which documents them."""
    name = "torch"
    if device.type == "cpu":
        name = "numba"
    elif has_triton(device):
        name = "triton"
    return import_module(f"asrlab.losses.{name}_kernels")
