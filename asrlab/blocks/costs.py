"""What each part of a block costs."""

from typing import NamedTuple

import torch

from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.layers import block


class Cost(NamedTuple):
    part: str
    parameters: int
    products: int  # multiplications for each frame, in matrix products and convolutions


def block_costs(config: EncoderConfig, keys: int) -> list[Cost]:
    """For one layer, whose frames each attend to `keys` others."""
    with torch.device("meta"):
        stages = list(block(config))
    costs = []
    for part, stage in zip(config.block, stages, strict=True):
        matrices = [
            weight for name, weight in stage.named_parameters() if weight.ndim > 1 and "relative" not in name
        ]
        products = sum(weight.numel() for weight in matrices)
        if part == "lightconv":  # each head's kernel runs on all of its channels
            products += (config.width - config.heads) * config.kernel
        for attention in (inner for inner in stage.modules() if isinstance(inner, SelfAttention)):
            # Scores, the weighted sum and, for relative positions, a second score. Their table is shared.
            products += (2 + (attention.relative is not None)) * keys * attention.width
        costs.append(Cost(part, sum(weight.numel() for weight in stage.parameters()), products))
    return costs
