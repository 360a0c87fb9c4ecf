"""Telling an encoder which language it hears: by a bias (Li 2021), or by layers of its own (Kannan 2019)."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from asrlab.blocks.config import ACTIVATIONS, EncoderConfig
from asrlab.masks import Context
from asrlab.stages import Frames, Stage


class Language(Stage):
    """Marks frames with the `chosen` language, unless each row has its own, as in training.

    A one-hot vector joined to the features only picks a column of the projection, so here it is a bias.
    """

    chosen: int | None = None

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.codes = config.width, config.languages
        biases = {"bias": 0.1 * torch.randn(len(self.codes), self.width)} if config.one_hot else {}
        self.by_language = nn.ParameterDict(biases)

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, None]:
        if (languages := frames.languages) is None:
            if self.chosen is None and len(self.codes) > 1:
                raise ValueError(f"this model must be told the language, one of {', '.join(self.codes)}")
            languages = torch.full_like(frames.lengths, self.chosen or 0)
        values = frames.values
        if self.by_language:
            values = values + self.by_language["bias"].index_select(0, languages)[:, None]
        return replace(frames, values=values, languages=languages), None


class Adapter(Stage):
    """x + up(activation(down(x))), with matrices for each language. It begins as the identity."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.norm = config.width, nn.LayerNorm(config.width)
        self.activation, count = ACTIVATIONS[config.activation], len(config.languages)
        down = torch.randn(count, self.width, config.bottleneck) / self.width**0.5
        self.by_language = nn.ParameterDict({"down": down, "up": torch.zeros(down.mT.shape)})

    def forward(self, frames: Frames, context: Context, state: Any = None) -> tuple[Frames, None]:
        down, up = (self.by_language[name].index_select(0, frames.languages) for name in ("down", "up"))
        return replace(
            frames, values=frames.values + self.activation(self.norm(frames.values) @ down) @ up
        ), None
