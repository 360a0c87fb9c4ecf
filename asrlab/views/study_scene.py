"""A study's figure as a scene, which the widget paints and the PNG and PDF are drawn from."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import cycle

import numpy as np
import pandas as pd

from asrlab.studies import CONTROL, Results, read_results, report
from asrlab.studies.results import SPEAKER_MEASURES
from asrlab.studies.verdicts import AGREES, DISAGREES
from asrlab.views.figure import BLUE, GREEN, LINES, ORANGE, RED, Picture
from asrlab.views.group_panels import group_panels
from asrlab.views.study_marks import axis_around, points
from asrlab.views.trade_offs import TRADED, trade_offs
from asrlab.views.voice_panels import voice_panels
from asrlab.views.widgets.scene import HIDDEN, INK, Axis, Box, Mark, Panel, Points, Prose
from asrlab.views.widgets.twin import draw

_ROW = 23  # pixels


def plot_study(results: Results | str) -> Picture:
    """Ours beside the paper's, with each claim's verdict. A string is passed to `read_results`."""
    return draw(study_scene(read_results(results) if isinstance(results, str) else results), {})


def study_scene(results: Results) -> list[Panel | Prose]:
    heading = [Prose(report.heading(results), style="heading"), Prose(results.about)]
    notes = [Prose(f"Warning: {warning}.") for warning in report.warnings(results)]
    if not any(results.runs.values()):
        return [*heading, *notes]
    if sources := [source for source in dict.fromkeys(results.table.source) if source]:
        notes.append(Prose(f"Paper: {'; then '.join(sources)}. Compare the shapes, not the heights."))
    extras = [
        *_against_delay(results),
        *trade_offs(results),
        *_other_measures(results),
        *voice_panels(results),
        *group_panels(results),
        *_suppression(results),
    ]
    return [*heading, *_rows(results), *extras, *_verdicts(results), *notes]


def _rows(results: Results) -> Iterator[Panel]:
    """A row for each variant, in three panels: our rates, the paper's, and both against their baselines."""
    summary, metric = results.summary, results.metric.upper()
    # The control is far out, and would squeeze all the others together.
    usual = (summary.index != CONTROL) & (summary.unlearned == 0) & (summary.seeds > 0)
    usual = usual if usual.any() else summary.seeds > 0
    published = summary.paper.notna().any()

    def panel(title: str, x: Axis, marks: list[Mark], values: Iterable[float], span: int) -> Panel:
        form = ".1f" if title == "Ours" else "g"
        beside = [(row, format(value, form)) for row, value in enumerate(values) if math.isfinite(value)]
        y = _variant_axis(results, named=title == "Ours", beside=beside)
        return Panel(title, x, y, [*_bands(summary, x), *marks], span, _ROW * len(summary) + 50)

    runs = [
        (100 * run[results.metric], row + shift, run["status"])
        for row, own in enumerate(results.runs.values())
        for run, shift in zip(own.values(), np.linspace(-0.45, 0.45, len(own) + 2)[1:-1], strict=True)
    ]
    x = axis_around(f"test {metric} (%)", [rate for rate, row, _ in runs if np.asarray(usual)[round(row)]])
    marks = [
        *points([run[:2] for run in runs if run[2] == "ok"], "rings", BLUE, "a seed", 2.5),
        *points([run[:2] for run in runs if run[2] != "ok" and run[0] < x.stop], "crosses", RED, "unlearned"),
        *points(_strokes(summary[results.metric]), "line", INK, "mean", 1.5),
        *_off_scale(
            [[rate for rate, at, _ in runs if round(at) == row] for row in range(len(summary))], x, ".0f"
        ),
    ]
    yield panel("Ours", x, marks, summary[results.metric], 5 if published else 6)
    if published:
        x = axis_around("error rate (%)", summary.paper, ticks=3)
        yield panel("Paper", x, points(_by_row(summary.paper), "dots", ORANGE), summary.paper, 3)

    compared = summary.baseline != summary.index
    ours = 100 * summary[["change", "low", "high"]].div(summary.baseline_rate, axis=0).where(compared)
    paper = (100 * (summary.paper / summary.paper_baseline - 1)).where(compared)
    x = axis_around("change from the baseline (%)", [0, *ours[usual].to_numpy().flat, *paper], ticks=5)
    shown = ours.where(ours.change <= x.stop)
    bars = [point for row, one in enumerate(shown.itertuples()) for point in _bar(one.low, one.high, row)]
    marks = [
        Points([0, 0], [-0.5, len(summary) - 0.5], "dashes", 1, colour=INK),
        *points(bars, "line", BLUE, "ours, 95%", size=2),
        *points(_by_row(ours.change), "dots", BLUE, "ours" * int(ours.low.isna().all())),
        *points(_by_row(paper, shift=0.22), "dots", ORANGE, "paper"),
        *_off_scale([[change] for change in ours.change], x, "+.0f"),
    ]
    yield panel("Relative", x, marks, (), 4 if published else 6)


def _against_delay(results: Results) -> Iterator[Panel]:
    """A line for each series. A member that hears the whole utterance is a dashed level."""
    table = results.table[(results.table.series != "") & (results.table.status != "failed")]
    sides = {
        "Ours": (table.look_ahead_ms, 100 * table[results.metric], f"test {results.metric.upper()} (%)"),
        "Paper": (table.paper_look_ahead_ms.fillna(math.inf), table.paper, "error rate (%)"),
    }
    for title, (waits, rates, label) in sides.items():
        runs = pd.DataFrame({"series": table.series, "wait": waits, "rate": rates}).dropna()
        if runs.wait[np.isfinite(runs.wait)].nunique() < 2:
            continue
        levels = "; dashes are offline" * bool(np.isinf(runs.wait).any())
        x, marks = axis_around(f"mean look-ahead (ms){levels}", [0, *runs.wait]), list[Mark]()
        for name, colour in zip(table.series.unique(), cycle(LINES)):
            own = runs[runs.series == name]
            means = own.groupby("wait").rate.mean()
            if math.inf in means:
                level = [(x.start, means[math.inf]), (x.stop, means.pop(math.inf))]
                marks += points(level, "dashes", colour, "" if len(means) else name, size=1)
            marks += points(list(means.items()), "line", colour, size=1.5)
            marks += points(list(means.items()), "dots", colour, name)
            marks += points(list(zip(own.wait, own.rate, strict=True)), "rings", colour, size=2.5)
        yield Panel(title, x, axis_around(label, runs.rate), marks, 6, 215)


def _other_measures(results: Results) -> Iterator[Panel]:
    """Each column that a claim compares in place of the error rate."""
    for column in dict.fromkeys(one.measure for one in results.claims if isinstance(one.measure, str)):
        if column in (*TRADED, *SPEAKER_MEASURES, "miscounted"):
            continue
        runs = [(run[column], row) for row, own in enumerate(results.runs.values()) for run in own.values()]
        label = column.replace("_ms", " (ms)").replace("_", " ").replace("rtf", "real-time factor")
        x = axis_around(label, [0, *(value for value, _ in runs)])
        y, height = _variant_axis(results, named=True), 16 * len(results.variants) + 50
        yield Panel(
            "Word times" if "error" in column or "lag" in column else "Cost",
            x,
            y,
            points(runs, "rings", BLUE, "a seed"),
            12,
            height,
        )


def _suppression(results: Results) -> Iterator[Panel]:
    """Means over seeds: by layer for one group of variants, and by position for the middle one of them."""
    found = {
        name: [run["details"]["suppressed"] for run in runs.values() if "suppressed" in run["details"]]
        for name, runs in results.runs.items()
    }
    names, baselines = [name for name in found if found[name]], results.summary.baseline
    names = [name for name in names if baselines[name] == baselines[names[0]]][: len(LINES)]
    if not names:
        return

    def percent(name: str, kind: str) -> np.ndarray:
        return 100 * np.array([one[kind] for one in found[name]], float).mean(0)

    layers = {name: list(enumerate(percent(name, "by_layer"))) for name in names}
    last = max(map(len, layers.values())) - 1
    marks = [
        mark
        for (name, line), colour in zip(layers.items(), LINES, strict=False)
        for mark in (*points(line, "line", colour, size=1.5), *points(line, "dots", colour, name))
    ]
    y = axis_around("suppressed (%)", [0, *(share for line in layers.values() for _, share in line)])
    ticks = [(layer, str(layer)) for layer in range(0, last + 1, 1 + last // 12)]
    yield Panel("By layer", Axis("layer", -0.3, last + 0.3, ticks), y, marks, 7, 200)

    shares = percent(name := names[len(names) // 2], "by_offset")
    times = (np.arange(shares.shape[1]) - shares.shape[1] // 2) * found[name][0]["frame_ms"] / 1000
    marks = [
        mark
        for layer, colour in zip(sorted({0, len(shares) - 1}), (INK, RED), strict=False)
        for mark in points(
            list(zip(times, shares[layer], strict=True)), "line", colour, f"layer {layer}", 1.5
        )
    ]
    y = axis_around("suppressed (%)", [0, *shares[[0, -1]].flat])
    yield Panel(name, axis_around("key time − query time (s)", times), y, marks, 5, 200)


def _verdicts(results: Results) -> Iterator[Prose]:
    colours = {AGREES: GREEN, DISAGREES: RED}
    rows = "".join(
        f"<tr><td>{escape(claim)}</td><td>{escape(evidence)}</td>"
        f'<td style="color: {colours.get(verdict, "inherit")}; font-weight: 600">{verdict}</td></tr>'
        for claim, verdict, evidence in results.verdicts.itertuples(index=False)
    )
    if rows:
        yield Prose("\n".join(report.verdict_lines(results, 135)), f"<table>{rows}</table>", "table")


def _variant_axis(results: Results, named: bool, beside: Sequence[tuple[float, str]] = ()) -> Axis:
    names = [textwrap.fill(name, 28, max_lines=1, placeholder="…") for name in results.variants]
    return Axis("", len(names) - 0.5, -0.5, list(enumerate(names)) if named else (), beside)


def _by_row(values: Iterable[float], shift: float = 0) -> list[tuple[float, float]]:
    return [(value, row + shift) for row, value in enumerate(values)]


def _strokes(values: Iterable[float]) -> list[tuple[float, float]]:
    return [(value, row + shift) for row, value in enumerate(values) for shift in (-0.35, 0.35, math.nan)]


def _bar(low: float, high: float, row: int) -> list[tuple[float, float]]:
    return [(low, row), (high, row), (math.nan, row)]


def _bands(summary: pd.DataFrame, x: Axis) -> list[Mark]:
    """Behind each baseline's row."""
    rows = np.flatnonzero(summary.index.isin(summary.baseline)).tolist()
    return [Box((x.start, x.stop), (row - 0.5, row + 0.5), fill=0.3, colour=HIDDEN) for row in rows]


def _off_scale(rows: Sequence[Sequence[float]], x: Axis, form: str) -> Iterator[Mark]:
    """Each row's values beyond the axis, in figures; of many, the least and the greatest."""
    edge = (x.stop - 0.35 * (x.stop - x.start), x.stop)
    for row, values in enumerate(rows):
        if beyond := [format(value, form) for value in sorted(values) if value > x.stop]:
            text = " ".join(beyond) if len(beyond) <= 3 else f"{beyond[0]} to {beyond[-1]}"
            yield Box(edge, (row - 0.4, row + 0.4), f"{text} →", 0.2, colour=RED)
