"""An endless stream, searched in segments: a decoder has only ever seen short utterances."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from asrlab.models.searches import Search, start_search
from asrlab.search import Hypothesis
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_PAUSE_MS = 1000
_SHORT_PAUSE_MS = 480  # enough once a segment is half as long as any in training


class Segment(NamedTuple):
    start: int  # its first frame, from which its hypotheses count theirs
    hypotheses: list[Hypothesis]


class Cutter:
    """Says where segments end, from the frames up to there alone, so however they arrive.

    A CTC head shows where the pauses are, and failing those, where a word begins. A transducer needs no
    pause, as its predictor goes on across the cut.
    """

    def __init__(self, model: "Recogniser", search: Search) -> None:
        self.model, self.carries = model, search.method == "transducer"
        block = model.transducer.config.block if self.carries and model.transducer else 1
        self.longest = -(-model.config.longest // block) * block
        decoder = model.config.decoder  # a token counter takes whole chunks
        self.multiple = (decoder.chunk or 1) if decoder and decoder.attention == "counted" else 1
        self.length = self.quiet = 0

    def __call__(self, frames: Tensor) -> list[int]:
        """Which of the next frames [N, width] begin a new segment."""
        cuts = []
        for index, label in enumerate(self._labels(frames)):
            if self.length >= self.longest if self.carries else self._ends_before(label):
                cuts.append(index)
                self.length = self.quiet = 0
            self.length, self.quiet = self.length + 1, 0 if label else self.quiet + 1
        return cuts

    def _labels(self, frames: Tensor) -> list[int]:
        """0 for a pause."""
        if self.model.hmm is not None:
            # It cannot tell where a word begins, so any letter but a space will do.
            return (self.model.hmm.is_speech(frames) * len(self.model.tokens.symbols)).tolist()
        head = None if self.carries else self.model.head
        return [0] * len(frames) if head is None else head(frames).argmax(-1).tolist()

    def _ends_before(self, label: int) -> bool:
        if self.length % self.multiple:
            return False
        pause = _PAUSE_MS if self.length < self.longest / 2 else _SHORT_PAUSE_MS
        if self.quiet * self.model.encoder.frame_ms >= pause or self.length >= 1.5 * self.longest:
            return True
        return self.length >= self.longest and self.model.tokens.decode([label]).startswith(" ")


class SegmentedSearch:
    """Its time and memory for each frame do not grow with the stream's age."""

    def __init__(self, model: "Recogniser", search: Search, wanted: int | None) -> None:
        self.model, self.search, self.wanted, self.cutter = model, search, wanted, Cutter(model, search)
        self.loop, self.carried = start_search(model, search), 0
        self.current, self.length = Segment(0, [Hypothesis()]), 0

    def push(self, frames: Tensor, last: bool) -> list[Segment]:
        """Take frames [N, width] and return the segments that they finish. `current` is the open one."""
        *whole, rest = frames.tensor_split(self.cutter(frames))
        finished = [self._finish(piece, goes_on=self.cutter.carries) for piece in whole]
        if last:
            finished.append(self._finish(rest, goes_on=False))
        elif len(rest):
            self._hear(rest, last=False)
        return finished

    def _hear(self, frames: Tensor, last: bool) -> Hypothesis:
        self.length, self.loop.wanted = self.length + len(frames), self.wanted
        lengths, own = torch.tensor([self.length], device=frames.device), slice(self.carried, None)
        (found,) = self.loop.push(Frames(frames[None], lengths, last)) if self.length else [[Hypothesis()]]
        hypotheses = [
            one._replace(tokens=one.tokens[own], available=one.available[own], states={}) for one in found
        ]
        self.current = Segment(self.current.start, hypotheses)
        return found[0]

    def _finish(self, frames: Tensor, goes_on: bool) -> Segment:
        self.loop.goes_on = goes_on
        best, done = self._hear(frames, last=True), self.current
        # The predictor's state is the one before the last token, so that token comes along too.
        start = Hypothesis(best.tokens[-1:], states=best.states) if self.cutter.carries else None
        self.loop = start_search(self.model, self.search, start)
        self.carried = len(start.tokens) if start else 0
        self.current, self.length = Segment(done.start + self.length, [Hypothesis()]), 0
        return done
