"""One model trained by several processes, as torchrun starts them. Each takes some rows of every batch."""

import atexit
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


def under_torchrun() -> bool:
    return dist.is_available() and dist.is_torchelastic_launched()


def join_processes(device: torch.device) -> torch.device:
    """Under torchrun, meet the other processes. Returns this one's own device."""
    if not under_torchrun():
        return device
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    return device


def process_count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    """Process 0 is the one that writes files and reports."""
    return dist.get_rank() if process_count() > 1 else 0


def wait_for_all() -> None:
    if process_count() > 1:
        dist.barrier()


def total(values: Tensor) -> Tensor:
    """The sum over all processes."""
    if process_count() > 1:
        values = values.clone()
        dist.all_reduce(values)
    return values


def own_rows(batch: Any) -> tuple[Any, bool]:
    """This process's share of a dataclass of tensors [B, ...], and whether it counts.

    Every process must join in the backward pass, so one that is left with no row borrows the first.
    """
    if process_count() == 1:
        return batch, True
    tensors = {name: value for name, value in vars(batch).items() if isinstance(value, Tensor)}
    counts = rank() < len(next(iter(tensors.values())))
    rows = slice(rank(), None, process_count()) if counts else slice(1)
    return replace(batch, **{name: value[rows] for name, value in tensors.items()}), counts


def synchronised(model: nn.Module, objective: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`objective`, whose backward pass then averages the model's gradients over the processes."""
    if process_count() == 1 or isinstance(objective, Forward):  # FSDP has done so already
        return objective
    return DistributedDataParallel(Forward(model, objective), find_unused_parameters=True)


class Forward(nn.Module):
    """DDP and FSDP prepare for a backward pass in `forward`, but an objective calls a model's parts."""

    def __init__(self, model: nn.Module, objective: Callable[[Any], Any]) -> None:
        super().__init__()
        self.model, self.objective = model, objective

    def forward(self, batch: Any) -> Any:
        return self.objective(batch)
