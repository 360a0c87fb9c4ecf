"""What weak-attention suppression removes, counted as in its paper (Shi 2020)."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from asrlab.blocks.attention_weights import AttentionMaps


class SuppressionShares(NamedTuple):
    """Shares of the visible weights that were suppressed, over all heads; NaN where none was visible."""

    by_layer: Tensor  # [layers]
    by_offset: Tensor  # [layers, 2 · reach + 1], from `reach` frames before the query to `reach` after it
    by_key: list[Tensor]  # [layers, T] for each utterance, over its queries


def suppression_shares(utterances: Iterable[AttentionMaps], reach: int = 100) -> SuppressionShares:
    """From each utterance's maps [layers, heads, T, T], as `model.attention` gives them."""
    totals, offsets, by_key = [], [], []
    for maps in utterances:
        counts = torch.stack([maps.suppressed.sum(1), (maps.before_suppression > 0).sum(1)]).cpu()
        totals.append(counts.sum((2, 3)))
        offsets.append(
            torch.stack([counts.diagonal(n, 2, 3).sum(2) for n in range(-reach, reach + 1)], dim=2)
        )
        by_key.append(_share(counts.sum(2)))
    if not totals:
        raise ValueError("there are no attention maps to count")
    return SuppressionShares(_share(torch.stack(totals).sum(0)), _share(torch.stack(offsets).sum(0)), by_key)


def _share(counts: Tensor) -> Tensor:
    suppressed, visible = counts
    return suppressed / visible
