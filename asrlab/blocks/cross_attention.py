"""How a decoder reads the encoder's frames: by softmax, or by a scan that stops (Miao 2020, Chiu 2017)."""

import math
from itertools import cycle
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks.attention_weights import attention_weights
from asrlab.blocks.chunkwise import chunkwise_weights, expected_stops
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.linear import Linear


def monotonic_weights(energies: Tensor, mask: Tensor) -> Tensor:
    """[..., T]: the chance of stopping at each frame, having passed all those before it.

    A frame stops the scan with probability sigmoid(energy). The weights add up to 1 or less.
    """
    passing = F.logsigmoid(-energies) * mask
    passed = F.pad(passing.cumsum(-1), (1, -1))
    return (F.logsigmoid(energies) + passed).exp() * mask


def end_points(energies: Tensor, mask: Tensor, earliest: Tensor) -> Tensor:
    """[...]: the first frame from `earliest` [...] on that is likelier to stop than to pass, or else T."""
    frames = torch.arange(energies.shape[-1], device=energies.device)
    stops = (energies > 0) & mask & (frames >= earliest[..., None])
    return frames.where(stops, len(frames)).amin(-1)


class Attended(NamedTuple):
    values: Tensor  # [B, Q, width]
    weights: Tensor  # [B, H, Q, T]
    ends: Tensor | None  # [B, Q], where monotonic attention was cut off


class CrossAttention(nn.Module):
    """x + attention from x to the encoder's frames. A `monotonic` one has a single head.

    With a `chunk` it is MoChA: the scan's stop ends a softmax over that many frames, by a second energy.
    """

    def __init__(self, config: EncoderConfig, monotonic: bool = False, chunk: int | None = None) -> None:
        super().__init__()
        self.heads = 1 if monotonic else config.heads
        self.norm = nn.LayerNorm(config.width)
        self.query = Linear(config.width, config.width)
        self.key_value = Linear(config.width, 2 * config.width)
        self.project, self.dropout = Linear(config.width, config.width), Dropout(config.dropout)
        # At first a frame stops 2% of scans, so that late frames get a gradient too.
        self.offset = nn.Parameter(torch.tensor([-4.0])) if monotonic else None
        self.chunk, self.chunk_query = chunk, Linear(config.width, config.width) if chunk else None

    def remember(self, frames: Tensor) -> Tensor:
        """Frames [B, T, width] to their keys and values [B, 2, H, T, d], which every label shares."""
        return self.key_value(frames).unflatten(-1, (2, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def forward(
        self, values: Tensor, memory: Tensor, mask: Tensor, earliest: Tensor | None = None, sentences: int = 1
    ) -> Attended:
        """Queries [B, Q, width] attend to `memory` where `mask` [B, Q or 1, T] allows.

        With `earliest` [B, Q], the last label's end points, monotonic attention stops at its own.
        The queries are the labels of this many `sentences` in turn.
        """
        normed = self.norm(values)
        queries = self.query(normed).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        (keys, contents), mask, ends = memory.unbind(1), mask[:, None], None
        if self.offset is None:
            weights = attention_weights(queries, keys, mask)
        else:
            energies = queries / math.sqrt(queries.shape[-1]) @ keys.mT + self.offset
            if self.training:  # only energies far from 0 survive noise, so the soft choice becomes a hard one
                energies = energies + torch.randn_like(energies)
            if earliest is not None:
                ends = end_points(energies, mask, earliest[:, None])[:, 0]
            frames = torch.arange(keys.shape[2], device=keys.device)
            if self.chunk and self.chunk_query:
                if ends is None:
                    by_sentence = (
                        each.unflatten(2, (sentences, -1)) for each in torch.broadcast_tensors(energies, mask)
                    )
                    stops = expected_stops(*by_sentence).flatten(2, 3)
                else:
                    stops = frames == ends[:, None, :, None]
                within = self.chunk_query(normed)[:, None] / math.sqrt(queries.shape[-1]) @ keys.mT
                weights = chunkwise_weights(stops, within, self.chunk).to(contents.dtype)
            else:
                weights = monotonic_weights(
                    energies, mask if ends is None else mask & (frames <= ends[:, None, :, None])
                )
        mixed = (weights @ contents).transpose(1, 2).flatten(2)
        return Attended(values + self.dropout(self.project(mixed)), weights, ends)


class SeveralAttentions(nn.Module):
    """The mean of several `CrossAttention`s, each on its own branch of the encoder if it has branches.

    To its callers, they are one attention with all of their heads (Zhou 2020).
    """

    def __init__(self, config: EncoderConfig, count: int) -> None:
        super().__init__()
        self.width, self.branches = config.width, nn.ModuleList(CrossAttention(config) for _ in range(count))

    def remember(self, frames: Tensor) -> Tensor:
        pairs = zip(self.branches, cycle(frames.split(self.width, -1)))
        return torch.cat([attention.remember(own) for attention, own in pairs], dim=2)  # type: ignore[operator]

    def forward(self, values: Tensor, memory: Tensor, mask: Tensor, *_: object) -> Attended:
        pairs = zip(self.branches, memory.chunk(len(self.branches), dim=2), strict=True)
        outputs, weights, _ = zip(*(attention(values, own, mask) for attention, own in pairs), strict=True)
        return Attended(torch.stack(outputs).mean(0), torch.cat(weights, dim=1), None)
