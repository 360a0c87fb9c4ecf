"""`ablate`: from a study to its tables and its figure."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from io import BytesIO
from pathlib import Path
from typing import Any, overload

from asrlab import studies
from asrlab.corpora import Source
from asrlab.models import DEFAULT_MODEL, Recogniser, load
from asrlab.studies import Results, Study
from asrlab.studies.output import Output


@overload
def ablate(study: str | Study, *arguments: Any, **options: Any) -> Results: ...
@overload
def ablate(study: Sequence[str | Study], *arguments: Any, **options: Any) -> list[Results]: ...
def ablate(
    study: str | Study | Sequence[str | Study],
    corpus: Source,
    out: str | os.PathLike[str],
    *,
    seeds: int = 3,
    steps: int | None = None,
    executor: Executor | int | None = None,
    device: str | None = None,
    model: Recogniser | str | None = None,
    **extras: Any,
) -> Results | list[Results]:
    """Train and score each variant under each seed, and write the tables and figures in `out`.

    The same call resumes, and studies that share a folder share their runs. A run that fails is recorded,
    and tried again by the next call. `executor` is any `concurrent.futures.Executor` whose workers see
    `out` and the corpus, or a number of processes; by default there is one for each core.
    `extras` are `unlabelled` speech, more `text`, and a corpus to `transfer_from`, for studies that use them.
    The study "meeting" trains nothing: it runs `model` in as many rooms as there are seeds.
    """
    single = isinstance(study, str | Study)
    asked: Any = [study] if single else study
    if studies.MEETING in asked:
        if len(asked) > 1 or steps is not None or executor is not None or any(extras.values()):
            raise ValueError(
                "the study meeting runs alone, and takes only a corpus, seeds, a model and a device"
            )
        listener = model if isinstance(model, Recogniser) else load(model or DEFAULT_MODEL, device)
        found = [studies.run_meetings(corpus, out, seeds, listener)]
    elif model is not None:
        raise ValueError("only the study meeting takes a model; the others train their own")
    else:
        chosen = [studies.study(one) if isinstance(one, str) else one for one in asked]
        chosen = chosen if steps is None else [one.with_steps(steps) for one in chosen]
        found = studies.run_studies(chosen, corpus, out, seeds, executor, device, **extras)
    for results in found:
        Output(Path(out).expanduser(), [results.name]).write(figure_files(results))
    return found[0] if single else found


def figure_files(results: Results) -> dict[str, bytes]:
    from asrlab.views import plot_study  # slow to import, and mistakes in the call should show at once

    figure, png, pdf = plot_study(results), BytesIO(), BytesIO()
    figure.savefig(png, format="png", dpi=120)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"{results.name}.png": png.getvalue(), f"{results.name}.pdf": pdf.getvalue()}
