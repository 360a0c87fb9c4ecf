"""One forward with explicit state: a stage maps `(frames, state)` to `(frames, state)`.

A stage only says which inputs each output needs and how to compute it. Buffering, flushing and
look-ahead follow from that, here, once. Offline is a stream with a single push.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.masks import Context, Index, Span, Window


class Scouted(NamedTuple):
    """Each is [B, N]."""

    logits: Tensor  # that a word ends in the frame
    ends: Tensor  # True where a chunk does


@dataclass(frozen=True)
class Frames:
    """A piece of a batch of sequences."""

    values: Tensor  # [B, N, width], or [B, N] for samples
    lengths: Tensor  # [B] real frames of each utterance, earlier pieces included
    last: bool = True  # False while more pieces are to come
    begins: Tensor | None = None  # [B] where each starts, if not at 0: a stream that joined a batch late
    scouted: Scouted | None = None  # from an encoder whose scout chose the chunks
    languages: Tensor | None = None  # [B] indices, for an encoder that is told them

    @property
    def real(self) -> Tensor:
        """[B, N] of whole utterances, False for padding."""
        return torch.arange(self.values.shape[1], device=self.values.device) < self.lengths[:, None]

    @classmethod
    def of_one(cls, values: Tensor) -> "Frames":
        """A whole utterance [N, width] as a batch."""
        return cls(values[None], torch.tensor([len(values)], device=values.device))


class Stage(nn.Module):
    """A step of an encoder. By default it treats each frame alone, so it has no state."""

    width: int  # of an output frame
    stride: int = 1  # input frames per output frame
    cannot_stream: str = ""  # why it needs the whole utterance under any window, if it does

    def length(self, frames: Index) -> Index:
        """Output frames for this many input frames."""
        return frames // self.stride

    def needs(self, output: int, context: Context) -> Span:
        """The inputs that one output depends on. Neither end may move back as `output` grows."""
        return Span(output, output)

    def transform(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, Any]:
        values = self.transform(frames.values)
        return Frames(
            values, frames.lengths, frames.last, frames.begins, frames.scouted, frames.languages
        ), None


@dataclass(frozen=True)
class Cache:
    """The inputs that a windowed stage still needs."""

    # Each [B, N, ...], as `prepare` left them. All end together, and the last is longest.
    parts: tuple[Tensor, ...]
    lengths: Tensor  # [B]
    start: int  # position of the first one held
    done: int  # outputs already given
    begins: Tensor | None = None  # as in `Frames`

    @property
    def stop(self) -> int:
        return self.start + self.parts[-1].shape[1]

    def take(self, positions: range, part: int = 0) -> Tensor:
        """[B, len(positions), ...], with zeros before the start of the input and after its end."""
        start = self.stop - self.parts[part].shape[1]
        before, after = max(0, start - positions.start), max(0, positions.stop - self.stop)
        held = self.parts[part][:, positions.start + before - start : positions.stop - start]
        return F.pad(held, (0, 0) * (held.ndim - 2) + (before, after)) if before or after else held

    def arange(self, positions: range) -> Tensor:
        return torch.arange(positions.start, positions.stop, device=self.lengths.device)

    def is_real(self, frames: Tensor) -> Tensor:
        """[B, N], False for the frames [N] that lie before an utterance or in its padding."""
        return (frames >= (0 if self.begins is None else self.begins[:, None])) & (
            frames < self.lengths[:, None]
        )

    def take_real(self, frames: range, part: int = 0) -> Tensor:
        """As `take`, with each utterance's padding zeroed too."""
        values, real = self.take(frames, part), self.is_real(self.arange(frames))
        if self.begins is not None and values.is_cpu:  # a pool's frames are many, and hardly any are padding
            values[(~real).nonzero(as_tuple=True)] = 0
            return values
        return values.where(real.view(*values.shape[:2], *[1] * (values.ndim - 2)), 0)


class Windowed(Stage):
    """A stage that mixes frames. It gives an output as soon as the last input it needs has arrived."""

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        """Work on each input frame alone; a stream does it once and caches the result."""
        return (values,)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        """[B, len(outputs), width]."""
        raise NotImplementedError

    def own_parts(self, context: Context) -> int:
        """How many of the first parts an output reads only at its own position. Their past is not kept."""
        return 0

    def positions(self, inputs: int, context: Context) -> int:
        """Output positions for this many input positions: `length`, unless copies come or go."""
        return self.length(inputs)

    def inputs(self, outputs: range, context: Context) -> range:
        """Every input that these outputs need, for a stage whose window is bounded."""
        last = self.needs(outputs[-1], context).last
        assert last is not None
        return range(self.needs(outputs[0], context).first, last + 1)

    def forward(self, frames: Frames, context: Context, state: Cache | None = None) -> tuple[Frames, Cache]:
        parts = self.prepare(frames.values)
        if state is None:
            cache = Cache(parts, frames.lengths, start=0, done=0, begins=frames.begins)
        else:
            parts = tuple(torch.cat(pair, dim=1) for pair in zip(state.parts, parts, strict=True))
            cache = Cache(parts, frames.lengths, state.start, state.done, frames.begins)

        def must_wait(output: int) -> bool:
            last = self.needs(output, context).last
            return last is None or last >= cache.stop

        ready = range(cache.done, self.positions(cache.stop, context))
        if not frames.last:
            ready = ready[: bisect_left(ready, True, key=must_wait)]
        values = self.compute(cache, ready, context) if ready else _nothing(frames, self.width)

        done = cache.done + len(ready)
        keep = min(max(self.needs(done, context).first, cache.start), cache.stop)
        firsts = [min(done, cache.stop) if n < self.own_parts(context) else keep for n in range(len(parts))]
        held = (
            part[:, part.shape[1] - cache.stop + first :] for part, first in zip(parts, firsts, strict=True)
        )
        kept = Cache(tuple(held), frames.lengths, keep, done)
        begins = None if frames.begins is None else frames.begins // self.stride
        return Frames(values, self.length(frames.lengths), frames.last, begins, None, frames.languages), kept


class Chain(Stage):
    """Stages in a row. Its state is the list of theirs."""

    def __init__(self, stages: Iterable[tuple[str, Stage]]) -> None:
        super().__init__()
        for name, stage in stages:
            self.add_module(name, stage)
            self.stride *= stage.stride
            self.width = stage.width
            self.cannot_stream = self.cannot_stream or stage.cannot_stream

    def __iter__(self) -> Iterator[Stage]:
        return (stage for stage in self.children() if isinstance(stage, Stage))

    def steps(self, context: Window) -> list[tuple[Stage, Any]]:
        """Each stage with the context that it runs under."""
        return [(stage, context) for stage in self]

    def leaves(self, context: Window) -> Iterator[tuple[Stage, Context]]:
        """`steps`, with inner chains opened."""
        for stage, own in self.steps(context):
            yield from stage.leaves(own) if isinstance(stage, Chain) else [(stage, own)]

    def length(self, frames: Index) -> Index:
        for stage in self:
            frames = stage.length(frames)
        return frames

    def needs(self, output: int, context: Window) -> Span:
        return trace_back(self.steps(context), output)

    def forward(
        self, frames: Frames, context: Window, state: list[Any] | None = None
    ) -> tuple[Frames, list[Any]]:
        steps = self.steps(context)
        states = list(state or [None] * len(steps))
        for index, (stage, own) in enumerate(steps):
            if not frames.last and frames.values.shape[1] == 0:  # the rest have nothing new to work on
                return replace(frames, values=_nothing(frames, self.width)), states
            frames, kept = stage(frames, own, states[index])
            states[index] = None if frames.last else kept
        return frames, states


def trace_back(steps: Sequence[tuple[Stage, Any]], output: int) -> Span:
    """The inputs of the first of these stages that one output of the last depends on."""
    first, last = Span(output, output)
    for stage, context in reversed(steps):
        first = max(0, stage.needs(first, context).first)
        last = None if last is None else stage.needs(last, context).last
    return Span(first, last)


class Stream:
    """Feeds a stage in pieces of any length. Joined, its outputs equal those of one call."""

    def __init__(self, stage: Stage, context: Window | None = None) -> None:
        if stage.cannot_stream:
            raise ValueError(f"this model cannot stream: {stage.cannot_stream}")
        self.stage, self.context = stage, context or Context()
        self.state: Any = None
        self.received = self.given = 0
        self.finished = False

    def push(self, values: Tensor, last: bool = False) -> Tensor:
        """Take [B, N, ...] and return the frames that became ready, [B, M, width]; M may be 0."""
        if self.finished:
            raise ValueError("this stream has finished; start a new one")
        self.received += values.shape[1]
        lengths = torch.full((len(values),), self.received, device=values.device)
        # Copied, since the cache keeps its end and a microphone refills the same buffer.
        frames, self.state = self.stage(Frames(values.clone(), lengths, last), self.context, self.state)
        # A blockwise context's last chunk is padded to full size.
        ready = frames.values[:, : int(frames.lengths[0]) - self.given] if last else frames.values
        self.given += ready.shape[1]
        self.finished = last
        return ready


def _nothing(like: Frames, width: int) -> Tensor:
    return like.values.new_zeros(len(like.values), 0, width)
