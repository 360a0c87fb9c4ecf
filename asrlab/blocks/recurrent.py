"""LSTM layers, the baselines that attention replaced. They take no notice of a window."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Frames, Stage, Windowed


class Memory(NamedTuple):
    vectors: tuple[Tensor, ...]  # the hidden state and the cell, each [B, width]; none at first
    done: int  # frames so far


class LSTM(Stage):
    """x + LSTM(x). However long the past, a stream keeps only two vectors."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.norm = config.input_norm()
        self.lstm = nn.LSTM(config.width, config.width, batch_first=True)
        self.dropout = Dropout(config.dropout)

    def needs(self, output: int, context: Context) -> Span:
        return Span(0, output)

    def forward(self, frames: Frames, context: Context, state: Memory | None = None) -> tuple[Frames, Memory]:
        (vectors, done), count = state or Memory((), 0), frames.values.shape[1]
        if count == 0:
            return frames, Memory(vectors, done)
        # A stream that joined the batch late starts from zeros at its own first frame.
        late = [] if frames.begins is None else (frames.begins - done).tolist()
        cuts, pieces = sorted({0, *(first for first in late if 0 < first < count)}), []
        for cut, values in zip(cuts, self.norm(frames.values).tensor_split(cuts[1:], dim=1), strict=True):
            if frames.begins is not None:
                vectors = tuple(vector * (frames.begins != done + cut)[:, None] for vector in vectors)
            hidden, after = self.lstm(values, tuple(vector[None] for vector in vectors) or None)
            vectors = tuple(vector[0] for vector in after)
            pieces.append(hidden)
        return replace(frames, values=frames.values + self.dropout(torch.cat(pieces, 1))), Memory(
            vectors, done + count
        )


class BLSTM(Windowed):
    """x + two LSTMs of half the width, one of which starts from each utterance's own end."""

    cannot_stream = "its backward LSTM starts from the end of the utterance"

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.norm = config.input_norm()
        self.ahead, self.behind = (
            nn.LSTM(config.width, config.width // 2, batch_first=True) for _ in range(2)
        )
        self.dropout = Dropout(config.dropout)

    def needs(self, output: int, context: Context) -> Span:
        return Span(0, None)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        values = self.norm(cache.take(outputs))
        # Reverses the real frames and, apart, the padding, which so stays last.
        mirror = ((cache.lengths[:, None] - 1 - cache.arange(outputs)) % len(outputs))[..., None]
        backward = self.behind(values.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        return cache.take(outputs) + self.dropout(torch.cat([self.ahead(values)[0], backward], dim=-1))
