"""Live transcripts for many callers at once, as a server makes them."""

import math
from copy import copy
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.blocks.scout import CANNOT_SHARE
from asrlab.masks import Window
from asrlab.models.live import FrameReader
from asrlab.models.searches import Search
from asrlab.models.transcript import Transcript
from asrlab.stream_pool import Piece, StreamPool

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_LEAST_TICK_MS = 160  # shorter ticks cost more in overhead than they save in waiting
_CPU_POOL = 96  # streams in one pass; the tensors of more would take fresh pages from the system each time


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
        if model.encoder.scouts(context):
            raise ValueError(CANNOT_SHARE)
        period = model.encoder.period(context)
        frames = period * math.ceil(_LEAST_TICK_MS / model.encoder.frame_ms / period)
        with torch.inference_mode():
            self._new_pool = StreamPool(model.encoder, context, frames, model.place(torch.zeros(())))
        self.tick, self._pools = self._new_pool.tick, dict[StreamPool, list[Caller]]()
        self._room = _CPU_POOL if model.encoder.log_mel.window.is_cpu else math.inf

    def __len__(self) -> int:
        return sum(map(len, self._pools.values()))

    def open(self) -> Caller:
        reader = FrameReader(self.model, self.context, self.search, self._empty.speller.fork())
        pool = next((pool for pool, callers in self._pools.items() if len(callers) < self._room), None)
        callers = self._pools.setdefault(pool or copy(self._new_pool), [])
        callers.append(Caller(reader, self.tick, self._new_pool.phase))
        return callers[-1]

    @torch.inference_mode()
    def step(self) -> list[Caller]:
        """Take a tick from every stream that has one waiting, and return those. Repeat until none has."""
        moved = [caller for pool in self._pools for caller in self._step(pool)]
        self._pools = {pool: callers for pool, callers in self._pools.items() if callers}
        return moved

    def _step(self, pool: StreamPool) -> list[Caller]:
        callers = self._pools[pool]
        pieces = {caller: piece for caller in callers if (piece := caller._next_piece())}
        if not pieces:
            return []
        frames, firsts = pool.push(pieces)  # type: ignore[arg-type]
        greedy = self.search.method == "greedy"
        paths = self.model.ctc(frames).argmax(-1).tolist() if greedy else [None] * len(pieces)
        for caller, own, first, path in zip(pieces, frames, firsts, paths, strict=True):
            caller._hear(own, first, path)
            if caller.done:
                pool.drop(caller)
        callers[:] = [caller for caller in callers if not caller.done]
        return list(pieces)
