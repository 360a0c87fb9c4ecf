"""The sum over a graph's paths, and its gradient: `losses/lattice.py`'s recursion for any set of arcs.

alpha[t + 1, target] = ⊕ over arcs of (alpha[t, source] − cost + scores[t, input − 1])
"""

from typing import NamedTuple

import numpy as np

from asrlab.graphs.graph import Graph
from asrlab.losses.numba_launch import serial_kernel
from asrlab.search.hypothesis import Array

MOST_CELLS = 2**29  # frames × states
_NEGLIGIBLE = -40.0  # nats; adding less than this changes no float64


class Passed(NamedTuple):
    total: float  # the log of the sum over paths, or the best path's score; −inf if there is none
    occupancy: Array  # [T, V]: its gradient, which is how likely each frame is to use each column


def forward_backward(graph: Graph, scores: Array, best: bool = False) -> Passed:
    """Over all paths through `scores` [T, V] of log-likelihoods. With `best` it is Viterbi's algorithm."""
    scores = checked_scores(scores, graph)
    if not graph.inputs.all():
        raise ValueError("every arc must take a frame; call without_epsilons on the graph first")
    if len(scores) * graph.states > MOST_CELLS:
        raise ValueError(
            f"{len(scores):,} frames × {graph.states:,} states are past the limit of {MOST_CELLS:,}"
        )
    arcs = graph.firsts, graph.targets, graph.inputs - 1, graph.costs
    alpha, occupancy = np.full((len(scores) + 1, graph.states), -np.inf), np.zeros(scores.shape)
    alpha[0, 0] = 0
    _forward(alpha, scores, best, *arcs)
    ends = alpha[-1] - graph.finals
    total = ends.max() if best else np.logaddexp.reduce(ends)
    if total > -np.inf:
        shares = 1.0 * (np.arange(len(ends)) == ends.argmax()) if best else np.exp(ends - total)
        _backward(alpha, shares, occupancy, scores, best, *arcs)
    return Passed(float(total), occupancy)


def checked_scores(scores: Array, graph: Graph) -> Array:
    """[T, V] in float64."""
    scores = np.ascontiguousarray(scores, np.float64)
    if scores.ndim != 2 or scores.shape[1] < graph.classes:
        raise ValueError(f"this graph needs scores [T, {graph.classes}], not {list(scores.shape)}")
    if not (scores < np.inf).all():
        raise ValueError("the scores hold NaN or +inf")
    return scores


@serial_kernel
def _forward(
    alpha: Array, scores: Array, best: bool, firsts: Array, targets: Array, columns: Array, costs: Array
) -> None:
    sums = np.empty(alpha.shape[1])  # of the arrivals, each over the largest so far
    for t in range(len(scores)):
        before, after = alpha[t], alpha[t + 1]
        sums[:] = 1
        for source in range(len(before)):
            if before[source] == -np.inf:
                continue
            for arc in range(firsts[source], firsts[source + 1]):
                score, target = before[source] - costs[arc] + scores[t, columns[arc]], targets[arc]
                gap = -abs(score - after[target])
                share = np.exp(gap) if gap > _NEGLIGIBLE and not best else 0.0
                if score > after[target]:
                    after[target], sums[target] = score, 1 + sums[target] * share
                else:
                    sums[target] += share
        for target in range(len(after)):
            if sums[target] > 1:
                after[target] += np.log(sums[target])


@serial_kernel
def _backward(
    alpha: Array, shares: Array, occupancy: Array, scores: Array, best: bool,
    firsts: Array, targets: Array, columns: Array, costs: Array,
) -> None:  # fmt: skip
    """Each state hands its share back along the arcs into it, in proportion to what they brought."""
    earlier = np.empty_like(shares)
    for t in range(len(scores) - 1, -1, -1):
        for source in range(len(shares)):
            earlier[source] = 0
            for arc in range(firsts[source], firsts[source + 1]):
                target = targets[arc]
                if shares[target] < 1e-18:
                    continue
                gap = alpha[t, source] - costs[arc] + scores[t, columns[arc]] - alpha[t + 1, target]
                if gap == 0 if best else gap > _NEGLIGIBLE:
                    flow = shares[target] * np.exp(gap)
                    earlier[source] += flow
                    occupancy[t, columns[arc]] += flow
                    if best:  # a tie has one winner
                        shares[target] = 0
        shares, earlier = earlier, shares
