"""Weak-attention suppression (Shi 2020): a query ignores the keys that it barely attends to."""

import torch
from torch import Tensor


def threshold(weights: Tensor, mask: Tensor, gamma: float) -> Tensor:
    """[..., Q, 1]: γ standard deviations below the mean of each row of weights [..., Q, K].

    A row's K visible weights have mean 1/K, so their squared deviations add up to Σp² − 1/K.
    """
    count = mask.sum(-1, keepdim=True).to(weights.dtype).clamp(min=1)
    spread = (weights.square().sum(-1, keepdim=True) - 1 / count).clamp(min=0)
    return 1 / count - gamma * (spread / (count - 1).clamp(min=1)).sqrt()


@torch.no_grad()
def is_weak(weights: Tensor, mask: Tensor, gamma: float) -> Tensor:
    """True where a weight is below its row's threshold."""
    weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
    # Rounding can put all of a uniform row below its mean, so the largest weight always stays.
    return weights < threshold(weights, mask, gamma).minimum(weights.amax(-1, keepdim=True))
