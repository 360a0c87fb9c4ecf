"""What a run resumes from: weights, optimiser state and progress, in one safetensors file."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import nn
from torch.optim import Optimizer

from asrlab.files import write_atomically
from asrlab.training.processes import rank
from asrlab.training.sharding import gathered, sharded_like

VERSION = "1"


@dataclass(frozen=True)
class Progress:
    """Where a run stands. Each row of `history` has a "step" and each term's mean since the last row."""

    step: int
    steps: int
    seconds: float = 0.0
    skipped: int = 0  # examples left out because their loss was infinite
    history: tuple[dict[str, float], ...] = ()


def save_state(path: Path, model: nn.Module, optimisers: Sequence[Optimizer], progress: Progress) -> None:
    """Every process calls it, and the first writes."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, optimiser in enumerate(optimisers):
        for weight, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{weight}/{name}": value for name, value in state.items()}
    whole = ((name, gathered(tensors[name])) for name in sorted(tensors))  # in one order everywhere
    tensors = {name: value.cpu().contiguous() for name, value in whole if rank() == 0}
    metadata = {"version": VERSION, "progress": json.dumps(asdict(progress))}
    if rank() == 0:
        write_atomically(path, safetensors.torch.save(tensors, metadata))


def restore_state(
    path: Path | None, model: nn.Module, optimisers: Sequence[Optimizer], steps: int
) -> Progress:
    """Load what `path` holds, if it exists, for a run of `steps` steps."""
    if path is None or not path.exists():
        return Progress(0, steps)
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        tensors = safetensors.torch.load(path.read_bytes())  # not mapped: the file is about to be replaced
    except SafetensorError as error:
        raise ValueError(f"{path}: the training state is damaged ({error})") from None
    if metadata.get("version") != VERSION:
        raise ValueError(f"{path}: format version {metadata.get('version')}, but this asrlab reads {VERSION}")
    progress = Progress(**json.loads(metadata["progress"]))
    if progress.step > steps:
        raise ValueError(f"{path.parent}: this run is already at step {progress.step}, past {steps}")

    weights, states = {}, defaultdict[str, dict[int, dict[str, Any]]](dict)
    own = model.state_dict()
    updated = [[weight for group in each.param_groups for weight in group["params"]] for each in optimisers]
    for key, value in tensors.items():
        match key.split("/"):
            case ["model", name]:
                weights[name] = sharded_like(own.get(name), value)
            case [index, weight, name]:
                states[index].setdefault(int(weight), {})[name] = sharded_like(
                    updated[int(index)][int(weight)], value
                )
    model.load_state_dict(weights)
    for number, optimiser in enumerate(optimisers):
        # The optimiser keeps its own groups, whose learning rates the caller holds.
        groups = optimiser.param_groups
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states[str(number)]})
        optimiser.param_groups = groups
    return replace(progress, steps=steps, history=tuple(progress.history))
