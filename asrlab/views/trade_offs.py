"""A study's errors against what they cost, in delay and in compute, with the Pareto front."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from asrlab.studies import CONTROL, Results, read_results, report
from asrlab.views.figure import BLUE, GREEN, ORANGE, Picture
from asrlab.views.study_marks import axis_around, points
from asrlab.views.widgets.scene import Box, Panel, Prose
from asrlab.views.widgets.twin import draw

TRADED = {"word_delay_ms": "Error against word delay", "rtf": "Error against time"}


def plot_trade_offs(results: Results | str) -> Picture:
    """Those panels of `plot_study` alone."""
    results = read_results(results) if isinstance(results, str) else results
    if not (panels := list(trade_offs(results))):
        raise ValueError(f"{results.name}: no claim of this study is about word delay or decoding time")
    return draw([Prose(report.heading(results), style="heading"), *panels], {})


def trade_offs(results: Results) -> Iterator[Panel | Prose]:
    """A panel for each cost that a claim is about. Names would overlap, so each variant has a number."""
    table, claimed = results.learned, {claim.measure for claim in results.claims}
    costs = [cost for cost in TRADED if cost in claimed and table[cost].notna().any()]
    for cost in costs:
        yield _panel(results, table, cost)
    if costs:
        names = list(table.variant.unique())
        absent = [name for name in results.variants if name not in (*names, CONTROL)]
        key = "; ".join(f"{number}: {name}" for number, name in enumerate(names, start=1))
        yield Prose(f"{key}." + f" Left out, as a run never learned: {'; '.join(absent)}." * bool(absent))


def _panel(results: Results, table: pd.DataFrame, cost: str) -> Panel:
    spent = np.log10(3600 * table.rtf) if cost == "rtf" else table[cost]
    runs = pd.DataFrame({"cost": spent, "rate": 100 * table[results.metric]})
    means = runs.groupby(table.variant, sort=False).mean()
    x = axis_around("median word delay (ms)", runs.cost)
    y, height = axis_around(f"test {results.metric.upper()} (%)", runs.rate), max(260, 16 * len(means))
    if cost == "rtf":
        ticks = [(math.log10(n * 10**e), f"{n * 10**e:g}") for e in range(-2, 6) for n in (1, 2, 3, 5, 7)]
        x = replace(
            x, label="seconds to decode an hour", ticks=[one for one in ticks if x.start <= one[0] <= x.stop]
        )
    across, up, front = 0.012 * (x.stop - x.start), 9 / height * (y.stop - y.start), results.front(cost)
    boxes = [
        Box(
            (spent - across, spent + across),
            (rate - up, rate + up),
            str(number),
            0.6,
            colour=GREEN if name in front else ORANGE,
            legend="mean, on the front" if name in front else "mean",
        )
        for number, (name, spent, rate) in enumerate(means.itertuples(), start=1)
        if math.isfinite(spent)
    ]
    line = points(list(means.loc[front].itertuples(index=False)), "dashes", GREEN, size=1)
    seeds = points(list(runs.itertuples(index=False)), "rings", BLUE, "a seed", 2)
    return Panel(TRADED[cost], x, y, [*line, *seeds, *boxes], 12, height)
