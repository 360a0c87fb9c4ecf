"""Streaming with an offline decoder: search again and again, and show what has settled (Nguyen 2020)."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch

from asrlab.search.by_label import ByLabel
from asrlab.search.hypothesis import Hypothesis, Pruning
from asrlab.search.loop import Loop
from asrlab.search.scorer import Opinions, Weighted
from asrlab.stages import Frames


class StablePrefix(Loop):
    """After `every` frames it completes the prefix shown so far, as if the audio ended there.

    A token joins the prefix for good if the whole beam has it, and the first scorer needs none of the
    last `wait` frames for it. With a beam of 1, only the second condition is left.
    """

    def __init__(self, scorers: Weighted, pruning: Pruning, every: int, wait: int) -> None:
        super().__init__(scorers)
        self.pruning, self.every, self.wait, self.told = pruning, every, wait, 0
        self.held: Frames | None = None

    def tell(self, frames: Frames) -> None:
        """The scorers hear a step at a time, so that the result does not depend on how frames arrive."""
        before = [] if self.held is None else [self.held.values]
        self.held = Frames(torch.cat([*before, frames.values], dim=1), frames.lengths)

    def advance(self) -> None:
        while self.told + self.every <= max(self.lengths):
            lengths = self._pass_on(self.every)
            prefixes = [
                beam[0] for beam, length in zip(self.beams, lengths, strict=True) if length == self.told
            ]
            beams = ByLabel(self.scorers, self.pruning).complete(prefixes, lengths)
            self._commit({beam[0].row: _shared_tokens(beam) for beam in beams})
        if self.finished:
            lengths, prefixes = self._pass_on(self.every), [beam[0] for beam in self.beams]
            for beam in ByLabel(self.scorers, self.pruning).complete(prefixes, lengths):
                self.keep(beam, lengths[beam[0].row])

    def _pass_on(self, count: int) -> list[int]:
        assert self.held is not None
        values, lengths, self.told = self.held.values, self.held.lengths, self.told + count
        super().tell(Frames(values[:, :count], lengths.clamp(max=self.told)))
        self.held = Frames(values[:, count:], lengths)
        return [min(length, self.told) for length in self.lengths]

    def _commit(self, shared: dict[int, Sequence[int]]) -> None:
        """Write the shared tokens once more, since a finished sentence keeps no states."""

        def growing() -> list[Hypothesis]:
            return [self.beams[row][0] for row in shared if len(self.beams[row][0].tokens) < len(shared[row])]

        while live := growing():
            opinions = Opinions(self.scorers, live)
            totals, needs = opinions.totals(self.pruning.bonus), opinions.said[0][2].needs
            for index, (one, needed) in enumerate(zip(live, np.broadcast_to(needs, len(live)), strict=True)):
                token = shared[one.row][len(one.tokens)]
                if needed < self.told - self.wait:
                    longer = opinions.extend(
                        index, token, opinions.place(index, token), totals.item(index, token)
                    )
                    self.keep([longer], self.told - 1)
                else:
                    del shared[one.row]


def _shared_tokens(beam: list[Hypothesis]) -> list[int]:
    choices = map(set, zip(*(one.tokens for one in beam), strict=False))
    return [token for (token,) in takewhile(lambda tokens: len(tokens) == 1, choices)]
