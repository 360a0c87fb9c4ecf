"""Who may see whom. One `Context` gives the training mask, the streaming cache and the latency."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple, Self, TypeVar

import torch
from torch import Tensor

Index = TypeVar("Index", int, Tensor)
MAX_COPIES = 512  # for each chunk


class Span(NamedTuple):
    """The first and last input that an output depends on. `last` is None when it waits for the end."""

    first: int
    last: int | None


class Slots(NamedTuple):
    """What a run of positions in the encoder holds; each field is [N]."""

    frame: Tensor  # which frame of the utterance
    block: Tensor  # which chunk it is computed with
    owned: Tensor  # False for a chunk's private copy of another's frame


@dataclass(frozen=True)
class Context:
    """An attention window, counted in encoder frames. `Context()` is full attention.

    Attributes:
        chunk: frames are grouped into chunks this long, and see all of their own chunk.
            1 gives a sliding window; None makes the utterance one chunk.
        left: frames visible before the chunk's start; None is all of them.
        right: real frames visible after the chunk's end. Every layer looks again, so the
            look-ahead grows with depth.
        peek: frames after the chunk's end that the chunk gets private copies of. The copies see
            no further, so the look-ahead does not grow with depth.
        history: what the frames to the left are. "keep" is their states as earlier chunks left them;
            "detach" the same with no gradient (state reuse); "recompute" private copies, encoded
            again with this chunk (chunk-SAE).
        memory: each layer sums a chunk up in one slot, and sees this many earlier ones (augmented memory).
        inherit: a chunk has one more slot, which the next one sees in the layer above (contextual block).
        scout: a chunk ends early where the encoder's scout gives a word's end this probability or more.
            `chunk` is then the longest, and `left` counts from each frame.
    """

    chunk: int | None = None
    left: int | None = None
    right: int = 0
    peek: int = 0
    history: Literal["keep", "detach", "recompute"] = "keep"
    memory: int = 0
    inherit: bool = False
    scout: float | None = None

    def __post_init__(self) -> None:
        for name, least in [("chunk", 1), ("left", 0), ("right", 0), ("peek", 0), ("memory", 0)]:
            value = getattr(self, name)
            if value is None and name in ("chunk", "left"):
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**30:
                raise ValueError(f"{name} must be a whole number of frames, {least} or more, not {value!r}")
            object.__setattr__(self, name, int(value))
        if self.history not in ("keep", "detach", "recompute"):
            raise ValueError(f"history is 'keep', 'detach' or 'recompute', not {self.history!r}")
        if self.chunk is None and (self.left is not None or self.right or self.blockwise):
            raise ValueError("left, right, peek and history need a chunk size; 1 gives a sliding window")
        if self.right and self.blockwise:
            raise ValueError("right cannot be combined with peek or a history other than 'keep'; use peek")
        if self.history == "recompute" and self.left is None:
            raise ValueError("history='recompute' needs a bounded left context")
        if self.copies + self.memory > MAX_COPIES:
            raise ValueError(
                f"peek, memory and recomputed history are limited to {MAX_COPIES} frames a chunk"
            )
        if not isinstance(self.inherit, bool) or not isinstance(self.scout, Real | None):
            raise ValueError(
                f"inherit is True or False and scout a number, not {self.inherit!r} and {self.scout!r}"
            )
        if self.remembers and (self.history != "recompute" or (self.memory and self.inherit)):
            raise ValueError("memory and inherit each need history='recompute', and exclude each other")
        if self.scout is not None and not (0 <= self.scout <= 1 and self.chunk):
            raise ValueError(f"scout is a probability and needs a chunk size, not {self.scout!r}")
        if self.scout is not None and (self.right or self.blockwise):
            raise ValueError("a scout sets the look-ahead, so right, peek and history do not apply")

    @classmethod
    def from_ms(
        cls, chunk: float, left: float | None = None, right: float = 0, peek: float = 0, frame_ms: float = 40
    ) -> Self:
        """The same window from milliseconds, each a multiple of `frame_ms`."""

        def frames(ms: float) -> int:
            if ms % frame_ms:
                raise ValueError(f"{ms} ms is not a whole number of {frame_ms} ms frames")
            return round(ms / frame_ms)

        return cls(frames(chunk), None if left is None else frames(left), frames(right), frames(peek))

    @property
    def blockwise(self) -> bool:
        """Whether chunks are encoded one by one, so that not even a convolution sees past a chunk's slots."""
        return self.peek > 0 or self.history != "keep"

    @property
    def remembers(self) -> bool:
        """Whether chunks pass anything on in slots of their own."""
        return bool(self.memory or self.inherit)

    @property
    def recomputed(self) -> int:
        """Copies of the past in each chunk."""
        return (self.left or 0) if self.history == "recompute" else 0

    @property
    def copies(self) -> int:
        return self.recomputed + self.peek

    @property
    def size(self) -> int:
        """Positions for each chunk: copies of the past, its own frames, copies of the future, any bequest."""
        assert self.chunk is not None
        return self.chunk + self.copies + self.inherit

    def slots(self, positions: Tensor) -> Slots:
        if self.chunk is None:
            return Slots(positions, torch.zeros_like(positions), torch.ones_like(positions, dtype=torch.bool))
        block, offset = positions // self.size, positions % self.size - self.recomputed
        return Slots(block * self.chunk + offset, block, (offset >= 0) & (offset < self.chunk))

    def position(self, frame: Index) -> Index:
        """Where a frame sits in the chunk that owns it."""
        if self.chunk is None:
            return frame
        return frame + frame // self.chunk * (self.size - self.chunk) + self.recomputed

    def visible(self, queries: Slots, keys: Slots) -> Tensor:
        """[Q, K], True where the query may attend to the key."""
        block = queries.block[:, None]
        same_chunk = block == keys.block
        if self.chunk is None or self.history == "recompute":
            return same_chunk
        start = block * self.chunk
        in_window = keys.owned & (keys.frame < start + self.chunk + self.right)
        if self.left is not None:
            in_window &= keys.frame >= start - self.left
        return same_chunk | in_window

    def bounds(self, query: Index) -> tuple[Index, Index | None]:
        """The first and last position in a row of `visible`: what a stream must keep, and wait for."""
        if self.chunk is None:
            return 0 * query, None
        if self.scout is not None:
            return Context(1, self.left, self.chunk - 1).bounds(query)
        block = query // self.size
        last = (block + 1) * self.size - 1 + self.right
        if self.history == "recompute":
            return block * self.size, last
        first = 0 * query if self.left is None else block * self.chunk - self.left
        return self.position(first * (first > 0)), last

    def frames(self, positions: range) -> range:
        """The frames that these positions hold, widened to whole chunks if `blockwise`."""
        if self.chunk is None or not self.blockwise:
            return positions
        first, last = positions[0] // self.size, positions[-1] // self.size
        return range(first * self.chunk - self.recomputed, (last + 1) * self.chunk + self.peek)

    def mask(self, frames: int) -> Tensor:
        """[frames, frames], True where a frame attends to another or to a copy of it. For pictures."""
        without_copies = Context(self.chunk, self.left, self.right + self.peek)
        slots = without_copies.slots(torch.arange(frames))
        return without_copies.visible(slots, slots)


Window = Context | Sequence[Context]  # one for all layers, or one for each
