"""A study's errors against what they cost, in delay and in compute, with the Pareto front."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from asrlab.studies import CONTROL, Results, read_results, report
from asrlab.views.figure import BLUE, GREEN, Picture
from asrlab.views.study_marks import axis_around, points
from asrlab.views.widgets.scene import HIDDEN, Axis, Box, Panel, Prose
from asrlab.views.widgets.twin import draw

TRADED = {"word_delay_ms": "Error against word delay", "rtf": "Error against time"}
_SIDES = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]


def plot_trade_offs(results: Results | str) -> Picture:
    """Those panels of `plot_study` alone."""
    results = read_results(results) if isinstance(results, str) else results
    if not (panels := list(trade_offs(results))):
        raise ValueError(f"{results.name}: no claim of this study is about word delay or decoding time")
    return draw([Prose(report.heading(results), style="heading"), *panels], {})


def trade_offs(results: Results) -> Iterator[Panel | Prose]:
    """A panel for each cost that a claim is about. A system that has two rows shows once."""
    table, claimed = results.learned, {claim.measure for claim in results.claims}
    costs = [cost for cost in TRADED if cost in claimed and table[cost].notna().any()]
    for cost in costs:
        yield _panel(results, table.drop_duplicates(["config", "seed"]), cost)
    if costs and (absent := [name for name in results.variants if name not in (*table.variant, CONTROL)]):
        yield Prose(f"Left out, as a run never learned: {'; '.join(absent)}.")


def _panel(results: Results, table: pd.DataFrame, cost: str) -> Panel:
    runs = pd.DataFrame({"cost": table[cost], "rate": 100 * table[results.metric]}).groupby(table.variant)
    means, lowest, highest = runs.mean().dropna().sort_values("rate"), runs.rate.min(), runs.rate.max()
    if cost == "rtf":
        means["cost"] = np.log10(3600 * means.cost)
    x, height = axis_around("median word delay (ms)", means.cost), max(240, 16 * len(means))
    y = axis_around(f"test {results.metric.upper()} (%)", [*lowest, *highest])
    if cost == "rtf":
        ticks = [
            (math.log10(n * 10**e), f"{n * 10**e:g}") for e in range(-2, 6) for n in (1, 1.5, 2, 3, 5, 7)
        ]
        x = replace(
            x, label="seconds to decode an hour", ticks=[one for one in ticks if x.start <= one[0] <= x.stop]
        )
    ranges = [(at, end) for name, at in means.cost.items() for end in (lowest[name], highest[name], math.nan)]
    front = list(means[means.index.isin(results.front(cost))].sort_values("cost").itertuples(index=False))
    marks = [
        *points(ranges, "line", HIDDEN, "range of the seeds", 1),
        *points(front, "dashes", GREEN, size=1),
        *points(list(means.itertuples(index=False)), "dots", BLUE, "mean"),
        *points(front, "dots", GREEN, "on the Pareto front"),
    ]
    return Panel(TRADED[cost], x, y, [*marks, *_names(means, x, y, height)], 12, height)


def _names(means: pd.DataFrame, x: Axis, y: Axis, height: int) -> Iterator[Box]:
    """Each goes beside its point, in the first place that covers least."""
    origin, scale = np.array([x.start, y.start]), np.array([x.stop - x.start, y.stop - y.start])
    places, dot = (means.to_numpy() - origin) / scale, np.array([0.006, 7 / height])
    taken = [(place - dot, place + dot) for place in places]

    def covered(corners: tuple[np.ndarray, np.ndarray]) -> float:
        low, high = corners
        shared = (np.minimum(high, above) - np.maximum(low, below) for below, above in taken)
        return sum(one.clip(min=0).prod() for one in shared) + (low.min() < 0 or high.max() > 1)

    for name, place in zip(means.index, places, strict=True):
        half = np.array([0.0034 * len(name) + 0.007, dot[1]])
        middles = (place + 1.01 * (half + dot) * side for side in _SIDES)
        low, high = min(((middle - half, middle + half) for middle in middles), key=covered)
        taken.append((low, high))
        across, up = zip(origin + low * scale, origin + high * scale, strict=True)
        yield Box(across, up, name, fill=0.001)
