"""Running studies: which jobs there are, handing them to an executor, and gathering what they found."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from asrlab.corpora import Source, load_corpus
from asrlab.devices import choose_device
from asrlab.studies.data import prepare
from asrlab.studies.job import Job, config_hash
from asrlab.studies.output import Output
from asrlab.studies.results import Results
from asrlab.studies.values import Study, Variant
from asrlab.training.processes import under_torchrun
from asrlab.workers import Workers

MOST_SEEDS = 1000


def run_studies(
    studies: Sequence[Study],
    corpus: Source,
    out: str | os.PathLike[str],
    seeds: int = 3,
    executor: Executor | int | None = None,
    device: str | None = None,
) -> list[Results]:
    """Train and score every variant under the seeds 0 to `seeds` − 1, a seed at a time.

    Runs that `out` already holds are not repeated. The tables there are rewritten as runs end.
    `executor` is any whose workers see `out` and the corpus, or how many `Workers` to start.
    """
    if not 1 <= seeds <= MOST_SEEDS:
        raise ValueError(f"there must be from 1 to {MOST_SEEDS:,} seeds, not {seeds}")
    if len({study.name.lower() for study in studies}) < max(len(studies), 1):
        raise ValueError("name one study or more, each of them once")
    if under_torchrun():
        raise ValueError("torchrun is for one model; a study starts its own processes")
    pool = (
        nullcontext(executor) if isinstance(executor, Executor) else Workers(executor, choose_device(device))
    )
    corpus = load_corpus(corpus)
    output = Output(Path(out).expanduser().absolute(), [study.name for study in studies])
    kinds = {(study.seconds, study.timed) for study in studies}
    data = {kind: prepare(corpus, kind[0], output.folder / "joined", kind[1]) for kind in kinds}
    plans = [
        [
            (variant, Job(variant.preset, data[study.seconds, study.timed], seed, output.folder, device))
            for variant in study.rows
            for seed in range(seeds)
        ]
        for study in studies
    ]
    jobs = {job.result_file: job for plan in plans for _, job in plan}
    found = {file: result for file, job in jobs.items() if (result := job.result())}

    next_table = 0.0

    def gather() -> list[Results]:
        gathered = [
            Results.of(
                study,
                [_record(*run, found[run[1].result_file]) for run in plan if run[1].result_file in found],
            )
            for study, plan in zip(studies, plans, strict=True)
        ]
        output.write_tables(gathered)
        return gathered

    def ended(job: Job, error: BaseException | None) -> None:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        found[job.result_file] = job.result() or {"row": {"status": "failed", "error": cause}, "details": {}}
        nonlocal next_table
        if (began := time.monotonic()) > next_table:  # long tables must not take over the run
            gather()
            next_table = began + 20 * (time.monotonic() - began)

    gather()  # so that an earlier config's table is not left standing meanwhile
    with pool as ready:
        if waiting := [job for file, job in jobs.items() if file not in found]:
            _execute(sorted(waiting, key=lambda job: job.seed), ready, ended)
    return gather()


def _record(variant: Variant, job: Job, result: dict[str, Any]) -> dict[str, Any]:
    row = {
        "variant": variant.name,
        "corpus": job.data.corpus.name,
        "seed": job.seed,
        "config": config_hash(variant.preset),
        "steps": variant.preset.recipe.steps,
        "baseline": variant.baseline,
        "series": variant.series,
        "paper": variant.paper,
        "paper_look_ahead_ms": variant.paper_look_ahead,
        "source": variant.source if variant.paper is not None else "",
        "data": job.data.key,
        "run": job.folder.name,
    }
    return result | {"row": row | result["row"]}


def _execute(jobs: list[Job], executor: Executor, ended: Callable[[Job, BaseException | None], None]) -> None:
    """A job whose folder is busy goes to the back, so several callers share one study out between them."""
    trainings = list({job.folder: job for job in jobs}.values())
    steps = {job.folder: job.steps_done() for job in trainings}
    queue, running, done = deque((job, False) for job in jobs), dict[Future[bool], Job](), 0
    bar = tqdm(
        total=sum(job.preset.recipe.steps for job in trainings),
        initial=sum(steps.values()),
        smoothing=0,
        mininterval=1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 60,
        maxinterval=60,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left",
    )
    try:
        while queue or running:
            while queue:
                job, patient = queue.popleft()
                try:
                    running[executor.submit(job, patient)] = job
                except RuntimeError as error:  # the executor is broken or shut down
                    ended(job, error)
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                if future.exception() is None and not future.result():
                    queue.append((job, True))
                else:
                    ended(job, future.exception())
                    steps[job.folder], done = job.preset.recipe.steps, done + 1
            for job in running.values():
                steps[job.folder] = max(steps[job.folder], job.steps_done())
            bar.set_description_str(f"{done} of {len(jobs)} runs", refresh=False)
            bar.update(sum(steps.values()) - bar.n)
    finally:
        bar.close()
        for future in running:
            future.cancel()
