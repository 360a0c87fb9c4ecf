"""Gaussian mixtures with diagonal covariances, one for each HMM state, and their EM update."""

import math
from typing import Self

import torch
from torch import Tensor, nn

_UNUSED = -1e4  # the log-weight of a Gaussian that a state has too few frames for
_LEAST_FRAMES = 5.0  # for each Gaussian
_FRAMES_AT_ONCE = 256


class Counts:
    """What the E step gathers for each Gaussian: its share of the frames, and their sums and squares."""

    def __init__(self, states: int, gaussians: int, width: int) -> None:
        self.sums = torch.zeros(states, gaussians, 1 + 2 * width, dtype=torch.float64)

    @property
    def frames(self) -> Tensor:
        return self.sums[..., 0]


def moments(frames: Tensor) -> Tensor:
    """[..., D] to [..., 1 + 2D]: 1, x and x². A Gaussian's log-density is linear in these."""
    return torch.cat([torch.ones_like(frames[..., :1]), frames, frames.square()], -1)


class Mixtures(nn.Module):
    """At first every state is the same standard Gaussian: a flat start."""

    log_weights: Tensor  # [S, M]
    means: Tensor  # [S, M, D]
    variances: Tensor

    def __init__(self, states: int, gaussians: int, width: int) -> None:
        super().__init__()
        self.register_buffer("log_weights", torch.full((states, gaussians), -math.log(gaussians)))
        self.register_buffer("means", torch.zeros(states, gaussians, width))
        self.register_buffer("variances", torch.ones(states, gaussians, width))

    def forward(self, frames: Tensor) -> Tensor:
        """Frames [..., D] to each state's log-likelihood [..., S]."""
        weights, pieces = self.linear_form(), frames.flatten(0, -2).split(_FRAMES_AT_ONCE)
        scores = torch.cat([by_gaussian(weights, piece).logsumexp(1) for piece in pieces])
        return scores.view(*frames.shape[:-1], len(self.means))

    def linear_form(self) -> Tensor:
        """[S, M, 1 + 2D]: what `moments` are multiplied by, to give log(weight · density)."""
        spread = (2 * math.pi * self.variances).log() + self.means.square() / self.variances
        constant = self.log_weights[..., None] - spread.sum(-1, keepdim=True) / 2
        return torch.cat([constant, self.means / self.variances, -0.5 / self.variances], -1)

    def update(self, counts: Counts, floor: Tensor) -> Self:
        """The M step. No variance falls below `floor` [D], and a Gaussian with few frames stays put."""
        frames = counts.frames[..., None]
        means, squares = (counts.sums[..., 1:] / frames.clamp(min=1e-10)).chunk(2, -1)
        enough, totals = frames >= _LEAST_FRAMES, counts.frames.sum(1, keepdim=True)
        self.means = means.float().where(enough, self.means)
        self.variances = (squares - means.square()).float().maximum(floor).where(enough, self.variances)
        self.log_weights = (
            (counts.frames / totals).log().clamp(min=_UNUSED).float().where(totals > 0, self.log_weights)
        )
        return self

    def split(self, frames: Tensor, random: torch.Generator, least: float = 50) -> Self:
        """Twice as many Gaussians: each with `least` of the `frames` [S, M] becomes two, a little apart."""
        splits = frames >= least
        shift = (
            0.2 * self.variances.sqrt() * torch.randn(self.means.shape, generator=random) * splits[..., None]
        )
        halves = self.log_weights - math.log(2) * splits
        self.log_weights = torch.cat([halves, halves.where(splits, _UNUSED)], 1)
        self.means = torch.cat([self.means + shift, self.means - shift], 1)
        self.variances = self.variances.repeat(1, 2, 1)
        return self


def by_gaussian(weights: Tensor, frames: Tensor) -> Tensor:
    """[T, M, S] for part of a `linear_form` [S, M, 1 + 2D] and frames [T, D]."""
    return (moments(frames) @ weights.transpose(0, 1).flatten(0, 1).T).unflatten(1, (-1, len(weights)))
