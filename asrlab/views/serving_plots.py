"""What streaming costs: in errors, against delay; and in compute, against the number of streams."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd

from asrlab.models import Capacity
from asrlab.views.figure import BLUE, LINES, Picture, panels, title


def plot_delay_against_error(table: pd.DataFrame) -> Picture:
    """For a table from `delay_against_error`. A window that does not stream is a dashed level."""
    figure, both = panels(1, 2, 3.4, sharex=True)
    timed = table.dropna(subset="delay_ms").sort_values("look_ahead_ms")
    for axes, metric in zip(both, ("wer", "cer"), strict=True):
        rates = 100 * timed[metric]
        axes.hlines(
            rates, timed.delay_ms, timed.delay_p90_ms, BLUE, alpha=0.3, label="to the 90th percentile"
        )
        axes.plot(timed.delay_ms, rates, "o-", color=BLUE, label="median, by chunk")
        for chunk, *place in zip(timed.chunk, timed.delay_ms, rates, strict=True):
            axes.annotate(str(chunk), tuple(place), (4, 5), textcoords="offset points", size=9)
        for rate in table[metric][table.look_ahead_ms == float("inf")]:
            axes.axhline(100 * rate, color="0.4", linestyle="--", linewidth=1, label="full attention")
        axes.set(xlabel="word delay (ms)", ylabel=f"{metric.upper()} (%)")
        axes.margins(y=0.12)
    both[1].legend(frameon=False, fontsize=9)
    title(both[0], f"Against {table.reference.iloc[0]}")
    return figure


def plot_capacity(measured: Mapping[str, Capacity]) -> Picture:
    """Each one's time for a round against its streams, and how many it holds."""
    figure, (curves, bars) = panels(1, 2, 3.2, width_ratios=[3, 2])
    for row, (found, colour) in enumerate(zip(measured.values(), cycle(LINES))):
        counts = sorted(found.rounds)
        median, slowest = ([found.percentile(n, percent) for n in counts] for percent in (50, 99))
        curves.plot(counts, median, "o-", color=colour, markersize=4)
        curves.fill_between(counts, median, slowest, color=colour, alpha=0.2, linewidth=0)
        curves.axhline(found.allowed_ms, color="0.4", linestyle="--", linewidth=1)
        bars.bar_label(bars.barh(row, found.streams, color=colour), fmt="{:,.0f}", padding=3)
    curves.set(xlabel="streams", ylabel="time for a round (ms)", xscale="log", yscale="log")
    title(curves, "Median to 99th percentile; dashes are the limit")
    bars.set_yticks(range(len(measured)), measured, parse_math=False)
    bars.set(xlabel="streams held", ylim=(len(measured) - 0.5, -0.5))
    bars.margins(x=0.2)
    return figure
