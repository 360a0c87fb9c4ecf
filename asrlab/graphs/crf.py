"""CTC-CRF (Xiang and Ou 2019): CTC's paths, normalised over whole sentences instead of frame by frame."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from asrlab.graphs.algebra import compose
from asrlab.graphs.forward_backward import forward_backward
from asrlab.graphs.graph import Graph
from asrlab.graphs.parts import ctc_topology
from asrlab.losses import ctc_loss


def label_model(transcripts: Iterable[Sequence[int]], order: int = 4) -> Graph:
    """An n-gram of labels by plain counting. With no backing off, each sentence has one path at most."""
    seen: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)

    def after(history: tuple[int, ...], label: int) -> tuple[int, ...]:
        return (*history, label)[1:]

    for labels in transcripts:
        history = (0,) * (order - 1)
        for label in (*labels, 0):
            seen[history][label] += 1
            history = after(history, label)
    number = {history: state for state, history in enumerate(seen)}
    costs = {
        (history, label): math.log(counts.total() / count)
        for history, counts in seen.items()
        for label, count in counts.items()
    }
    arcs = [(number[h], number[after(h, label)], label, label, c) for (h, label), c in costs.items() if label]
    return Graph.of(arcs, {number[history]: cost for (history, label), cost in costs.items() if not label})


class CtcCrf:
    """The loss, for a deterministic graph over labels such as `label_model` gives. Class 0 is the blank."""

    def __init__(self, labels: Graph, classes: int) -> None:
        self.labels, self.denominator = labels, compose(ctc_topology(classes), labels)
        self._moves = {(source, label): (target, cost) for source, target, label, _, cost in labels.arcs}

    def __call__(self, logits: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any) -> Tensor:
        """[B], with arguments as in `ctc_loss`. A target that is impossible under the graph gets +inf."""
        own = ctc_loss(logits, targets, input_lengths, target_lengths, reduction="none")
        frames, lengths = (torch.as_tensor(each).tolist() for each in (input_lengths, target_lengths))
        own = own + own.new_tensor(
            [self.cost(row[:n]) for row, n in zip(targets.tolist(), lengths, strict=True)]
        )
        scores = logits.log_softmax(-1, dtype=own.dtype)
        every = torch.stack(
            [graph_total(self.denominator, row[:n]) for row, n in zip(scores, frames, strict=True)]
        )
        return (own + every).where(own.isfinite(), math.inf)

    def cost(self, labels: Sequence[int]) -> float:
        state, total = 0, 0.0
        for label in labels:
            state, cost = self._moves.get((state, label), (0, math.inf))
            total += cost
        return total + self.labels.finals.item(state)


def graph_total(graph: Graph, scores: Tensor) -> Tensor:
    """`forward_backward`'s total for scores [T, V], with its gradient. It is computed on the CPU."""
    return _GraphTotal.apply(scores, graph)


class _GraphTotal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, graph: Graph) -> Tensor:
        total, occupancy = forward_backward(graph, scores.double().numpy(force=True))
        ctx.save_for_backward(torch.from_numpy(occupancy).to(scores))
        return scores.new_tensor(total)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * ctx.saved_tensors[0], None
