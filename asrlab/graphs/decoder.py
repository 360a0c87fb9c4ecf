"""Token passing (Young 1989): Viterbi search of a graph, keeping only what is within a beam of the best."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from asrlab.graphs.forward_backward import checked_scores
from asrlab.graphs.graph import Graph
from asrlab.graphs.lattices import Lattice, Path
from asrlab.graphs.networks import Network
from asrlab.graphs.token_kernel import (
    ACOUSTIC,
    BEFORE,
    GRAPH,
    HISTORY,
    LABEL,
    STATE,
    STEP,
    TO,
    TOTAL,
    WORD,
    Arcs,
    pass_tokens,
)
from asrlab.losses.numba_launch import with_room
from asrlab.search import Pruning
from asrlab.search.hypothesis import Array

MOST_TOKENS = 2**26  # in one decoder: 3 GB
EXACT = Pruning(None, math.inf)
_NO_GRAMMAR = Arcs(np.zeros((0, 3), np.int32), np.zeros(0), np.zeros((0, 2), np.int32))
_arcs_of = lru_cache(4)(Arcs.of)


class NoPathError(ValueError):
    pass


@dataclass(frozen=True)
class Tokens:
    """The tokens after one frame, best first."""

    states: Array
    costs: Array
    sources: Array  # the state that each came from
    kept: int  # how many of them are within the beam


class TokenPassing:
    """One utterance's search, which takes scores in pieces of any length.

    A path costs acoustic + `weight` · graph − `pruning.bonus` · words. The `pruning.beam` best tokens of a
    frame go on, if within `pruning.margin` of the best. A `lattice` margin keeps the runners-up too.
    """

    def __init__(
        self,
        network: Network | Graph,
        pruning: Pruning = EXACT,
        weight: float = 1.0,
        lattice: float | None = None,
    ) -> None:
        if not 0 <= weight < math.inf or not (lattice or 0) >= 0:
            raise ValueError(
                f"the weight and the lattice's margin must be 0 or more, not {weight} and {lattice}"
            )
        self.network = network if isinstance(network, Network) else Network(network)
        self.pruning, self.weight, self.lattice_margin = pruning, weight, lattice
        grammar = self.network.grammar
        self._arcs = _arcs_of(self.network.graph), _NO_GRAMMAR if grammar is None else _arcs_of(grammar)
        self._settings = np.array(
            [weight, pruning.bonus, pruning.margin, -1 if lattice is None else lattice], float
        )
        self._tokens, self._costs = np.zeros((1, 6), np.int32), np.zeros((1, 3))
        self._links, self._link_costs, self._link_count = np.zeros((1, 4), np.int32), np.zeros((1, 2)), 0
        self._firsts, self._leaders, self._room = [0], list[int](), 1024
        self._slots = np.full(self._room, -1, np.int32)
        self._alive = np.zeros(1, np.int64)
        self._step(np.zeros(0))

    @property
    def frames(self) -> int:
        return len(self._firsts) - 2

    def push(self, scores: Array) -> Self:
        """Hear log-likelihoods [N, V]."""
        for frame in checked_scores(scores, self.network.graph):
            self._step(frame)
        return self

    def best(self, finished: bool = True) -> Path:
        """The cheapest path that can end here or, unless `finished`, the cheapest of all."""
        tokens, ends = self._ends(finished)
        index = (self._costs[tokens, TOTAL] + self.weight * ends).argmin()
        chain = [tokens.item(index)]
        while chain[-1]:
            chain.append(self._tokens.item(chain[-1], BEFORE))
        acoustic, graph, total = self._costs[chain[0]].tolist()
        arcs, end = self._tokens[chain[-2::-1]], ends.item(index)
        return Path.of(
            arcs[:, LABEL],
            arcs[:, WORD],
            acoustic,
            graph + end,
            total + self.weight * end,
            self._settled(chain),
        )

    def lattice(self) -> Lattice:
        """The paths that end within the lattice's margin of the best."""
        if self.lattice_margin is None:
            raise ValueError("this search kept no lattice; give it a margin for one")
        (tokens, ends), finals = self._ends(finished=True), np.full(self._firsts[-1], np.inf)
        finals[tokens] = ends
        links, costs = self._links[: self._link_count].T, self._link_costs[: self._link_count].T
        arcs = links[BEFORE], links[TO], links[LABEL], links[WORD], costs[ACOUSTIC], costs[GRAPH]
        return Lattice(*arcs, finals, self.weight, self.pruning.bonus).pruned(self.lattice_margin)

    def tokens(self, frames: int) -> Tokens:
        """Those after this many frames."""
        own = np.arange(*self._firsts[frames : frames + 2])
        own = own[self._costs[own, TOTAL].argsort(kind="stable")]
        sources = self._tokens[self._tokens[own, BEFORE], STATE]
        return Tokens(
            self._tokens[own, STATE], self._costs[own, TOTAL], sources, len(self._survivors(frames))
        )

    def _step(self, frame: Array) -> None:
        step = len(self._firsts) - 1
        first = self._firsts[-1]
        while True:
            used, room = max(first, 1), self._room
            if used + room > MOST_TOKENS or self._link_count > 4 * MOST_TOKENS:
                raise ValueError(
                    f"the search is past its limit of {MOST_TOKENS:,} tokens: narrow the beam, cut the audio,"
                    " or remove any loop of ε arcs that costs less than nothing"
                )
            self._tokens, self._costs = (
                with_room(table, used, room) for table in (self._tokens, self._costs)
            )
            self._links, self._link_costs = (
                with_room(table, self._link_count, room) for table in (self._links, self._link_costs)
            )
            queue = np.empty(len(self._alive) + room, np.int32)
            queue[: len(self._alive)] = self._alive
            if not step:
                self._slots[0] = 0  # where the start token hashes to
            counts = np.array([step, len(self._alive), first, used, self._link_count])
            tables = self._tokens, self._costs, self._links, self._link_costs
            count, links = pass_tokens(
                frame, *self._arcs, self._settings, queue, self._slots, *tables, counts
            )
            if count >= 0:
                break
            self._room *= 2
            self._slots = np.full(self._room, -1, np.int32)
        if count == first:
            raise self._no_path(f"none can go on to frame {step - 1}")
        self._firsts.append(count)
        self._link_count, self._alive = links, self._survivors(step)
        self._leaders.append(self._alive.item(0))

    def _survivors(self, step: int) -> Array:
        """The best comes first, so that the next frame's cutoff is tight from the start."""
        first, beam = self._firsts[step], self.pruning.beam
        costs = self._costs[first : self._firsts[step + 1], TOTAL]
        (kept,) = np.nonzero(costs <= costs.min() + self.pruning.margin)
        if beam and len(kept) > beam:
            kept = kept[costs[kept].argpartition(beam)[:beam]]
        leader = costs[kept].argmin()
        kept[0], kept[leader] = kept[leader], kept[0]
        return first + kept

    def _ends(self, finished: bool) -> tuple[Array, Array]:
        """The last frame's tokens that may stop, and the graph's cost for doing so."""
        tokens = np.arange(*self._firsts[-2:])
        if not finished:
            return tokens, np.zeros(len(tokens))
        ends = self.network.graph.finals[self._tokens[tokens, STATE]]
        if self.network.grammar is not None:
            ends = ends + self.network.grammar.finals[self._tokens[tokens, HISTORY]]
        if not (ends < np.inf).any():
            raise self._no_path(f"after {self.frames:,} frames, none is in a state where a sentence can end")
        return tokens[ends < np.inf], ends[ends < np.inf]

    def _settled(self, chain: list[int]) -> Array:
        """[T]: for each frame of this path, the frame since which the leader has always agreed with it."""
        meetings, on_path = np.array(self._leaders[1:], np.int64), np.zeros(self._firsts[-1], bool)
        on_path[chain] = True
        while len(astray := np.flatnonzero(~on_path[meetings])):
            meetings[astray] = self._tokens[meetings[astray], BEFORE]
        agreed = np.minimum.accumulate(self._tokens[meetings, STEP][::-1])[::-1]
        return agreed.searchsorted(np.arange(self.frames), "right")

    def _no_path(self, detail: str) -> NoPathError:
        if self.pruning.beam is None and self.pruning.margin == math.inf:
            return NoPathError(f"no path through the graph fits the audio: {detail}")
        beam = f"{self.pruning.beam or 'any number of'} tokens within {self.pruning.margin:g} nats"
        return NoPathError(f"no path survives the beam of {beam}: {detail}. Widen the beam or the margin")
