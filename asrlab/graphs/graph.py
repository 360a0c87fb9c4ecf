"""A weighted finite-state transducer as arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from asrlab.search.hypothesis import Array

EPSILON = 0
Arc = tuple[int, int, int, int, float]  # source, target, input, output, cost
_LABELS = ("sources", "targets", "inputs", "outputs")


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Paths start in state 0. A cost is minus a natural logarithm, and label 0 is ε: no symbol.

    Where a graph meets audio, an arc with input k takes one frame, and column k − 1 of its scores.

    Attributes:
        sources, targets, inputs, outputs, costs: [arcs], which are sorted by source and then input.
        finals: [states], the cost of stopping in each; infinite where a path may not.
    """

    sources: Array
    targets: Array
    inputs: Array
    outputs: Array
    costs: Array
    finals: Array

    def __post_init__(self) -> None:
        order = np.lexsort((self.inputs, self.sources))
        for name, kind in [*((name, np.int32) for name in _LABELS), ("costs", np.float64)]:
            object.__setattr__(self, name, np.asarray(getattr(self, name), kind)[order])
        object.__setattr__(self, "finals", np.asarray(self.finals, np.float64))
        if min(getattr(self, name).min(initial=0) for name in _LABELS) < 0:
            raise ValueError("states and labels are numbered from 0")
        if max(self.sources.max(initial=0), self.targets.max(initial=0)) >= self.states:
            raise ValueError(f"finals must have an entry for every state, not only {self.states}")
        if not (np.isfinite(self.costs).all() and (self.finals > -np.inf).all()):
            raise ValueError("an arc's cost must be finite, and a final cost finite or +inf")

    @classmethod
    def of(cls, arcs: Iterable[Arc], finals: Mapping[int, float]) -> Self:
        table = np.array(list(arcs), float).reshape(-1, 5)
        stopping = np.full(1 + int(max(table[:, :2].max(initial=0), *finals, 0)), np.inf)
        stopping[list(finals)] = list(finals.values())
        return cls(*table.T, stopping)  # type: ignore[call-arg]

    @classmethod
    def chain(cls, labels: Iterable[int]) -> Self:
        """The graph with one path, which reads and writes these labels."""
        arcs = [(place, place + 1, label, label, 0.0) for place, label in enumerate(labels)]
        return cls.of(arcs, {len(arcs): 0.0})

    @property
    def states(self) -> int:
        return len(self.finals)

    @property
    def arcs(self) -> list[Arc]:
        return list(zip(*(getattr(self, name).tolist() for name in (*_LABELS, "costs")), strict=True))

    @cached_property
    def firsts(self) -> Array:
        """[states + 1]: state s's arcs run from this[s] to this[s + 1]."""
        return np.concatenate([[0], np.bincount(self.sources, minlength=self.states).cumsum()])

    @cached_property
    def classes(self) -> int:
        """The columns of scores that it reads."""
        return int(self.inputs.max(initial=0))

    def reading_only(self, labels: int) -> Self:
        """With ε for every input above `labels`, which is where disambiguation symbols are."""
        return replace(self, inputs=np.where(self.inputs > labels, EPSILON, self.inputs))

    def with_self_loops(self) -> Self:
        """Each input may now last any number of frames. A state is split by the label that enters it."""
        size = self.classes + 1
        entered = np.concatenate([[0], self.targets.astype(np.int64) * size + self.inputs])
        kinds, targets = np.unique(entered, return_inverse=True)
        old, label = np.divmod(kinds, size)
        counts = np.diff(self.firsts)[old]
        sources = np.repeat(np.arange(len(old)), counts)
        copied = np.arange(len(sources)) + (self.firsts[old] - counts.cumsum() + counts)[sources]
        (loops,) = label.nonzero()
        moving = sources, targets[1:][copied], self.inputs[copied], self.outputs[copied], self.costs[copied]
        staying = loops, loops, label[loops], 0 * loops, 0 * loops
        columns = map(np.concatenate, zip(moving, staying, strict=True))
        return type(self)(*columns, self.finals[old])  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"Graph({self.states:,} states, {len(self.costs):,} arcs)"
