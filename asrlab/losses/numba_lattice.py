"""The lattice on the CPU: a thread for each utterance, and vectors across its states.

Path scores are float64, so that they stay exact as they grow with the utterance. Only their differences,
which are small, go through exp and log, in the logits' own precision. Rows of alpha begin with two closed
states, so that s − 1 and s − 2 always exist.
"""

from functools import partial
from math import inf
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from asrlab.losses.batch import Batch, wide
from asrlab.losses.numba_launch import Array, helper, kernel, zeros
from asrlab.losses.numba_math import exp, log_1_to_3


@partial(helper, forceinline=True)
def _log_add(a: float, b: float, c: float, narrow: Any) -> float:
    top = max(a, b, c)
    shift = max(top, -1e300)  # never −inf, which would make NaN of an unreachable state
    return top + log_1_to_3(exp(narrow(a - shift)) + exp(narrow(b - shift)) + exp(narrow(c - shift)))


@helper
def _start(rows: int, states: int) -> Array:
    alpha = np.empty((rows, states + 2))
    for s in range(states + 2):
        alpha[0, s] = 0 if s == 2 else -inf
    return alpha


@helper
def _skips(symbols: Array, states: int, ctc: bool, mirror: bool) -> Array:
    """0 for the states that may be entered from two below, and −inf for the others."""
    skips = np.empty(states)
    for s in range(states):
        at = states + 1 - s if mirror else s
        skips[s] = 0 if ctc and s >= 2 and symbols[at] != symbols[at - 2] else -inf
    return skips


def forward_backward(arcs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    losses, occupancy = arcs.new_empty(len(arcs)), zeros(arcs.shape, arcs.dtype)
    _forward_backward(arcs, batch.symbols, batch.frames, batch.lengths, batch.skew, losses, occupancy)
    return losses, occupancy


@kernel
def _forward_backward(
    arcs: Array, symbols: Array, frames: Array, lengths: Array, skew: int, losses: Array, occupancy: Array
) -> None:
    for b in prange(len(arcs)):
        losses[b] = -_occupy(arcs[b], symbols[b], frames[b] + skew * lengths[b], lengths[b], occupancy[b])


@helper
def _occupy(arcs: Array, symbols: Array, steps: int, length: int, occupancy: Array) -> float:
    ctc, narrow = arcs.shape[1] == 1, arcs.dtype.type
    top = 2 * length if ctc else length
    alpha = _sum_paths(arcs, symbols, steps, top, np.bool_(False))
    total = _log_add(alpha[steps, top + 2], alpha[steps, top + 1] if ctc else -inf, -inf, narrow)
    if total == -inf:
        return total
    beta = _sum_paths(arcs, symbols, steps, top, np.bool_(True))
    # A CTC state's emission is in both alpha and beta; a transducer's arc lies between them.
    overlap, sign = (1, -1.0) if ctc else (0, 1.0)
    for n in range(steps):
        for k in range(arcs.shape[1]):
            before, after = alpha[n + overlap, 2 - k :], beta[steps - 1 - n + overlap]
            arc, out = arcs[n, k], occupancy[n, k]
            for s in range(top + 1):
                share = before[s] + sign * arc[s] + after[np.uint64(top + 2 - s)] - total
                out[s] = narrow(0) if arc[s] == -inf else exp(narrow(0.0 if share > 0 else share))
    return total


@helper
def _sum_paths(arcs: Array, symbols: Array, steps: int, top: int, mirror: bool) -> Array:
    """Forward scores. Those of the lattice's mirror image, from end to start, are the backward scores."""
    last, states = arcs.shape[1] - 1, top + 1
    alpha, skips = _start(steps + 1, states), _skips(symbols, states, last == 0, mirror)
    mirrored = np.empty((2, states), arcs.dtype)
    new = np.empty(states + 2)  # LLVM will not use vectors to write into the array that it is reading
    new[0] = new[1] = -inf
    for n in range(steps):
        stay, advance = arcs[n, 0], arcs[n, last]
        if mirror:
            stay, advance = mirrored[0], mirrored[1]
            for s in range(states):
                stay[s] = arcs[steps - 1 - n, 0, np.uint64(top - s)]
                advance[s] = arcs[steps - 1 - n, last, np.uint64(top - s + last)]
        old = alpha[n]
        for s in range(states):
            a, b, c = old[s + 2] + stay[s], old[s + 1] + advance[s], old[s] + advance[s] + skips[s]
            new[s + 2] = _log_add(a, b, c, arcs.dtype.type)
        _copy(new, alpha[n + 1])
    return alpha


def best_path(arcs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    size, steps, _, states = arcs.shape
    columns = batch.symbols if batch.kind == "ctc" else torch.arange(states).repeat(size, 1)
    totals, path = torch.empty(size, dtype=torch.float64), torch.empty(size, steps, dtype=torch.int64)
    _best_paths(arcs.to(wide(arcs.dtype)), columns, batch.frames, batch.lengths, batch.skew, totals, path)
    return totals, path


@kernel
def _best_paths(
    arcs: Array, columns: Array, frames: Array, lengths: Array, skew: int, totals: Array, path: Array
) -> None:
    for b in prange(len(arcs)):
        totals[b] = _viterbi(arcs[b], columns[b], frames[b] + skew * lengths[b], lengths[b], path[b])


@helper
def _viterbi(arcs: Array, columns: Array, steps: int, length: int, path: Array) -> float:
    """Keeps every √N-th row of alpha, and on the way back recomputes the few states within reach."""
    last = arcs.shape[1] - 1
    top = length if last else 2 * length
    span = int(np.sqrt(steps)) + 1
    blocks = (steps + span - 1) // span
    kept, skips = _start(blocks + 1, top + 1), _skips(columns, top + 1, last == 0, np.bool_(False))
    pair = np.empty((2, top + 3))
    for block in range(blocks):
        _copy(kept[block], pair[0])
        block_arcs = arcs[block * span : min(block * span + span, steps)]
        _keep_best(block_arcs, columns[: top + 1], skips, pair)
        _copy(pair[len(block_arcs) % 2], kept[block + 1])

    state = top - 1 if last == 0 and kept[blocks, top + 1] > kept[blocks, top + 2] else top
    total = kept[blocks, state + 2]
    for n in range(len(path)):
        path[n] = top
    if not np.isfinite(total):
        return total
    for block in range(blocks - 1, -1, -1):
        low = max(state - 2 * span, 0)
        alpha = np.empty((span + 1, state - low + 3))
        _copy(kept[block, low:], alpha[0])
        block_arcs = arcs[block * span : min(block * span + span, steps)]
        _keep_best(block_arcs, columns[low : state + 1], skips[low:], alpha)
        for n in range(len(block_arcs) - 1, -1, -1):
            path[block * span + n] = state
            s = state - low
            stay = block_arcs[n, 0, columns[state]]
            advance = block_arcs[n, last, columns[state]]
            a, b, c = alpha[n, s + 2] + stay, alpha[n, s + 1] + advance, alpha[n, s] + advance + skips[state]
            state -= 2 if c > max(a, b) else 1 if b > a else 0
    return total


@helper
def _keep_best(arcs: Array, columns: Array, skips: Array, alpha: Array) -> None:
    """Run on from alpha[0], wrapping around when alpha has fewer rows than there are steps."""
    last = arcs.shape[1] - 1
    picked = np.empty((2, len(columns)), arcs.dtype)
    stay, advance = picked[0], picked[last]
    for n in range(len(arcs)):
        for k in range(last + 1):
            for s in range(len(columns)):
                picked[k, s] = arcs[n, k, np.uint64(columns[s])]
        old, new = alpha[n % len(alpha)], alpha[(n + 1) % len(alpha)]
        new[0] = new[1] = -inf
        for s in range(len(columns)):
            a, b, c = old[s + 2] + stay[s], old[s + 1] + advance[s], old[s] + advance[s] + skips[s]
            new[s + 2] = np.nan if np.isnan(a + b + c) else max(a, b, c)


@helper
def _copy(source: Array, target: Array) -> None:
    """Slice assignment takes Numba seconds to compile."""
    for i in range(len(target)):
        target[i] = source[i]
