"""Attention with weak-attention suppression on a GPU, holding no T × T matrix.

A first pass over a row's keys finds its threshold from three running sums. The rest is flash
attention that also hides the scores below the row's cut. `attention_weights` is the readable twin.
Scores are in bits, for `exp2`.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from asrlab.masks import Context


def suppressed_attention(
    qkv: tuple[Tensor, Tensor, Tensor],
    rows: range,
    columns: range,
    real: Tensor,
    context: Context,
    gamma: float,
) -> Tensor:
    """[B, H, Q, d] from queries at `rows`, and keys and values at `columns`, where `real` [B, K]."""
    here, there = (torch.arange(each.start, each.stop, device=real.device) for each in (rows, columns))
    first, last = context.bounds(here)
    last = torch.full_like(first, columns[-1]) if last is None else last.clamp(max=columns[-1])
    # Within those bounds, a query sees every key but padding and the copies of earlier chunks.
    until = torch.full_like(there, rows.stop)
    if context.copies:
        until = until.where(
            context.slots(there).owned, there // context.size * context.size + context.size - 1
        )
    until = (until - rows.start).where(real, -1)
    window = [each.int() for each in (first - columns.start, last - columns.start, until)]
    return _Attention.apply(*(each.contiguous() for each in qkv), *window, gamma)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, first: Tensor, last: Tensor, until: Tensor, gamma: float
    ) -> Tensor:
        out, (cut, norm) = torch.empty_like(q), q.new_empty(2, *q.shape[:3], dtype=torch.float32)
        _launch(_forward, q, q, k, v, first, last, until, cut, norm, out, gamma)
        ctx.save_for_backward(q, k, v, first, last, until, cut, norm, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *saved, out = ctx.saved_tensors
        q, k, v, first, last = saved[:5]
        grad, mean = grad.contiguous(), (grad.float() * out).sum(-1).contiguous()
        dq, dk, dv = torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)
        keys = torch.arange(k.shape[2], dtype=first.dtype, device=first.device)
        seen_by = (
            torch.searchsorted(last, keys, out_int32=True),
            torch.searchsorted(first, keys, out_int32=True, right=True),
        )
        _launch(_query_gradient, q, *saved, grad, mean, dq)
        _launch(_key_gradient, k, *saved, grad, mean, *seen_by, dk, dv)
        return dq, dk, dv, None, None, None, None


def _launch(kernel: Any, along: Tensor, q: Tensor, k: Tensor, *others: Any) -> None:
    """One program for each tile of `along`, in each head of each utterance."""
    batch, heads, queries, size = q.shape
    wide, exact = max(16, triton.next_power_of_2(size)), torch.get_float32_matmul_precision() == "highest"
    # A program holds about ten tiles in shared memory, of which data-centre GPUs have twice as much.
    roomy = (
        q.is_cuda and torch.cuda.get_device_properties(q.device).shared_memory_per_multiprocessor > 200_000
    )
    tile = min(64, (16384 if roomy else 8192) // (wide * q.element_size()))
    precision = "tf32x3" if exact and q.dtype == torch.float32 else "tf32"
    with torch.cuda.device_of(q):
        kernel[batch * heads, triton.cdiv(along.shape[2], tile)](
            *(q, k, *others, heads, queries, k.shape[2], math.log2(math.e) / math.sqrt(size)),
            *(size, wide, tile, precision),
            num_stages=2,
        )


_kernel = triton.jit(do_not_specialize=["heads", "queries", "keys"])


@triton.jit
def _place(
    rows: tl.tensor, count: int, SIZE: tl.constexpr, WIDE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets of these rows of this program's [count, SIZE] matrix, and which of them exist."""
    columns = tl.arange(0, WIDE)[None, :]
    offsets = (tl.program_id(0).to(tl.int64) * count + rows[:, None]) * SIZE + columns
    return offsets, (rows[:, None] < count) & (columns < SIZE)


@triton.jit
def _rows(
    matrix: tl.tensor, rows: tl.tensor, count: int, SIZE: tl.constexpr, WIDE: tl.constexpr
) -> tl.tensor:
    offsets, inside = _place(rows, count, SIZE, WIDE)
    return tl.load(matrix + offsets, inside, 0.0)


@triton.jit
def _store(
    matrix: tl.tensor, rows: tl.tensor, count: int, values: tl.tensor, SIZE: tl.constexpr, WIDE: tl.constexpr
) -> None:
    offsets, inside = _place(rows, count, SIZE, WIDE)
    tl.store(matrix + offsets, values, inside)


@triton.jit
def _per_query(vector: tl.tensor, i: tl.tensor, queries: int) -> tl.tensor:
    return tl.load(vector + tl.program_id(0).to(tl.int64) * queries + i, i < queries, 0.0)[:, None]


@triton.jit
def _visible(
    i: tl.tensor,
    j: tl.tensor,
    first: tl.tensor,
    last: tl.tensor,
    until: tl.tensor,
    heads: int,
    queries: int,
    keys: int,
) -> tl.tensor:
    low, high = tl.load(first + i, i < queries, 0), tl.load(last + i, i < queries, -1)
    latest = tl.load(until + tl.program_id(0) // heads * keys + j, j < keys, -1)
    return (j[None, :] >= low[:, None]) & (j[None, :] <= high[:, None]) & (i[:, None] <= latest[None, :])


@_kernel
def _forward(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, first: tl.tensor, last: tl.tensor, until: tl.tensor,
    Cut: tl.tensor, Norm: tl.tensor, Out: tl.tensor, gamma: float,
    heads: int, queries: int, keys: int, scale: float,
    SIZE: tl.constexpr, WIDE: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    corner = tl.program_id(1) * TILE
    i = corner + tl.arange(0, TILE)
    q = _rows(Q, i, queries, SIZE, WIDE)
    start, stop = tl.load(first + corner), tl.load(last + tl.minimum(corner + TILE, queries) - 1) + 1

    top = tl.full([TILE], -1e30, tl.float32)
    total = tl.zeros([TILE], tl.float32)
    squares = tl.zeros([TILE], tl.float32)
    count = tl.zeros([TILE], tl.float32)
    for column in range(start, stop, TILE):
        j = column + tl.arange(0, TILE)
        seen = _visible(i, j, first, last, until, heads, queries, keys)
        scores = tl.dot(q, tl.trans(_rows(K, j, keys, SIZE, WIDE)), input_precision=PRECISION) * scale
        scores = tl.where(seen, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        shrink, p = tl.exp2(top - higher), tl.exp2(scores - higher[:, None])
        total, squares = total * shrink + tl.sum(p, 1), squares * shrink * shrink + tl.sum(p * p, 1)
        top, count = higher, count + tl.sum(seen.to(tl.float32), 1)

    # The threshold in units of the row's largest weight, which always stays.
    mean = total / tl.maximum(count, 1.0)
    deviation = tl.sqrt(tl.maximum(squares - total * mean, 0.0) / tl.maximum(count - 1, 1.0))
    cut = top + tl.log2(tl.minimum(tl.maximum(mean - gamma * deviation, 1e-37), 0.9999))

    total, out = tl.zeros([TILE], tl.float32), tl.zeros([TILE, WIDE], tl.float32)
    for column in range(start, stop, TILE):
        j = column + tl.arange(0, TILE)
        seen = _visible(i, j, first, last, until, heads, queries, keys)
        scores = tl.dot(q, tl.trans(_rows(K, j, keys, SIZE, WIDE)), input_precision=PRECISION) * scale
        p = tl.where(seen & (scores >= cut[:, None]), tl.exp2(scores - top[:, None]), 0.0)
        total += tl.sum(p, 1)
        out = tl.dot(p.to(q.dtype), _rows(V, j, keys, SIZE, WIDE), out, input_precision=PRECISION)

    total = tl.maximum(total, 1e-30)
    _store(Out, i, queries, out / total[:, None], SIZE, WIDE)
    at = tl.program_id(0).to(tl.int64) * queries + i
    tl.store(Cut + at, cut, i < queries)
    tl.store(Norm + at, top + tl.log2(total), i < queries)


@triton.jit
def _weights_and_slopes(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, grad: tl.tensor, seen: tl.tensor,
    cut: tl.tensor, norm: tl.tensor, mean: tl.tensor, scale: float, PRECISION: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """A tile's weights, and the loss's gradient at its dot products."""
    scores = tl.dot(q, tl.trans(k), input_precision=PRECISION) * scale
    p = tl.where(seen & (scores >= cut), tl.exp2(scores - norm), 0.0)
    slopes = p * (tl.dot(grad, tl.trans(v), input_precision=PRECISION) - mean) * (scale * 0.6931471805599453)
    return p.to(q.dtype), slopes.to(q.dtype)


@_kernel
def _query_gradient(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, first: tl.tensor, last: tl.tensor, until: tl.tensor,
    Cut: tl.tensor, Norm: tl.tensor, Grad: tl.tensor, Mean: tl.tensor, DQ: tl.tensor,
    heads: int, queries: int, keys: int, scale: float,
    SIZE: tl.constexpr, WIDE: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    corner = tl.program_id(1) * TILE
    i = corner + tl.arange(0, TILE)
    q, grad = _rows(Q, i, queries, SIZE, WIDE), _rows(Grad, i, queries, SIZE, WIDE)
    cut, norm, mean = _per_query(Cut, i, queries), _per_query(Norm, i, queries), _per_query(Mean, i, queries)
    dq = tl.zeros([TILE, WIDE], tl.float32)
    for column in range(
        tl.load(first + corner), tl.load(last + tl.minimum(corner + TILE, queries) - 1) + 1, TILE
    ):
        j = column + tl.arange(0, TILE)
        k, v = _rows(K, j, keys, SIZE, WIDE), _rows(V, j, keys, SIZE, WIDE)
        seen = _visible(i, j, first, last, until, heads, queries, keys)
        _, slopes = _weights_and_slopes(q, k, v, grad, seen, cut, norm, mean, scale, PRECISION)
        dq = tl.dot(slopes, k, dq, input_precision=PRECISION)
    _store(DQ, i, queries, dq, SIZE, WIDE)


@_kernel
def _key_gradient(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, first: tl.tensor, last: tl.tensor, until: tl.tensor,
    Cut: tl.tensor, Norm: tl.tensor, Grad: tl.tensor, Mean: tl.tensor,
    seen_from: tl.tensor, seen_before: tl.tensor, DK: tl.tensor, DV: tl.tensor,
    heads: int, queries: int, keys: int, scale: float,
    SIZE: tl.constexpr, WIDE: tl.constexpr, TILE: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    corner = tl.program_id(1) * TILE
    j = corner + tl.arange(0, TILE)
    k, v = _rows(K, j, keys, SIZE, WIDE), _rows(V, j, keys, SIZE, WIDE)
    dk, dv = tl.zeros([TILE, WIDE], tl.float32), tl.zeros([TILE, WIDE], tl.float32)
    for row in range(
        tl.load(seen_from + corner), tl.load(seen_before + tl.minimum(corner + TILE, keys) - 1), TILE
    ):
        i = row + tl.arange(0, TILE)
        q, grad = _rows(Q, i, queries, SIZE, WIDE), _rows(Grad, i, queries, SIZE, WIDE)
        cut = _per_query(Cut, i, queries)
        norm = _per_query(Norm, i, queries)
        mean = _per_query(Mean, i, queries)
        seen = _visible(i, j, first, last, until, heads, queries, keys)
        p, slopes = _weights_and_slopes(q, k, v, grad, seen, cut, norm, mean, scale, PRECISION)
        dv = tl.dot(tl.trans(p), grad, dv, input_precision=PRECISION)
        dk = tl.dot(tl.trans(slopes), q, dk, input_precision=PRECISION)
    _store(DK, j, keys, dk, SIZE, WIDE)
    _store(DV, j, keys, dv, SIZE, WIDE)
