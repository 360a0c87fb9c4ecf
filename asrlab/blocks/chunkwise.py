"""Monotonic chunkwise attention, MoChA (Chiu 2017): where a scan stops, and what it reads there."""

import torch
import torch.nn.functional as F
from torch import Tensor

_NEVER = -1e4  # finite, so that gradients are too


def expected_stops(energies: Tensor, mask: Tensor) -> Tensor:
    """[..., U, T]: the chance that label u's scan stops at frame t, having begun where the last one stopped.

    A visible frame stops a scan with probability sigmoid(energy). The paper's closed form divides by a
    running product of chances, which underflows; with logarithms, that is a subtraction.
    """
    energies = energies.to(torch.promote_types(energies.dtype, torch.float32))
    passed = F.pad((F.logsigmoid(-energies) * mask).cumsum(-1), (1, -1))
    stopping = passed + F.logsigmoid(energies).masked_fill(~mask, _NEVER)
    stops = [F.pad(torch.full_like(energies[..., 0, 1:], _NEVER), (1, 0))]
    for before, here in zip(passed.unbind(-2), stopping.unbind(-2), strict=True):
        stops.append(here + (stops[-1] - before).logcumsumexp(-1))
    return torch.stack(stops[1:], dim=-2).exp()


def chunkwise_weights(stops: Tensor, energies: Tensor, chunk: int) -> Tensor:
    """[..., T]: each stop's chance, shared by a softmax of `energies` over the `chunk` frames up to it."""
    frames = energies.shape[-1]
    earlier = torch.stack([F.pad(energies, (back, 0), value=_NEVER)[..., :frames] for back in range(chunk)])
    shares = stops * earlier.softmax(0)
    return torch.stack([F.pad(share, (0, back))[..., back:] for back, share in enumerate(shares)]).sum(0)
