"""Telling attention where frames are: sinusoids of a position, or of a distance."""

import math

import torch
from torch import Tensor, nn

from asrlab.blocks.linear import Linear
from asrlab.masks import Context
from asrlab.stages import Cache, Windowed


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """[..., N] to [..., N, width]: sine and cosine pairs with wavelengths from 2π to 10,000 · 2π frames."""
    rates = (torch.arange(0, width, 2, device=positions.device) * (-math.log(10_000) / width)).exp()
    angles = positions[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class AbsolutePositions(Windowed):
    """Adds each frame's sinusoids to it (Vaswani 2017)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        positions = cache.arange(outputs) - (0 if cache.begins is None else cache.begins[:, None])
        return cache.take(outputs) + sinusoids(positions, self.width)


class RelativePositions(nn.Module):
    """Transformer-XL's scores (Dai 2019): (q_i + u) · k_j + (q_i + v) · W s(i − j)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.project = Linear(width, width, bias=False)
        self.u = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.v = nn.Parameter(torch.zeros(heads, 1, width // heads))

    def forward(
        self, queries: Tensor, rows: range, columns: range, context: Context
    ) -> tuple[Tensor, Tensor]:
        """For queries [B, H, Q, d] at `rows` and keys at `columns`: q + u, and the second term over √d."""
        here, there = context.frames(rows), context.frames(columns)
        queries, by_distance = self.by_distance(queries, here, there)
        if not context.blockwise:
            return queries, skew(by_distance)
        # Copies are out of time order, so each distance is looked up.
        i, j = (
            context.slots(torch.arange(r.start, r.stop, device=queries.device)).frame for r in (rows, columns)
        )
        places = here[-1] - there[0] - (i[:, None] - j)
        return queries, by_distance.gather(-1, places.expand(*queries.shape[:2], -1, -1))

    def by_distance(self, queries: Tensor, here: range, there: range) -> tuple[Tensor, Tensor]:
        """The same with a column for each distance from the frames `there` to those `here`, falling."""
        _, heads, _, size = queries.shape
        greatest = here[-1] - there[0]
        distances = torch.arange(greatest, greatest - len(here) - len(there), -1, device=queries.device)
        table = self.project(sinusoids(distances, heads * size).to(self.u.dtype) / math.sqrt(size))
        scores = (queries + self.v.to(queries.dtype)) @ table.view(-1, heads, size).permute(1, 2, 0)
        return queries + self.u.to(queries.dtype), scores


def skew(by_distance: Tensor) -> Tensor:
    """[..., Q, Q + K] to [..., Q, K] with no copy: cell (i, j) is taken from column Q − 1 − i + j.

    Reading the rows back one cell shorter slides each of them one step past the row above.
    """
    rows, columns = by_distance.shape[-2:]
    cells = by_distance.flatten(-2)[..., rows - 1 : rows * columns - 1]
    return cells.unflatten(-1, (rows, columns - 1))[..., : columns - rows]
