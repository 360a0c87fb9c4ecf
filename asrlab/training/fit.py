"""The one training loop. It sums named loss terms and knows nothing of speech."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from asrlab.devices import has_fast_bfloat16
from asrlab.training.cuda_graphs import Graphed
from asrlab.training.processes import own_rows, process_count, rank, synchronised, total
from asrlab.training.sharding import gathered
from asrlab.training.state import Progress, restore_state, save_state

Callback = Callable[[Progress], None]
_REPORT_EVERY = 20  # steps; only a report waits for the device


@dataclass(frozen=True)
class Plan:
    """How long to train, and where to keep the state that a rerun resumes from."""

    steps: int
    seed: int = 0
    warm_up: float = 0.1  # as a share of the steps
    state_file: Path | None = None
    save_seconds: float = 30.0
    graphs: bool = True  # False if a step has work on the host, which a CUDA graph would not replay

    def rate(self, step: int) -> float:
        """The share of the peak learning rate: a straight line up, then one down to zero."""
        peak = max(1, round(self.warm_up * self.steps))
        return min((step + 1) / peak, (self.steps - step) / max(1, self.steps - peak))


def fit(
    model: nn.Module,
    batches: Callable[[int], Iterator[Any]],
    objective: Callable[[Any], Mapping[str, Tensor]],
    optimisers: Sequence[Optimizer],
    plan: Plan,
    callbacks: Sequence[Callback] = (),
) -> Progress:
    """Train `model` in place, and leave it in evaluation mode.

    In a process group, each process takes its share of every batch, and the first saves and reports. To share
    out the model too, pass the objective that `shard` returns.

    Args:
        batches: given a step, yields the batches from that step on, as dataclasses on the model's device.
        objective: a batch's named loss terms, each [B]. An example whose term is +inf is impossible:
            it is left out and counted.
        optimisers: their learning rates are the peaks. If all are tensors, a GPU replays CUDA graphs.
        callbacks: called at the start, every 20 steps and at the end.
    """
    device = next(model.parameters()).device
    groups = [(group, float(group["lr"])) for optimiser in optimisers for group in optimiser.param_groups]
    progress = restore_state(plan.state_file, model, optimisers, plan.steps)
    if int(total(torch.tensor(progress.step, device=device))) != progress.step * process_count():
        raise ValueError(f"{plan.state_file}: the processes must all see the same folder")
    step, callbacks = Step(model, objective, optimisers), callbacks if rank() == 0 else ()
    can_record = device.type == "cuda" and all(isinstance(group["lr"], Tensor) for group, _ in groups)
    run = Graphed(step) if can_record and plan.graphs and process_count() == 1 else step
    began, saved = time.monotonic() - progress.seconds, time.monotonic()

    for callback in callbacks:
        callback(progress)
    model.train()
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        for index, batch in zip(range(progress.step, plan.steps), batches(progress.step), strict=False):
            # Seeded afresh at every step, a resumed run draws what an unbroken one would.
            _seed(device, int(np.random.SeedSequence([plan.seed, index]).generate_state(rank() + 1)[-1]))
            for group, peak in groups:
                _set_rate(group, peak * plan.rate(index))
            run(batch)

            finished = index + 1 == plan.steps
            if finished or (index + 1) % _REPORT_EVERY == 0:
                progress = step.report(progress, index + 1, time.monotonic() - began)
                due = finished or time.monotonic() - saved >= plan.save_seconds
                if plan.state_file and total(
                    torch.tensor(int(due), device=device)
                ):  # so that all processes agree
                    save_state(plan.state_file, model, optimisers, progress)
                    saved = time.monotonic()
                for callback in callbacks:
                    callback(progress)
    for group, peak in groups:
        _set_rate(group, peak)
    model.eval()
    return progress


def _seed(device: torch.device, seed: int) -> None:
    # `manual_seed` also queues a call, with its traceback, for every kind of device that is not in use.
    (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)


def _set_rate(group: dict[str, Any], rate: float) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate


class Step:
    """One update. Its statistics stay on the device until `report`."""

    def __init__(
        self,
        model: nn.Module,
        objective: Callable[[Any], Mapping[str, Tensor]],
        optimisers: Sequence[Optimizer],
    ) -> None:
        self.weights, self.optimisers = list(model.parameters()), optimisers
        self.objective = synchronised(model, objective)
        self.device = self.weights[0].device
        self.sums: dict[str, Tensor] = {}
        self.skipped = torch.zeros((), dtype=torch.int64, device=self.device)
        self.gradient_norm = torch.zeros((), device=self.device)

    def __call__(self, batch: Any) -> None:
        batch, counts = own_rows(batch)
        with torch.autocast(
            self.device.type, torch.bfloat16, has_fast_bfloat16(self.device), cache_enabled=False
        ):
            terms = self.objective(batch)
        impossible = torch.stack(list(terms.values())).isposinf().any(0)
        used = ~impossible & counts
        count = total(used.sum()).clamp(min=1)
        means = {name: term.where(used, 0).sum() / count for name, term in terms.items()}
        # These are one process's parts of the means, and DDP averages what it should add.
        (torch.stack(list(means.values())).sum() * process_count()).backward()
        norm = nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=self.device.type != "mps")
        self.gradient_norm += gathered(norm)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        self.skipped += (impossible & counts).sum()
        for name, mean in means.items():
            self.sums.setdefault(name, torch.zeros_like(mean)).add_(mean.detach())

    def report(self, before: Progress, step: int, seconds: float) -> Progress:
        losses = {name: total(own).item() / (step - before.step) for name, own in self.sums.items()}
        if not math.isfinite(sum(losses.values()) + self.gradient_norm):
            raise FloatingPointError(
                f"training diverged between steps {before.step} and {step}; lower the rate"
            )
        history = (*before.history, {"step": step, **losses})
        after = Progress(step, before.steps, seconds, before.skipped + int(total(self.skipped)), history)
        for running in (*self.sums.values(), self.skipped, self.gradient_norm):
            running.zero_()
        return after
