"""Hiding whole words (Wang 2019), and pulling speakers together (after Ding 2020)."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.training.batches import Batch
from asrlab.training.terms import Encoded


@dataclass(frozen=True)
class SemanticMask:
    """A transform that overwrites this `share` of the words with the utterance's mean. The text stays."""

    share: float = 0.15

    def __call__(self, batch: Batch) -> Batch:
        assert batch.words is not None
        starts, ends = batch.words.unbind(2)
        # One draw for each word, at its first label.
        first = (starts >= 0) & (starts != F.pad(starts, (1, -1), value=-1))
        chosen = first & (torch.rand_like(starts) < self.share)
        frames = torch.arange(batch.features.shape[1], device=starts.device)
        hidden = (chosen[..., None] & (starts[..., None] <= frames) & (frames <= ends[..., None])).any(1)
        return overwrite(batch, hidden)


def overwrite(batch: Batch, hidden: Tensor) -> Batch:
    """With the utterance's mean in the frames that are `hidden` [B, N]."""
    real = torch.arange(hidden.shape[1], device=hidden.device) < batch.lengths[:, None]
    mean = real.to(batch.features)[:, None] @ batch.features / batch.lengths.clamp(min=1)[:, None, None]
    return replace(batch, features=torch.where(hidden[..., None], mean, batch.features))


def speaker_means(encoded: Encoded) -> tuple[Tensor, Tensor]:
    """Each row's speaker's mean frame in the batch [B, width], and the row's share [B] of that speaker.

    Frames are normalised, or shrinking them would lower either loss. An unknown speaker's share is 0.
    """
    speakers, values = encoded.batch.speakers, encoded.frames.values
    assert speakers is not None
    sums = F.layer_norm(values, values.shape[2:]).where(encoded.real[..., None], 0).sum(1)
    same = ((speakers[:, None] == speakers) & (speakers >= 0)).to(sums)
    frames = (same * encoded.frames.lengths).sum(1, keepdim=True)
    return (same[..., None] * sums).sum(1) / frames.clamp(min=1), (speakers >= 0) / same.sum(1).clamp(min=1)


class CentreLoss(nn.Module):
    """A term: each speaker's squared distance from one learned centre, shared among that speaker's rows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre = nn.Parameter(torch.zeros(width))

    def forward(self, encoded: Encoded) -> Tensor:
        means, shares = speaker_means(encoded)
        return shares * (means - self.centre).square().sum(1)


def speaker_variance_term(encoded: Encoded) -> Tensor:
    """The variance of the speakers' means, summed over channels, in every row."""
    means, shares = speaker_means(encoded)
    weights = (shares / shares.sum().clamp(min=1))[:, None]
    return (weights * (means - (weights * means).sum(0)).square()).sum().expand(len(means))
