"""Axes and points for measured values, some of which may be missing."""

import math
from collections.abc import Iterable, Sequence

from asrlab.views.widgets.scene import Axis, Mark, Points, round_ticks


def axis_around(label: str, values: Iterable[float], ticks: int = 6) -> Axis:
    finite = [float(value) for value in values if math.isfinite(value)] or [0.0]
    room = 0.08 * (max(finite) - min(finite)) or 0.1 * abs(finite[0]) or 1
    low, high = min(finite) - room, max(finite) + room
    return Axis(label, low, high, round_ticks(low, high, ticks))


def points(
    places: Sequence[tuple[float, float]], style: str, colour: str, legend: str = "", size: float = 3.5
) -> list[Mark]:
    """A place that is not finite is left out, and breaks a line."""
    kept = [(float(x), float(y)) if math.isfinite(x + y) else (None, None) for x, y in places]
    if all(x is None for x, _ in kept):
        return []
    return [Points([x for x, _ in kept], [y for _, y in kept], style, size, colour=colour, legend=legend)]  # type: ignore[arg-type]
