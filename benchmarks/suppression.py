"""Fused weak-attention suppression against the eager version, forward and backward. Needs a CUDA GPU.

python benchmarks/suppression.py
"""

from collections.abc import Callable

import torch
from timing import race

from asrlab import Context
from asrlab.blocks import attention_weights
from asrlab.blocks.fused_attention import fused_attention


def compare(frames: int, context: Context, dtype: torch.dtype) -> None:
    """Batch 4, with 4 heads of 64."""
    q, k, v = (
        torch.randn(4, 4, frames, 64, device="cuda", dtype=dtype, requires_grad=True) for _ in range(3)
    )
    mask, real = context.mask(frames).cuda(), torch.ones(4, frames, dtype=torch.bool, device="cuda")

    def with_gradients(attend: Callable[[], torch.Tensor]) -> Callable[[], object]:
        return lambda: torch.autograd.grad(attend(), (q, k, v), v.detach())

    ways = {
        "fused": with_gradients(
            lambda: fused_attention((q, k, v), range(frames), range(frames), real, context, 0.5)
        ),
        "eager": with_gradients(lambda: attention_weights(q, k, mask, suppression=0.5) @ v),
    }
    times = race(ways, rounds=15)
    for name, way in ways.items():
        torch.cuda.reset_peak_memory_stats()
        way()
        peak = torch.cuda.max_memory_allocated() / 1e9
        speed = f"{times[name]:.2f} ms ({times[name] / times['fused']:.1f}x)"
        print(f"T {frames}, chunk {context.chunk}, {dtype}: {name} {speed}, {peak:.2f} GB")


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), torch.__version__)
    for precision in (torch.bfloat16, torch.float32):
        for length, window in [(512, Context()), (4096, Context()), (4096, Context(16, 64))]:
            compare(length, window, precision)
