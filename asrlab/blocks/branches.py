"""Encoders side by side: one for each language (Zhou 2020), or for each speaker (Yu 2017).

A frame is then the branches' frames end to end, so everything else treats them as one encoder.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from asrlab.blocks.config import EncoderConfig
from asrlab.masks import Context, Index, Span
from asrlab.stages import Frames, Stage


class Branches(Stage):
    """Stages of one shape. Each takes its share of the width or, where the encoder `forks`, all of it."""

    def __init__(self, stages: list[Stage], forks: bool) -> None:
        super().__init__()
        self.branches, self.forks, first = nn.ModuleList(stages), forks, stages[0]
        self.width, self.stride, self.cannot_stream = (
            len(stages) * first.width,
            first.stride,
            first.cannot_stream,
        )

    def length(self, frames: Index) -> Index:
        return self.branches[0].length(frames)  # type: ignore[operator]

    def needs(self, output: int, context: Context) -> Span:
        return self.branches[0].needs(output, context)  # type: ignore[operator]

    def inputs(self, frames: Frames) -> Iterator[tuple[nn.Module, Frames]]:
        shares = (
            [frames.values] * len(self.branches)
            if self.forks
            else frames.values.chunk(len(self.branches), -1)
        )
        return zip(self.branches, (replace(frames, values=share) for share in shares), strict=True)

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, list[Any]]:
        before = zip(self.inputs(frames), state or [None] * len(self.branches), strict=True)
        outputs, after = zip(*(stage(own, context, kept) for (stage, own), kept in before), strict=True)
        return replace(outputs[0], values=torch.cat([each.values for each in outputs], dim=-1)), list(after)


def branched(make: Callable[[], Stage], config: EncoderConfig, forks: bool = False) -> Stage:
    return make() if config.branches == 1 else Branches([make() for _ in range(config.branches)], forks)


class OneSpeaker(Stage):
    """Keeps the `chosen` branch, by default the first. Training gets them all."""

    cannot_stream = "it writes a transcript for each speaker"
    chosen: int | None = None

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def transform(self, values: Tensor) -> Tensor:
        return values if self.training else values.narrow(-1, (self.chosen or 0) * self.width, self.width)


class Sum(nn.Module):
    """[..., branches · width] to [..., width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, values: Tensor) -> Tensor:
        return reduce(torch.add, values.split(self.width, -1))


class SummingLinear(nn.Linear):
    """Reads the sum of the branches."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(width, outputs)
        self.sum = Sum(width)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(self.sum(values))
