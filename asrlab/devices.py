"""Where to compute, and what each device is quick at."""

import platform
from functools import cache
from importlib.util import find_spec

import torch
import torch.nn.functional as F
from torch import Tensor

HAS_ONEDNN = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for; by default a CUDA GPU when there is one, and otherwise the CPU."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:  # a CPU-only build asserts
        raise ValueError(f"cannot use the device {device!r}: {str(error).splitlines()[0]}") from None


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu_has("avx512bf16")


@cache
def cpu_has(feature: str) -> bool:
    """By LLVM's name for it."""
    from llvmlite.binding import get_host_cpu_features  # slow to import, and seldom needed

    return bool(get_host_cpu_features().get(feature))


@cache
def has_triton(device: torch.device) -> bool:
    """torch ships Triton on Linux only."""
    return device.type == "cuda" and find_spec("triton") is not None


def device_name(device: torch.device) -> str:
    """For the record of a run: "NVIDIA H100 80GB HBM3" or "cpu, 2 threads"."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"cpu, {torch.get_num_threads()} threads" if device.type == "cpu" else device.type


def product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, through oneDNN for float32 on a CPU when no gradient is recorded.

    oneDNN uses AVX-512 on every processor that has it. MKL, the default, is half as fast on AMD's.
    """
    plain = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if HAS_ONEDNN and plain and values.is_cpu and values.dtype == torch.float32 and values.numel():
        return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")
    return F.linear(values, weight, bias)
