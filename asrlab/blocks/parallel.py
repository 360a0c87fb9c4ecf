"""Attention and convolution side by side (Wu 2020, the Lite Transformer)."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.attention_weights import AttentionMaps
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.convolution import Convolution
from asrlab.masks import Context, Span
from asrlab.stages import Frames, Stage


class Branch(NamedTuple):
    state: Any = None
    waiting: tuple[Tensor, ...] = ()  # outputs that the other branch has not caught up with


class Parallel(Stage):
    """Attention takes the first half of the width and convolution the second; their outputs are joined."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width, half = config.width, replace(config, width=config.width // 2)
        self.attention, self.convolution = SelfAttention(half), Convolution(half)

    def needs(self, output: int, context: Context) -> Span:
        (first, last), other = self.attention.needs(output, context), self.convolution.needs(output, context)
        return Span(
            min(first, other.first), None if last is None or other.last is None else max(last, other.last)
        )

    def forward(
        self, frames: Frames, context: Context, state: list[Branch] | None = None
    ) -> tuple[Frames, list[Branch]]:
        stages, states, outputs = (self.attention, self.convolution), [], []
        for stage, half, branch in zip(
            stages, frames.values.chunk(2, -1), state or [Branch()] * 2, strict=True
        ):
            output, kept = stage(replace(frames, values=half), context, branch.state)
            states.append(kept)
            outputs.append(torch.cat([*branch.waiting, output.values], dim=1))
        ready = min(output.shape[1] for output in outputs)
        joined = torch.cat([output[:, :ready] for output in outputs], dim=-1)
        branches = [Branch(kept, (output[:, ready:],)) for kept, output in zip(states, outputs, strict=True)]
        return replace(frames, values=joined), branches

    def maps(self, frames: Frames, context: Context) -> AttentionMaps:
        return self.attention.maps(replace(frames, values=frames.values.chunk(2, -1)[0]), context)
