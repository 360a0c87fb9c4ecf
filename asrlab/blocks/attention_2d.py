"""The Speech-Transformer's attention over a spectrogram, along both of its axes (Dong 2018)."""

import torch
from torch import Tensor, nn

from asrlab.blocks.attention_weights import attention_weights
from asrlab.blocks.batch_norm import MaskedBatchNorm
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Windowed


class Attention2D(Windowed):
    """x + a convolution of each of `heads` maps attended over time, and over frequency.

    BatchNorm follows both convolutions. Without it, the activations grow until training stalls.
    """

    cannot_stream = "its 2D attention compares bands over the whole utterance"

    def __init__(self, bands: int, channels: int, heads: int) -> None:
        super().__init__()
        self.bands, self.channels, self.width = bands, channels, bands * channels
        self.qkv = nn.Conv2d(channels, 3 * heads, 3, padding=1)
        self.project = nn.Conv2d(2 * heads, channels, 3, padding=1)
        self.qkv_norm, self.norm = MaskedBatchNorm(3 * heads), MaskedBatchNorm(channels)

    def needs(self, output: int, context: Context) -> Span:
        return Span(0, None)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        real = cache.is_real(cache.arange(outputs))[:, None, :, None]
        image = cache.take_real(outputs).unflatten(2, (-1, self.channels)).permute(0, 3, 1, 2)
        maps = self.qkv_norm(self.qkv(image).permute(0, 2, 3, 1), real).permute(0, 3, 1, 2)
        q, k, v = (maps * real).chunk(3, dim=1)  # each [B, heads, T, bands]
        over_time = attention_weights(q, k, real.mT) @ v
        # Here the dot product runs over time, so it is scaled by each utterance's own length.
        scores = q.mT @ k / cache.lengths.clamp(min=1).to(self.qkv.weight).sqrt()[:, None, None, None]
        over_bands = v @ scores.softmax(-1).mT
        mixed = self.project(torch.cat([over_time, over_bands], dim=1) * real)
        return (image.permute(0, 2, 3, 1) + self.norm(mixed.permute(0, 2, 3, 1), real)).flatten(2)
