"""Chunks that end where words do, as a small causal network hears it (Wang 2020)."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from asrlab.masks import Context, Slots
from asrlab.stages import Chain, Frames, Scouted, Stage

CANNOT_SHARE = "streams cannot share a batch under a scout, as their chunks end at different times"
_OWN_WINDOW = Context(chunk=1, left=16)


def chunk_ends(found: Tensor, longest: int) -> Tensor:
    """[B, N]: the boundaries `found`, and one more wherever a chunk would outgrow `longest` frames."""
    counts = torch.arange(1, found.shape[1] + 1, device=found.device)
    latest = (counts * found).cummax(1).values
    return (counts - latest) % longest == 0


def last_frames(ends: Tensor) -> Tensor:
    """[B, N]: the last frame of each frame's chunk, given the `ends` [B, N]. In an open chunk it is N − 1."""
    places = torch.arange(ends.shape[1], device=ends.device)
    return places.where(ends, len(places) - 1).flip(1).cummin(1).values.flip(1)


class MarkEnds(Stage):
    """Gives up the last channel to say where chunks end, so that a decoder knows, however frames are cut up.

    Under a window with no scout, every frame is marked.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, None]:
        values = frames.values
        marks = torch.ones_like(values[..., 0]) if frames.scouted is None else frames.scouted.ends.to(values)
        return replace(frames, values=torch.cat([values[..., :-1], marks[..., None]], dim=-1)), None


def marked_ends(values: Tensor) -> Tensor:
    """Frames [..., N, width] to [..., N], True at those marks."""
    return values[..., -1] > 0.5


@dataclass(frozen=True, eq=False)
class ScoutedChunks(Context):
    """A sliding window that each utterance cuts short at its own boundaries."""

    lasts: Tensor = field(default_factory=Tensor)  # [B, N]: the last frame of each frame's chunk
    start: int = 0  # the first of those N frames

    def visible(self, queries: Slots, keys: Slots) -> Tensor:
        """[B, 1, Q, K]."""
        return super().visible(queries, keys) & (
            keys.frame <= self.lasts[:, None, queries.frame - self.start, None]
        )

    def bounds(self, query: Any) -> tuple[Any, Any]:
        first, last = super().bounds(query)
        assert last is not None
        return first, min(last, self.start + self.lasts.shape[1] - 1)  # only whole chunks come in


class _Waiting(NamedTuple):
    """A stream's open chunk."""

    values: Tensor  # [1, N, width]
    logits: Tensor  # [1, N]
    start: int
    state: Any  # of the scout's layers


class Scout(nn.Module):
    """Holds frames back until their chunk has ended. In training, boundaries are drawn at random."""

    def __init__(self, layers: Chain) -> None:
        super().__init__()
        self.layers = layers
        self.output = nn.Sequential(nn.LayerNorm(layers.width), nn.Linear(layers.width, 1))
        nn.init.constant_(self.output[1].bias, -2.3)  # type: ignore[arg-type]  # a word in 11 frames

    def forward(
        self, frames: Frames, context: Context, waiting: _Waiting | None = None
    ) -> tuple[Frames, ScoutedChunks, _Waiting]:
        """The frames of whole chunks, and the window to encode them under."""
        assert context.chunk is not None and context.scout is not None
        if len(frames.values) > 1 and not frames.last:
            raise ValueError(CANNOT_SHARE)
        values, logits, start, state = waiting or _Waiting(
            frames.values[:, :0], frames.values[:, :0, 0], 0, None
        )
        hidden, state = self.layers(frames, _OWN_WINDOW, state)
        values = torch.cat([values, frames.values], dim=1)
        logits = torch.cat([logits, self.output(hidden.values)[..., 0]], dim=1)
        ends = chunk_ends(
            logits.sigmoid() >= (torch.rand_like(logits) if self.training else context.scout), context.chunk
        )

        places = torch.arange(ends.shape[1], device=ends.device)
        count = len(places) if frames.last else int(places[ends[0]].max()) + 1 if ends.any() else 0
        lasts = last_frames(ends[:, :count])
        whole = replace(frames, values=values[:, :count], scouted=Scouted(logits[:, :count], ends[:, :count]))
        chunks = ScoutedChunks(1, context.left, context.chunk - 1, lasts=start + lasts, start=start)
        return whole, chunks, _Waiting(values[:, count:], logits[:, count:], start + count, state)
