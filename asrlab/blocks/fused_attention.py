"""Attention on a GPU that holds no matrix of weights. `attention_weights` is its readable twin."""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from asrlab.blocks import attention_kernels as kernels
from asrlab.masks import Context


class Reach(NamedTuple):
    """A window as the kernels read it. All are int32, and count from the first query or key."""

    first: Tensor  # [Q] each query's first key,
    last: Tensor  # [Q] and its last
    until: Tensor  # [K] the last query that may see each key: a copy is hidden from later chunks
    seen_from: Tensor  # [K] the first query whose bounds hold each key,
    seen_before: Tensor  # [K] and the one after the last


def fused_attention(
    qkv: tuple[Tensor, Tensor, Tensor],
    rows: range,
    columns: range,
    real: Tensor,
    context: Context,
    gamma: float | None = None,
    by_distance: Tensor | None = None,
) -> Tensor:
    """[B, H, Q, d] from queries at `rows`, and keys and values at `columns`, where `real` [B, K].

    `gamma` is that of weak-attention suppression. `by_distance` [B, H, Q, Q + K] is added as `skew` reads it.
    """
    # A CUDA graph must own all that it reads, and a cache would free it.
    capturing = real.is_cuda and torch.cuda.is_current_stream_capturing()
    reach = (_reach if capturing else _remembered_reach)(rows, columns, context, real.device)
    q, k, v = (each.transpose(1, 2).contiguous() for each in qkv)
    bias = None if by_distance is None else by_distance.contiguous()
    return _Attention.apply(q, k, v, bias, real.contiguous(), reach, gamma).transpose(1, 2)


def _reach(rows: range, columns: range, context: Context, device: torch.device) -> Reach:
    here, there = (torch.arange(r.start, r.stop, dtype=torch.int32, device=device) for r in (rows, columns))
    first, last = context.bounds(here)
    last = torch.full_like(first, columns[-1]) if last is None else last.clamp(max=columns[-1])
    until = torch.full_like(there, rows.stop)
    if context.copies:
        until = until.where(context.slots(there).owned, (there // context.size + 1) * context.size - 1)
    return Reach(
        first - columns.start,
        last - columns.start,
        until - rows.start,
        torch.searchsorted(last, there, out_int32=True),
        torch.searchsorted(first, there, out_int32=True, right=True),
    )


_remembered_reach = lru_cache(64)(_reach)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, bias: Any, real: Tensor, reach: Reach, gamma: float | None
    ) -> Tensor:
        # For each query: its cut, its log-normaliser, and room for one more number in the backward pass.
        out, notes = torch.empty_like(q), q.new_empty(3, q.shape[:3].numel(), dtype=torch.float32).unbind()
        ctx.shared, ctx.reach, ctx.suppress = (real, *reach[:3], *notes), reach, gamma is not None
        _launch(kernels.forward, q, ctx.suppress, q, k, v, bias, *ctx.shared, out, float(gamma or 0))
        ctx.save_for_backward(q, k, v, bias, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, bias, out = ctx.saved_tensors
        inputs = q, k, v, bias, *ctx.shared, grad.contiguous()
        dq, dk, dv = torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)
        to_bias = None if bias is None else torch.zeros_like(bias)
        _launch(kernels.query_gradient, q, ctx.suppress, *inputs, out, dq, to_bias)
        _launch(kernels.key_gradient, k, ctx.suppress, *inputs, *ctx.reach[3:], dk, dv)
        return dq, dk, dv, to_bias, None, None, None


def _launch(kernel: Any, along: Tensor, suppress: bool, q: Tensor, k: Tensor, *others: Any) -> None:
    """One program for each tile of `along`, in each head of each utterance."""
    batch, queries, heads, size = q.shape
    wide, exact = max(16, 1 << (size - 1).bit_length()), torch.get_float32_matmul_precision() == "highest"
    tile = min(64, _tile_bytes(q.device) // (wide * q.element_size()))
    precision = "tf32x3" if exact and q.dtype == torch.float32 else "tf32"
    with torch.cuda.device_of(q):
        kernel[batch * heads, -(-along.shape[1] // tile)](
            *(q, k, *others, queries, k.shape[1], math.log2(math.e) / math.sqrt(size)),
            *(heads, size, wide, tile, tile, precision, suppress),
            num_stages=2,
        )


@cache
def _tile_bytes(device: torch.device) -> int:
    """A program holds about ten tiles in shared memory, of which data-centre GPUs have twice as much."""
    shared = (
        torch.cuda.get_device_properties(device).shared_memory_per_multiprocessor
        if device.type == "cuda"
        else 0
    )
    return 16384 if shared > 200_000 else 8192
