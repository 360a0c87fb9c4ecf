"""Live transcripts for many callers at once, as a server makes them."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.masks import Window
from asrlab.models.live import FrameReader
from asrlab.models.searches import Search
from asrlab.models.transcript import Transcript
from asrlab.stream_pool import Piece, StreamPool

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_LEAST_TICK_MS = 160  # shorter ticks cost more in overhead than they save in waiting


class Caller:
    """One stream of a `LiveBatch`. Its `transcript` grows as the batch steps, until it is `done`."""

    def __init__(self, reader: FrameReader, tick: int, phase: int) -> None:
        self._reader, self._tick, self._stop = reader, tick, phase - tick
        self._held, self._samples = [torch.zeros(tick - phase)], 0
        self._end: int | None = None
        self.done = False

    @property
    def transcript(self) -> Transcript:
        return self._reader.transcript

    def push(self, samples: Audio) -> None:
        """Queue more mono samples at 16 kHz, of any length."""
        if self._end is not None:
            raise ValueError("this stream has finished; start a new one")
        wave = as_wave(samples).to("cpu", copy=True)
        self._held += wave.split(self._tick)
        self._samples += len(wave)

    def finish(self) -> None:
        """There is no more audio. Further steps complete the transcript."""
        self._end = self._samples + self._reader.model.tail_for(self._samples)

    def _next_piece(self) -> Piece | None:
        if self._end is None and self._samples < self._stop + self._tick:
            return None
        count = length = 0
        while count < len(self._held) and length < self._tick:
            count, length = count + 1, length + len(self._held[count])
        samples = torch.cat([*self._held[:count], torch.zeros(max(0, self._tick - length))])
        self._held[:count], self._stop = [samples[self._tick :]], self._stop + self._tick
        return Piece(
            samples[: self._tick], self._stop, self._stop if self._end is None else min(self._stop, self._end)
        )

    def _hear(self, frames: Tensor, first: int, path: list[int] | None) -> None:
        """Frames [N, width] from the frame `first` on, of which those outside the stream are dropped."""
        total = math.inf if self._end is None else self._reader.model.encoder.length(self._end)
        self.done = first + len(frames) >= total and self._stop >= (self._end or 0)
        own = slice(max(0, -first), max(0, int(min(len(frames), total - first))))
        self._reader.read(frames[own], self._samples / SAMPLE_RATE, self.done, path and path[own])


class LiveBatch:
    """Streams that join and leave, and share each pass of the encoder. Each gets the words it would alone.

    Attributes:
        tick: the samples that a step takes from each stream: whole chunks, and 160 ms or more.
    """

    def __init__(self, model: "Recogniser", context: Window, search: Search) -> None:
        self.model, self.context, self.search = model, context, search
        self._empty = FrameReader(model, context, search)  # refuses a model with no head that streams
        period = model.encoder.period(context)
        frames = period * math.ceil(_LEAST_TICK_MS / model.encoder.frame_ms / period)
        with torch.inference_mode():
            self._pool = StreamPool(model.encoder, context, frames, model.place(torch.zeros(())))
        self.tick, self._callers = self._pool.tick, list[Caller]()

    def __len__(self) -> int:
        return len(self._callers)

    def open(self) -> Caller:
        reader = FrameReader(self.model, self.context, self.search, self._empty.speller.fork())
        self._callers.append(Caller(reader, self.tick, self._pool.phase))
        return self._callers[-1]

    @torch.inference_mode()
    def step(self) -> list[Caller]:
        """Take a tick from every stream that has one waiting, and return those. Repeat until none has."""
        pieces = {caller: piece for caller in self._callers if (piece := caller._next_piece())}
        if not pieces:
            return []
        frames, firsts = self._pool.push(pieces)  # type: ignore[arg-type]
        greedy = self.search.method == "greedy"
        paths = self.model.ctc(frames).argmax(-1).tolist() if greedy else [None] * len(pieces)
        for caller, own, first, path in zip(pieces, frames, firsts, paths, strict=True):
            caller._hear(own, first, path)
            if caller.done:
                self._pool.drop(caller)
        self._callers = [caller for caller in self._callers if not caller.done]
        return list(pieces)
