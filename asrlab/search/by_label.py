"""The search of attention models: every hypothesis grows by one token at each step."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from asrlab.search.hypothesis import Hypothesis, Pruning, ranked
from asrlab.search.loop import Loop, by_row
from asrlab.search.scorer import Opinions, Weighted


class ByLabel(Loop):
    """It streams if its scorers do: a step waits until every hypothesis has the frames that it needs.

    A sentence has no more tokens than frames. Finished ones are ranked by their score over
    ((5 + length) / 6) ** `length_penalty` (Wu 2016).
    """

    def __init__(self, scorers: Weighted, pruning: Pruning, length_penalty: float = 0.0) -> None:
        super().__init__(scorers)
        self.pruning, self.length_penalty = pruning, length_penalty
        self.ended: dict[int, list[Hypothesis]] = defaultdict(list)
        self.done: set[int] = set()
        self.heard: dict[int, int] = defaultdict(int)  # the last frame that any step has needed

    def advance(self) -> None:
        while live := [one for row, beam in enumerate(self.beams) if row not in self.done for one in beam]:
            opinions = Opinions(self.scorers, live)
            needs = np.array([len(one.tokens) for one in live])
            for _, _, scores in opinions.said:
                needs = np.maximum(needs, scores.needs)
            if not self.finished and needs.max() >= min(self.lengths):
                return
            totals = opinions.totals(self.pruning.bonus)
            for row, part in by_row(live):
                if len(live[part.start].tokens) >= self.lengths[row]:
                    totals[part, 1:] = -math.inf
                floor = max((one.score for one in self.ended[row]), default=-math.inf) - self.pruning.margin
                self.beams[row] = []
                for index, token in self.pruning.best(totals[part], floor):
                    index += part.start
                    longer = opinions.extend(
                        index, token, opinions.place(index, token), totals.item(index, token)
                    )
                    if token:
                        self.beams[row].append(longer)
                    else:  # its states are views, which would keep this whole step's caches
                        self.ended[row].append(longer._replace(states={}))
                self._close_step(row, int(needs[part].max()), live[part])

    def complete(self, prefixes: Sequence[Hypothesis], lengths: list[int]) -> list[list[Hypothesis]]:
        """The best endings of at most one prefix for each utterance, were it to end at its `lengths`.

        The scorers must have heard that much already.
        """
        self.lengths, self.finished = lengths, True
        self.begin()
        self.done = set(range(len(lengths))) - {one.row for one in prefixes}
        for one in prefixes:
            self.beams[one.row] = [one]
        self.advance()
        return [self.beams[one.row] for one in prefixes]

    def _close_step(self, row: int, needed: int, before: list[Hypothesis]) -> None:
        self.heard[row] = max(self.heard[row], needed)
        if not self.beams[row]:
            self.done.add(row)
            self.beams[row] = ranked(map(self._penalised, self.ended[row] or before))[: self.pruning.beam]
        self.keep(self.beams[row], self.heard[row])

    def _penalised(self, sentence: Hypothesis) -> Hypothesis:
        return sentence._replace(
            score=sentence.score / ((5 + len(sentence.tokens)) / 6) ** self.length_penalty
        )
