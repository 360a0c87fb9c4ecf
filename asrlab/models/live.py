"""A transcript that grows as audio arrives."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.blocks.scout import marked_ends
from asrlab.masks import Window
from asrlab.models.long_audio import PIECE
from asrlab.models.searches import Search
from asrlab.models.segments import SegmentedSearch
from asrlab.models.transcript import Speller, Transcript
from asrlab.search import Hypothesis
from asrlab.stages import Stream

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_REVISED = 8  # tokens


class FrameReader:
    """From a stream's encoder frames to its transcript so far."""

    def __init__(
        self, model: "Recogniser", context: Window, search: Search, speller: Speller | None = None
    ) -> None:
        if not model.moves_by_frame:
            raise ValueError("this model cannot stream: its decoder reads the whole utterance")
        self.model, self.search, self.transcript = model, search, Transcript("", ())
        self.speller = speller or model.speller(context)
        self._early = Hypothesis(), self.speller
        self._segments = None if search.method == "greedy" else SegmentedSearch(model, search, 1)

    def read(self, frames: Tensor, seconds: float, last: bool, path: list[int] | None = None) -> None:
        """Frames [N, width], after `seconds` of audio. `path` is their best classes, if those are known."""
        if not len(frames) and not last:
            return
        if self._segments is None:
            self.transcript = self.speller.extend(path or self.model.ctc(frames).argmax(-1).tolist(), seconds)
            return
        for start, (best, *_) in self._segments.push(frames, last):
            self.speller.add(best, start, seconds, self.search.restarts)
            self._early = Hypothesis(), self.speller
        start, (best, *_) = self._segments.current
        self.transcript = self._spell(best, start, seconds)

    def _spell(self, best: Hypothesis, start: int, seconds: float) -> Transcript:
        """A beam seldom revises more than its last words, so the spelling of the earlier ones is kept."""
        early, speller = self._early
        if _between(best, 0, len(early.tokens)) != early:
            early, speller = Hypothesis(), self.speller
        done, stop = len(early.tokens), max(len(early.tokens), len(best.tokens) - _REVISED)
        speller = speller.fork().add(
            _between(best, done, stop), start, seconds, self.search.restarts and not done
        )
        self._early = _between(best, 0, stop), speller
        rest = _between(best, stop, None)._replace(score=best.score, scores=best.scores)
        return speller.fork().add(rest, start, seconds, whole_words=False).transcript()


def _between(whole: Hypothesis, start: int, stop: int | None) -> Hypothesis:
    """Those tokens with their times, and no score."""
    own = slice(start, stop)
    return Hypothesis(
        whole.tokens[own], whole.frames[own], available=whole.available[own], stops=whole.stops[own]
    )


class LiveTranscriber:
    """Audio in pieces of any length. Greedy decoding only adds letters; a beam may revise its last words."""

    def __init__(self, model: "Recogniser", context: Window, search: Search) -> None:
        self.model, self.context, self.search = model, context, search
        self._frames, self._samples = Stream(model.encoder, context), 0
        self._scouts, self._ends = model.encoder.scouts(context), list[int]()
        self._reader = FrameReader(model, context, search, model.speller(context, self._ends))
        self._waits_for_end = model.encoder.needs(0, context).last is None
        self._held, self._finished = [torch.zeros(0)], False

    @property
    def frames(self) -> int:
        """How many the encoder has given so far."""
        return self._frames.given

    def push(self, samples: Audio) -> Transcript:
        """Hear more mono samples at 16 kHz, and return the transcript so far."""
        if self._finished:
            raise ValueError("this stream has finished; start a new one")
        for piece in as_wave(samples).split(PIECE):
            self._samples += len(piece)
            if self._waits_for_end:
                self._held.append(piece.to("cpu", copy=True))
            else:
                self._hear(piece, last=False)
        return self._reader.transcript

    def finish(self) -> Transcript:
        """End the audio, and return the whole transcript."""
        if not self._finished and self._waits_for_end:
            self._reader.transcript = self.model.transcribe(torch.cat(self._held), self.context, self.search)
        elif not self._finished:
            self._hear(torch.zeros(self.model.tail_for(self._samples)), last=True)
        self._finished = True
        return self._reader.transcript

    @torch.inference_mode()
    def _hear(self, wave: Tensor, last: bool) -> None:
        frames = self._frames.push(self.model.place(wave)[None], last)[0]
        if self._scouts:
            self._ends += (self.frames - len(frames) + marked_ends(frames).nonzero()[:, 0]).tolist()
        self._reader.read(frames, self._samples / SAMPLE_RATE, last)
