"""The good paths of one search, with what the audio and the graph each charged kept apart."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np

from asrlab.graphs.ngram import NGram
from asrlab.losses.numba_launch import serial_kernel
from asrlab.search.hypothesis import Array
from asrlab.search.word_scorer import END, START, UNKNOWN

_ARCS = ("sources", "targets", "inputs", "words", "acoustic", "graph")


class Path(NamedTuple):
    words: tuple[int, ...]  # the graph's output labels
    columns: Array  # [T]: the column of scores that it takes at each frame
    acoustic: float  # costs, unweighted
    graph: float
    cost: float  # what ranks it
    settled: Array  # [T]: the frame by which a stream knew each frame's part for good

    @classmethod
    def of(
        cls,
        inputs: Array,
        words: Array,
        acoustic: float,
        graph: float,
        cost: float,
        settled: Array | None = None,
    ) -> Self:
        """From the labels of its arcs."""
        columns = inputs[inputs > 0] - 1
        settled = np.full(len(columns), len(columns)) if settled is None else settled
        return cls(tuple(words[words > 0].tolist()), columns, acoustic, graph, cost, settled)

    def __repr__(self) -> str:
        return f"Path({self.words}, acoustic={self.acoustic:.2f}, graph={self.graph:.2f})"


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """Arcs between numbered nodes, from node 0 on. To rank it by another weight, `dataclasses.replace` that.

    Attributes:
        sources, targets, inputs, words, acoustic, graph: [arcs]; the last two are costs.
        finals: [nodes], the graph's cost of stopping at each.
        weight, bonus: a path costs acoustic + weight · graph − bonus · words.
    """

    sources: Array
    targets: Array
    inputs: Array
    words: Array
    acoustic: Array
    graph: Array
    finals: Array
    weight: float = 1.0
    bonus: float = 0.0

    def n_best(self, count: int) -> list[Path]:
        """The best path of each of the best word sequences."""
        return list(islice(self._paths(), count))

    def pruned(self, margin: float) -> Self:
        """Only the arcs on some path within `margin` of the best."""
        start = np.where(np.arange(len(self.finals)), np.inf, 0)
        before = _cheapest(start, self.sources, self.targets, self._costs)
        limit = self._onward[0] + margin + 1e-6
        through = before[self.sources] + self._costs + self._onward[self.targets]
        arcs = {name: getattr(self, name)[(through <= limit) & (through < np.inf)] for name in _ARCS}
        nodes = np.union1d(0, arcs["targets"])
        arcs |= {name: nodes.searchsorted(arcs[name]) for name in ("sources", "targets")}
        return replace(
            self, finals=np.where(before + self._ends <= limit, self.finals, np.inf)[nodes], **arcs
        )

    def rescored(self, old: NGram, new: NGram) -> Self:
        """With `old`'s part of the graph costs exchanged for `new`'s. A node splits by their histories."""
        first = (0, old.step(0, START)[1], new.step(0, START)[1])
        nodes, number, copied, targets, extra, finals = [first], {first: 0}, [], [], [], []
        for node, before, after in nodes:
            finals.append(self.finals[node] + old.step(before, END)[0] - new.step(after, END)[0])
            for arc in self._leaving[node]:
                (gone, one), (come, other) = (0.0, before), (0.0, after)
                if word := self.words.item(arc):
                    same = new.indices.get(old.vocabulary[word], UNKNOWN)
                    (gone, one), (come, other) = old.step(before, word), new.step(after, same)
                if (target := (self.targets.item(arc), one, other)) not in number:
                    number[target] = len(nodes)
                    nodes.append(target)
                copied.append((arc, len(finals) - 1))
                targets.append(number[target])
                extra.append(gone - come)
        chosen, sources = np.array(copied, int).reshape(-1, 2).T
        arcs = {name: getattr(self, name)[chosen] for name in _ARCS}
        arcs |= {"sources": sources, "targets": np.array(targets, int), "graph": arcs["graph"] + extra}
        return replace(self, finals=np.array(finals), **arcs)

    def _paths(self) -> Iterator[Path]:
        """A* with exact costs to the end. Each word sequence leaves a node once, by its best way there."""
        costs, onward, ends = self._costs.tolist(), self._onward.tolist(), self._ends.tolist()
        ties, seen, finished = count(0, -1), set[tuple[int, tuple[int, ...]]](), -1
        heap: list[tuple[float, int, float, int, tuple[int, ...], tuple]] = [(0.0, 0, 0.0, 0, (), ())]
        while heap:
            _, _, cost, node, words, trail = heapq.heappop(heap)
            if (node, words) in seen:
                continue
            seen.add((node, words))
            if node == finished:
                yield self._path(trail, cost)
                continue
            if ends[node] < np.inf:
                total = cost + ends[node]
                heapq.heappush(heap, (round(total, 6), next(ties), total, finished, words, trail))
            for arc in self._leaving[node]:
                target, word, total = self.targets.item(arc), self.words.item(arc), cost + costs[arc]
                longer = (*words, word) if word else words
                heapq.heappush(
                    heap, (round(total + onward[target], 6), next(ties), total, target, longer, (trail, arc))
                )

    def _path(self, trail: tuple, cost: float) -> Path:
        arcs = list[int]()
        while trail:
            trail, arc = trail
            arcs.append(arc)
        arcs.reverse()
        graph = self.graph[arcs].sum() + self.finals[self.targets[arcs[-1]] if arcs else 0]
        return Path.of(
            self.inputs[arcs], self.words[arcs], float(self.acoustic[arcs].sum()), float(graph), cost
        )

    @cached_property
    def _costs(self) -> Array:
        return self.acoustic + self.weight * self.graph - self.bonus * (self.words > 0)

    @cached_property
    def _ends(self) -> Array:
        return np.multiply(self.weight, self.finals, out=self.finals.copy(), where=self.finals < np.inf)

    @cached_property
    def _onward(self) -> Array:
        return _cheapest(self._ends, self.targets[::-1], self.sources[::-1], self._costs[::-1])

    @cached_property
    def _leaving(self) -> list[list[int]]:
        leaving: list[list[int]] = [[] for _ in self.finals]
        for arc, source in enumerate(self.sources.tolist()):
            leaving[source].append(arc)
        return leaving

    def __repr__(self) -> str:
        return f"Lattice({len(self.finals):,} nodes, {len(self.words):,} arcs)"


def _cheapest(start: Array, sources: Array, targets: Array, costs: Array) -> Array:
    """[nodes]: the cheapest way to each, from nodes that cost `start`. The arcs come nearly in order."""
    found = start.astype(float)
    arcs = (sources.astype(np.int32), targets.astype(np.int32), costs.astype(float))
    for _ in found:
        if not _relax(found, *arcs):
            break
    return found


@serial_kernel
def _relax(found: Array, sources: Array, targets: Array, costs: Array) -> bool:
    changed = False
    for arc in range(len(costs)):
        if found[sources[arc]] + costs[arc] < found[targets[arc]]:
            found[targets[arc]], changed = found[sources[arc]] + costs[arc], True
    return changed
