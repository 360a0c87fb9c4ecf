"""The functions of `torch_kernels` for the CPU. Those for rows are here, the rest in `numba_lattice`."""

from functools import partial

import numpy as np
import torch
from numba import prange
from torch import Tensor

from asrlab.losses.batch import Batch
from asrlab.losses.numba_lattice import best_path, forward_backward
from asrlab.losses.numba_launch import Array, Strides, flat, helper, kernel, serial_kernel, zeros
from asrlab.losses.numba_math import exp, largest

__all__ = ["best_path", "forward_backward", "gradient", "join", "pick", "prepare", "unjoin"]


def prepare(
    targets: Tensor, frames: Tensor, lengths: Tensor, most_frames: int, room: int, classes: int, blank: int
) -> tuple[Tensor, ...]:
    given = (x.numpy().astype(np.int64) for x in (targets, frames, lengths))
    return tuple(map(torch.from_numpy, _prepare(*given, most_frames, room, classes, blank)))


@serial_kernel
def _prepare(
    targets: Array, frames: Array, lengths: Array, most_frames: int, room: int, classes: int, blank: int
) -> tuple[Array, Array, Array, Array]:
    symbols, faulty = np.full((len(targets), 2 * room + 2), blank), np.empty(len(targets), np.bool_)
    for b in range(len(targets)):
        faulty[b] = not (0 <= frames[b] <= most_frames and 0 <= lengths[b] <= min(room, targets.shape[1]))
        for u in range(0 if faulty[b] else lengths[b]):
            symbols[b, 2 * u + 1] = targets[b, u]
            faulty[b] |= targets[b, u] == blank or not 0 <= targets[b, u] < classes
    return symbols, frames, lengths, faulty  # on the CPU a faulty row raises, so it need not be emptied


# From logits to arcs, and back


def pick(logits: Tensor, batch: Batch, scores: Tensor) -> Tensor:
    norms = zeros(logits.shape[:3], scores.dtype)
    _pick(logits.to(scores.dtype), batch.columns, batch.frames, batch.lengths, norms, *flat(scores))
    return norms


@kernel
def _pick(
    logits: Array,
    columns: Array,
    frames: Array,
    lengths: Array,
    norms: Array,
    scores: Array,
    strides: Strides,
) -> None:
    for row in prange(logits.shape[0] * logits.shape[1]):
        b, t = divmod(np.int64(row), logits.shape[1])
        if t < frames[b]:
            for w in range(min(logits.shape[2], lengths[b] + 1)):
                x = logits[b, t, w]
                top = largest(x)
                rest = np.log(_sum_exp(x, top))
                norms[b, t, w] = top + rest
                at = b * strides[0] + t * strides[1] + w * strides[2]
                for c in range(min(columns.shape[2], 2 * lengths[b] + 2)):
                    scores[np.uint64(at + c * strides[3])] = x[np.uint64(columns[b, w, c])] - top - rest


@partial(helper, fastmath={"reassoc"})  # a sum uses vectors only if it may be reordered
def _sum_exp(x: Array, top: float) -> float:
    total = x.dtype.type(0)
    for v in range(len(x)):
        total += exp(x[v] - top)
    return total


def gradient(logits: Tensor, batch: Batch, norms: Tensor, occupancy: Tensor, weights: Tensor) -> Tensor:
    grad = zeros(logits.shape, norms.dtype)
    x = logits.to(norms.dtype)
    _gradient(
        x, batch.columns, batch.frames, batch.lengths, norms, *flat(occupancy), weights.contiguous(), grad
    )
    return grad.to(logits.dtype)


@kernel
def _gradient(
    logits: Array,
    columns: Array,
    frames: Array,
    lengths: Array,
    norms: Array,
    occupancy: Array,
    strides: Strides,
    weights: Array,
    grad: Array,
) -> None:
    for row in prange(logits.shape[0] * logits.shape[1]):
        b, t = divmod(np.int64(row), logits.shape[1])
        if t < frames[b]:
            count, weight = min(columns.shape[2], 2 * lengths[b] + 2), weights[b]
            for w in range(min(logits.shape[2], lengths[b] + 1)):
                at = b * strides[0] + t * strides[1] + w * strides[2]
                visits = 0.0
                for c in range(count):
                    visits += occupancy[np.uint64(at + c * strides[3])]
                if visits != 0:
                    x, out, norm = logits[b, t, w], grad[b, t, w], norms[b, t, w]
                    scale = logits.dtype.type(visits * weight)
                    for v in range(len(x)):
                        out[v] = scale * exp(x[v] - norm)
                    for c in range(count):
                        out[np.uint64(columns[b, w, c])] -= weight * occupancy[np.uint64(at + c * strides[3])]


# The joiner's hidden layer


def join(
    encoded: Tensor, predicted: Tensor, frames: Tensor, prefixes: Tensor, tanh: bool, dtype: torch.dtype
) -> Tensor:
    hidden = encoded.new_empty((len(frames), encoded.shape[1]))
    _join(encoded, predicted, frames, prefixes, tanh, hidden)
    return hidden.to(dtype)


@kernel
def _join(
    encoded: Array, predicted: Array, frames: Array, prefixes: Array, tanh: bool, hidden: Array
) -> None:
    for row in prange(len(hidden)):
        a, b, out, one = encoded[frames[row]], predicted[prefixes[row]], hidden[row], hidden.dtype.type(1)
        for h in range(len(out)):
            x = a[h] + b[h]
            if tanh:
                decay = exp(-abs(x + x))
                out[h] = np.copysign((one - decay) / (one + decay), x)
            else:
                out[h] = one - one if x < 0 else x


def unjoin(
    hidden: Tensor,
    grad: Tensor,
    frames: Tensor,
    prefixes: Tensor,
    tanh: bool,
    by_frame: Tensor,
    by_prefix: Tensor,
) -> None:
    _unjoin(hidden.to(by_frame.dtype), grad.to(by_frame.dtype), frames, prefixes, tanh, by_frame, by_prefix)


@kernel
def _unjoin(
    hidden: Array, grad: Array, frames: Array, prefixes: Array, tanh: bool, by_frame: Array, by_prefix: Array
) -> None:
    for side in prange(2):  # one thread to each sum, so that no two add to the same row
        sums, rows = (by_frame, frames) if side == 0 else (by_prefix, prefixes)
        one = hidden.dtype.type(1)
        for row in range(len(hidden)):
            y, g, out = hidden[row], grad[row], sums[rows[row]]
            for h in range(len(out)):
                out[h] += g[h] * (one - y[h] * y[h] if tanh else one if y[h] > 0 else one - one)
