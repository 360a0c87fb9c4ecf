"""Giving each chunk its private copies of other frames, and dropping them at the top.

Unless the context is blockwise, both stages pass their input through.
"""

from typing import Any

import torch
from torch import Tensor

from asrlab.masks import Context, Span
from asrlab.stages import Cache, Frames, Windowed


class _Rearrange(Windowed):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, Any]:
        return super().forward(frames, context, state) if context.blockwise else (frames, None)


class AddCopies(_Rearrange):
    """Frames to slots, in whole chunks."""

    def positions(self, inputs: int, context: Context) -> int:
        assert context.chunk is not None
        return -(-inputs // context.chunk) * context.size

    def needs(self, output: int, context: Context) -> Span:
        frames = context.frames(range(output, output + 1))
        return Span(frames[0], frames[-1])

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        frames, held = context.frames(outputs), context.slots(cache.arange(outputs)).frame
        if not context.inherit:
            return cache.take(frames).index_select(1, held - frames.start)
        # What a chunk bequeaths begins as the mean of its frames.
        held = held.view(-1, context.size)[:, :-1]
        chunks = cache.take_real(frames)[:, held - frames.start]
        count = cache.is_real(held.flatten()).view(*chunks.shape[:3], 1).sum(2, keepdim=True)
        return torch.cat([chunks, chunks.sum(2, keepdim=True) / count.clamp(min=1)], dim=2).flatten(1, 2)


class DropCopies(_Rearrange):
    """Slots back to frames."""

    def positions(self, inputs: int, context: Context) -> int:
        assert context.chunk is not None
        return inputs // context.size * context.chunk

    def needs(self, output: int, context: Context) -> Span:
        return Span(context.position(output), context.position(output))

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        return cache.parts[0].index_select(1, context.position(cache.arange(outputs)) - cache.start)
