"""What the searches share: they take frames in pieces, and note when each token came to stay."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch

from asrlab.search.hypothesis import Hypothesis
from asrlab.search.scorer import Weighted
from asrlab.stages import Frames


class _Shown(NamedTuple):
    """An utterance's leader. A listener sees only the last of the steps that one frame allows."""

    frame: int
    leader: Hypothesis
    before: Hypothesis  # the leader until that frame came


class Loop:
    """A resumable search of a batch. Offline is a single push."""

    def __init__(self, scorers: Weighted, start: Hypothesis | None = None) -> None:
        names = [scorer.name for _, scorer in scorers]
        if len(set(names)) < len(names) or not all(weight >= 0 for weight, _ in scorers):
            raise ValueError(f"scorers need different names and weights of 0 or more, not {list(scorers)}")
        self.scorers = [(weight, scorer) for weight, scorer in scorers if weight]
        if not self.scorers:
            raise ValueError("a search needs a scorer with a weight above 0")
        self.start = start or Hypothesis()
        self.beams: list[list[Hypothesis]] = []
        self.shown: list[_Shown] = []
        self.lengths: list[int] = []
        self.finished = False
        self.wanted: int | None = None  # if only the first few hypotheses will be read
        self.goes_on = False  # True if the last frame need not end the sentence
        self.watch: Callable[[list[Hypothesis]], None] | None = None  # is shown a beam after each step

    @torch.no_grad()
    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        """Hear more frames [B, N, ...], and return each utterance's hypotheses, best first.

        They are whole sentences once `frames.last` is true, and prefixes until then.
        """
        self.hear(frames)
        if not self.beams:
            self.begin()
        self.advance()
        return [
            [self.stamped(one, self.lengths[one.row]) for one in beam[: self.wanted]] for beam in self.beams
        ]

    def begin(self) -> None:
        self.beams = [[self.start._replace(row=row)] for row in range(len(self.lengths))]
        self.shown = [_Shown(-1, Hypothesis(), Hypothesis()) for _ in self.lengths]

    def hear(self, frames: Frames) -> None:
        if self.finished:
            raise ValueError("this search has finished; start a new one")
        self.lengths, self.finished = frames.lengths.tolist(), frames.last
        self.tell(frames)

    def tell(self, frames: Frames) -> None:
        for _, scorer in self.scorers:
            scorer.hear(frames)

    def advance(self) -> None:
        """Move `beams` on as far as the frames heard allow."""
        raise NotImplementedError

    def keep(self, beam: list[Hypothesis], frame: int) -> None:
        """Take an utterance's new beam, which is known once `frame` has arrived."""
        best, self.beams[beam[0].row] = beam[0], beam
        if self.watch:
            self.watch(beam)
        frame = min(frame, self.lengths[best.row])
        self.shown[best.row] = _Shown(frame, self.stamped(best, frame), self._shown_until(best.row, frame))

    def _shown_until(self, row: int, frame: int) -> Hypothesis:
        shown = self.shown[row]
        return shown.before if shown.frame == frame else shown.leader

    def stamped(self, hypothesis: Hypothesis, frame: int) -> Hypothesis:
        """With `available` filled in: tokens that were not being shown come at `frame`."""
        shown, tokens = self._shown_until(hypothesis.row, frame), hypothesis.tokens
        same = min(len(shown.tokens), len(tokens))
        while tokens[:same] != shown.tokens[:same]:  # they seldom differ far from the end
            same -= 1
        return hypothesis._replace(available=shown.available[:same] + (frame,) * (len(tokens) - same))


def by_row(hypotheses: Sequence[Hypothesis]) -> Iterator[tuple[int, slice]]:
    """Each utterance's number, and where its hypotheses are in the list."""
    start = 0
    for row, group in groupby(one.row for one in hypotheses):
        stop = start + len(list(group))
        yield row, slice(start, stop)
        start = stop
