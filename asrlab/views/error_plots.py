"""Error rates against a setting."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

from asrlab.views.figure import LINES, Picture, panels, title


def plot_errors(rates: Mapping[str, Mapping[Any, SupportsFloat]], setting: str) -> Picture:
    """A panel for each name, on a scale of its own, with a bar for each setting's rate; 0.1 is 10%."""
    figure, axes = panels(1, len(rates), 2.9, min(9.5, 5.5 * len(rates)))
    for index, (each, (name, row)) in enumerate(zip(axes, rates.items(), strict=True)):
        heights = [100 * float(rate) for rate in row.values()]
        each.bar_label(
            each.bar(range(len(row)), heights, color=LINES[index % len(LINES)]), fmt="%.1f", size=9
        )
        each.set_xticks(range(len(row)), map(str, row), parse_math=False)
        each.set_xlabel(setting, parse_math=False)
        each.set(ylabel="error rate (%)", ylim=(0, 1.15 * max(*heights, 1)))
        title(each, name)
    return figure
