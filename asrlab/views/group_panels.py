"""A study's errors in each language, or for each number of speakers."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from asrlab.studies import CONTROL, Results
from asrlab.views.figure import LINES
from asrlab.views.study_marks import axis_around, points
from asrlab.views.widgets.scene import INK, Axis, Mark, Panel

_COLOURS = (*LINES, INK)  # one for each variant that is shown


def group_panels(results: Results) -> Iterator[Panel]:
    """Means over seeds, for the study's first few variants."""
    for kind, column, label in [
        ("languages", results.metric, f"test {results.metric.upper()} (%)"),
        ("speakers", "wer", "test WER (%)"),
        ("speakers", "counted", "counted right (%)"),
    ]:
        means = results.by_group(kind, column).drop(index=CONTROL, errors="ignore")[: len(_COLOURS)]
        if means.shape[1] > 1:
            yield _panel(means, kind, label)


def _panel(means: pd.DataFrame, kind: str, label: str) -> Panel:
    marks: list[Mark] = []
    for (name, rates), colour in zip(means.iterrows(), _COLOURS, strict=False):
        line = list(enumerate(rates))
        marks += points(line, "line", colour, size=1) + points(
            line, "dots", colour, textwrap.shorten(str(name), 28)
        )
    across = "language, from the most speech to the least" if kind == "languages" else "speakers"
    x = Axis(across, -0.3, means.shape[1] - 0.7, list(enumerate(means.columns)))
    return Panel(f"By {kind}", x, axis_around(label, means.to_numpy().flat), marks, 12, 230)
