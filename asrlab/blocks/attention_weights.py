"""The one attention function, and its weights as a picture."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from asrlab.blocks.suppression import is_weak


def attention_weights(
    queries: Tensor, keys: Tensor, mask: Tensor, bias: Tensor | None = None, suppression: float | None = None
) -> Tensor:
    """softmax(q · k / √d + bias) over the visible keys: [..., Q, d] and [..., K, d] to [..., Q, K].

    `mask` is True where a query may attend. A row with no visible key stays finite.
    """
    scores = queries / math.sqrt(queries.shape[-1]) @ keys.mT
    if bias is not None:
        scores = scores + bias
    never = torch.finfo(scores.dtype).min / 2
    scores = scores + torch.zeros_like(mask, dtype=scores.dtype).masked_fill(~mask, never)
    if suppression is not None:
        precise = scores.detach().softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32))
        scores = scores.masked_fill(is_weak(precise, mask, suppression), never)
    return scores.softmax(-1, dtype=scores.dtype)


class AttentionMaps(NamedTuple):
    """Weights [..., heads, T, T]; row t is where frame t looks. Without suppression the two are equal.

    Under a window that `remembers`, the rest of a row is on the slots: `memory` [..., heads, T, chunks].
    """

    weights: Tensor
    before_suppression: Tensor
    memory: Tensor | None = None

    @property
    def suppressed(self) -> Tensor:
        return (self.weights == 0) & (self.before_suppression > 0)
