"""Running studies: which jobs there are, handing them to an executor, and gathering what they found."""

import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from asrlab.corpora import Source, load_corpus
from asrlab.devices import choose_device
from asrlab.presets.language import sentences_in
from asrlab.studies.data import Data
from asrlab.studies.extras import Extras, for_study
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
    **extras: Any,
) -> list[Results]:
    """Train and score every variant under the seeds 0 to `seeds` − 1, a seed at a time.

    Runs that `out` already holds are not repeated. The tables there are rewritten as runs end.
    `executor` is any whose workers see `out` and the corpus, or how many `Workers` to start.
    `extras` are those of `Extras`. A variant that lacks one is left out, with a warning.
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
    given = Extras(**extras)
    given = given._replace(text=sentences_in(given.text))  # lines may be readable only once
    given.check_use(studies)
    corpus = load_corpus(corpus)
    output = Output(Path(out).expanduser().absolute(), [study.name for study in studies])
    prepared, plans = dict[tuple[float, bool, bool, str], Data](), []
    for study in studies:
        if (kind := (study.seconds, study.timed, study.scarce, study.mixing)) not in prepared:
            prepared[kind] = for_study(study, corpus, given, output.folder / "joined")
        runs = product(_possible(study, prepared[kind]), range(seeds))
        plans.append(
            [
                (one, Job(one.preset, prepared[kind], seed, output.folder, device, one.lineage))
                for one, seed in runs
            ]
        )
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


def _possible(study: Study, data: Data) -> list[Variant]:
    lacking = {variant.name: data.lacks(variant) for variant in study.rows}
    for need in filter(None, dict.fromkeys(lacking.values())):
        names = [name for name, own in lacking.items() if own == need]
        if needed := [one.baseline for one in study.rows if one.baseline in names and not lacking[one.name]]:
            raise ValueError(f"{study.name}: the baseline {needed[0]!r} needs {need}")
        if len(names) == len(lacking):
            raise ValueError(f"{study.name}: every variant needs {need}")
        warnings.warn(f"{study.name}: left out for want of {need}: {'; '.join(names)}", stacklevel=4)
    return [variant for variant in study.rows if not lacking[variant.name]]


def _record(variant: Variant, job: Job, result: dict[str, Any]) -> dict[str, Any]:
    row = {
        "variant": variant.name,
        "corpus": job.data.corpus.name,
        "seed": job.seed,
        "config": config_hash(variant.preset, variant.lineage),
        "steps": variant.preset.recipe.steps,
        "earlier_steps": sum(run.preset.recipe.steps for run in variant.runs[:-1]),
        "transfer_from": job.data.other.corpus.name if job.transfers and job.data.other else "",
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
