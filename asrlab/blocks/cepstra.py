"""The front end of Gaussian mixtures, whose diagonal covariances need features that are uncorrelated."""

import math

import torch
from torch import Tensor

from asrlab.masks import Context, Span
from asrlab.stages import Cache, Windowed

CEPSTRA = 13
_REACH = 4  # frames on each side


class Cepstra(Windowed):
    """MFCCs, the first terms of each log-mel frame's cosine transform, with their slopes and curvatures."""

    width = 3 * CEPSTRA

    def needs(self, output: int, context: Context) -> Span:
        return Span(output - _REACH, output + _REACH)

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        bands = values.shape[-1]
        angles = torch.outer(torch.arange(bands) + 0.5, torch.arange(CEPSTRA) * math.pi / bands)
        return (values @ (angles.cos() * math.sqrt(2 / bands)).to(values),)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        cepstra = cache.take_real(self.inputs(outputs, context))
        slopes = _slopes(cepstra)
        return torch.cat([cepstra[:, 4:-4], slopes[:, 2:-2], _slopes(slopes)], dim=2)


def _slopes(values: Tensor) -> Tensor:
    """[B, N + 4, D] to [B, N, D]: of the straight line that best fits five frames."""
    return (values[:, 3:-1] - values[:, 1:-3] + 2 * (values[:, 4:] - values[:, :-4])) / 10
