"""A scene as a matplotlib figure, for papers, slides and readers with no kernel."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Rectangle

from asrlab.views.figure import Picture, title
from asrlab.views.widgets.scene import (
    INK,
    PALETTES,
    Axis,
    Box,
    Control,
    Image,
    Mark,
    Panel,
    Points,
    Prose,
    Scene,
    Ticks,
    is_shown,
)

_WIDTH = 9.5  # inches
_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "dashes": {"linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o"},
    "rings": {"linestyle": "", "marker": "o", "fillstyle": "none"},
    "crosses": {"linestyle": "", "marker": "x"},
}


def draw(scene: Scene, state: Mapping[str, Any]) -> Picture:
    """`state` has each control's value, and the audio's "time"."""
    rows: list[list[Panel] | list[Prose]] = [[Prose(_settings(scene, state))]]
    for item in scene:
        if isinstance(item, Prose):
            rows.append([item])
        elif isinstance(item, Panel):
            used = sum(getattr(one, "span", 12) for one in rows[-1])
            rows[-1:] = [[*rows[-1], item]] if used + item.span <= 12 else [rows[-1], [item]]
    rows = [row for row in rows if getattr(row[0], "text", True)]
    heights = [
        max(
            0.17 * (_lines(one).count("\n") + 1.3) if isinstance(one, Prose) else 0.3 + one.height / 90
            for one in row
        )
        for row in rows
    ]
    figure = Picture(figsize=(_WIDTH, sum(heights)), layout="constrained")
    for row, height, part in zip(
        rows, heights, figure.subfigures(len(rows), 1, height_ratios=heights, squeeze=False).flat, strict=True
    ):
        if isinstance(row[0], Prose):
            font: dict[str, Any] = {
                "note": {"size": 8.5},
                "heading": {"size": 11, "weight": "bold"},
                "transcript": {"size": 11},
                "table": {"size": 8, "family": "monospace"},
            }
            part.text(0.01, 0.5, _lines(row[0]), va="center", parse_math=False, **font[row[0].style])
            continue
        panels = [one for one in row if isinstance(one, Panel)]
        for panel, axes in zip(
            panels,
            part.subplots(1, len(row), squeeze=False, width_ratios=[one.span for one in panels]).flat,
            strict=True,
        ):
            if panel.height < max(one.height for one in panels):
                axes.set_box_aspect((panel.height - 45) / (75 * panel.span - 80))
                axes.set_anchor("N")
            _panel(axes, panel, state, (_WIDTH * panel.span / 12 - 1, height - 0.8))
    return figure


def _settings(scene: Scene, state: Mapping[str, Any]) -> str:
    controls = (one for one in scene if isinstance(one, Control) and one.enabled)
    return "; ".join(
        f"{one.label}: {dict(one.stops).get(state[one.name], state[one.name])}" for one in controls
    )


def _lines(prose: Prose) -> str:
    width = {"heading": 95, "transcript": 110}.get(prose.style, 150)
    return prose.text if prose.style == "table" else textwrap.fill(prose.text, width, max_lines=6)


def _panel(axes: Axes, panel: Panel, state: Mapping[str, Any], inches: tuple[float, float]) -> None:
    for mark in panel.marks:
        if is_shown(mark, state):
            _mark(axes, mark, inches[0] / abs(panel.x.stop - panel.x.start))
    axes.set(xlim=(panel.x.start, panel.x.stop), ylim=(panel.y.start, panel.y.stop), aspect="auto")
    text: dict[str, Any] = {"size": 8, "parse_math": False}
    for axis, side, size in [(panel.x, axes.xaxis, inches[0]), (panel.y, axes.yaxis, inches[1])]:
        side.set_ticks(*_spaced(axis.marked(), axis, size), **text)
        side.set_label_text(axis.label, size=9, parse_math=False)
    if panel.x.names:
        axes.secondary_xaxis("top").set_xticks(
            *_spaced(panel.x.names, panel.x, inches[0]), rotation=90, **text
        )
    if panel.y.names:
        axes.secondary_yaxis("right").set_yticks(*_spaced(panel.y.names, panel.y, inches[1]), **text)
    if not panel.x.marked() and not panel.y.marked():
        axes.set_frame_on(False)
    axes.spines[["top", "right"]].set_visible(False)
    if handles := dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True)):
        above: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0,
            "handletextpad": 0.3,
            "handlelength": 1.2,
        }
        legend = axes.legend(
            handles.values(), handles, fontsize=8, ncols=len(handles), frameon=False, columnspacing=1, **above
        )
        for entry in legend.get_texts():
            entry.set_parse_math(False)
    title(axes, panel.title)


def _spaced(ticks: Ticks, axis: Axis, inches: float) -> tuple[list[float], list[str]]:
    """Those that have room."""
    kept: list[tuple[float, str]] = []
    for tick in sorted(ticks):
        if not kept or (tick[0] - kept[-1][0]) / abs(axis.stop - axis.start) * inches > 0.085:
            kept.append(tick)
    return [place for place, _ in kept], [name for _, name in kept]


def _mark(axes: Axes, mark: Mark, inches_per_unit: float) -> None:
    style: dict[str, Any] = {
        "color": "0.15" if mark.colour == INK else mark.colour,
        "label": mark.legend or None,
    }
    if isinstance(mark, Image):
        raster = mark.raster
        values = raster.low + (raster.levels / 255) ** (1 / raster.power) * (raster.high - raster.low)
        scale = PowerNorm(raster.power, raster.low, raster.high)
        image = axes.imshow(
            values, PALETTES[raster.palette], scale, origin="lower", extent=(*mark.x, *mark.y)
        )
        if mark.legend:
            axes.add_patch(Rectangle((0, 0), 0, 0, **style))
        if mark.key:
            bar = axes.figure.colorbar(image, ax=axes, pad=0.02, aspect=35)
            bar.set_label(mark.key, size=9)
            bar.ax.tick_params(labelsize=8)
    elif isinstance(mark, Points):
        x, y = (np.array(values, dtype=float) for values in (mark.x, mark.y))
        axes.plot(x, y, linewidth=0.8 * mark.size, markersize=1.5 * mark.size, **style, **_STYLES[mark.style])
    elif isinstance(mark, Box) and not mark.sets:
        (left, right), (low, high) = mark.x, mark.y
        look = {"alpha": mark.fill, "linewidth": 0} if mark.fill else {"fill": False, "linewidth": 2}
        axes.add_patch(Rectangle((left, low), right - left, high - low, **style, **look))
        if mark.text and abs(right - left) * inches_per_unit > 0.045 * len(mark.text):
            axes.text(
                (left + right) / 2,
                (low + high) / 2,
                mark.text,
                ha="center",
                va="center",
                size=8,
                parse_math=False,
            )
