"""A model too large for one device: each process keeps a share of every weight, by FSDP.

A unit's weights are gathered only while it runs. Gradients and the optimiser's state are never whole.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from asrlab.stages import Frames
from asrlab.training.processes import Forward, process_count


def shard(model: nn.Module, objective: Callable[[Any], Any], units: Iterable[nn.Module]) -> nn.Module:
    """Shard `model` in place, and return the objective to give `fit`. Make the optimisers afterwards.

    `units` are parts of it that are called as modules, such as an encoder's layers. The rest is one more.
    """
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    if process_count() == 1:
        raise ValueError("sharding needs several processes; start them with torchrun")
    _show_frames_to_fsdp()
    mesh, whole = (
        init_device_mesh(next(model.parameters()).device.type, (process_count(),)),
        Forward(model, objective),
    )
    for unit in (*units, whole):
        fully_shard(unit, mesh=mesh)
    return whole


def gathered(values: Tensor) -> Tensor:
    """All of a tensor that may be sharded. Every process must ask."""
    return values.full_tensor() if hasattr(values, "full_tensor") else values


def sharded_like(weight: Any, values: Tensor) -> Tensor:
    """This process's share of whole `values`, if they have the shape of a `weight` that is sharded."""
    if not hasattr(weight, "full_tensor") or values.shape != weight.shape:
        return values
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(values, weight.device_mesh, weight.placements, src_data_rank=None)


@cache
def _show_frames_to_fsdp() -> None:
    """It hooks the tensors that enter and leave a unit, so it must be able to find them."""
    torch.export.register_dataclass(Frames)
