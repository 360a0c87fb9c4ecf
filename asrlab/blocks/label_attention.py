"""Causal self-attention over labels, for a batch of hypotheses that differ in length."""

import torch
from torch import Tensor, nn

from asrlab.blocks.attention_weights import attention_weights
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.linear import Linear
from asrlab.blocks.positions import RelativePositions
from asrlab.masks import Context


class LabelAttention(nn.Module):
    """x + MHSA(x). Unlike a stream's, its cache is kept by the caller: hypotheses branch and share a past."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.qkv = Linear(config.width, 3 * config.width)
        relative = config.positions == "relative"
        self.relative = RelativePositions(config.width, config.heads) if relative else None
        self.project, self.dropout = Linear(config.width, config.width), Dropout(config.dropout)

    def forward(
        self, values: Tensor, mask: Tensor, past: Tensor | None, frames: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """New labels [N, U, width], after those whose keys and values are `past` [N, P, 2, H, d].

        `mask` is [N or 1, 1, U, P + U]. Returns the output, the new keys and values, and the weights.
        For mixed attention, the keys and values of `frames` [N, 2, H, T, d] come before the labels' own.
        """
        projected = self.qkv(self.norm(values)).unflatten(-1, (3, self.heads, -1))
        queries, new, bias = projected[:, :, 0].transpose(1, 2), projected[:, :, 1:], None
        keys, contents = (new if past is None else torch.cat([past, new], dim=1)).permute(2, 0, 3, 1, 4)
        if frames is not None:
            keys, contents = (
                torch.cat([frames[:, 0], keys], dim=2),
                torch.cat([frames[:, 1], contents], dim=2),
            )
        if self.relative is not None:
            columns = range(keys.shape[2])
            queries, bias = self.relative(queries, columns[-values.shape[1] :], columns, Context())
        weights = attention_weights(queries, keys, mask, bias)
        mixed = (weights @ contents).transpose(1, 2).flatten(2)
        return values + self.dropout(self.project(mixed)), new, weights
