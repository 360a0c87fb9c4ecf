"""Many small runs at once. A small model gains little from a second core, and leaves a GPU mostly idle."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path

import torch

from asrlab.corpora import Source
from asrlab.devices import choose_device
from asrlab.presets.run import train
from asrlab.presets.values import Preset
from asrlab.workers import Workers


@dataclass(frozen=True)
class Run:
    """The arguments of one call of `train`."""

    preset: str | Preset
    corpus: "Source | Sequence[Source]"
    out: str | os.PathLike[str]
    steps: int | None = None
    seed: int = 0


def train_together(
    runs: Sequence[Run], workers: int | None = None, device: str | torch.device | None = None
) -> Iterator[Run]:
    """Train each run in one of `Workers`, and yield it when its folder holds the finished model.

    A run that fails stops no other: the errors are raised as a group at the end. As in `train`, the same
    call resumes.
    """
    device, failures = choose_device(device), []
    if len({Path(run.out).expanduser().resolve() for run in runs}) < len(runs):
        raise ValueError("each run needs a folder of its own")
    with Workers(workers, device) as pool:
        started = {pool.submit(_train, run, str(device)): run for run in runs}
        for future in as_completed(started):
            if isinstance(error := future.exception(), Exception):
                error.add_note(f"in the run for {started[future].out}")
                failures.append(error)
            else:
                yield started[future]
    if failures:
        raise ExceptionGroup(f"{len(failures)} of {len(runs)} runs failed", failures)


def _train(run: Run, device: str) -> None:
    train(run.preset, run.corpus, run.out, steps=run.steps, seed=run.seed, device=device, callbacks=[])
