"""Many small runs at once. A small model gains little from a second core, and leaves a GPU mostly idle."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import torch

from asrlab.devices import choose_device
from asrlab.presets.run import Source, train
from asrlab.presets.values import Preset

_SHARING_A_GPU = 4


@dataclass(frozen=True)
class Run:
    """The arguments of one call of `train`."""

    preset: str | Preset
    corpus: Source | Sequence[Source]
    out: str | os.PathLike[str]
    steps: int | None = None
    seed: int = 0


def train_together(
    runs: Sequence[Run], workers: int | None = None, device: str | torch.device | None = None
) -> Iterator[Run]:
    """Train each run in a process with one thread, and yield it when its folder holds the finished model.

    By default there is a process for each core, or up to four on a GPU. A run that fails stops no other:
    the errors are raised as a group at the end. As in `train`, the same call resumes.
    """
    device, failures = choose_device(device), []
    if len({Path(run.out).expanduser().resolve() for run in runs}) < len(runs):
        raise ValueError("each run needs a folder of its own")
    cores = torch.get_num_threads()
    workers = workers or (cores if device.type == "cpu" else min(cores, _SHARING_A_GPU))
    # Spawned, since a forked child hangs or dies once its parent has used threads or CUDA.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))
    waiting, started = list(runs), dict[Future[None], Run]()
    with pool:
        while waiting or started:
            # A queued job cannot be cancelled, so an interrupt would start the next run rather than stop.
            while waiting and len(started) < workers:
                run = waiting.pop(0)
                started[pool.submit(_train, run, str(device))] = run
            future = next(as_completed(started))
            run = started.pop(future)
            if isinstance(error := future.exception(), Exception):
                error.add_note(f"in the run for {run.out}")
                failures.append(error)
            else:
                future.result()
                yield run
    if failures:
        raise ExceptionGroup(f"{len(failures)} of {len(runs)} runs failed", failures)


def _train(run: Run, device: str) -> None:
    train(run.preset, run.corpus, run.out, steps=run.steps, seed=run.seed, device=device, callbacks=[])
