"""A widget's picture as plain data. The browser paints it, and so does matplotlib."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from html import escape
from typing import Any, Literal, Self

import numpy as np
import torch.nn.functional as F
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from asrlab.views.figure import BLUE, MASK, SOUND, WEIGHTS

HIDDEN = "#B8BCC2"
PALETTES = {
    "sound": colormaps[SOUND],
    "weights": colormaps[WEIGHTS],
    "mask": MASK,
    "hidden": ListedColormap(["#00000000", HIDDEN]),
}
INK = "ink"  # the theme's text colour
Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True, eq=False)
class Raster:
    """A table with a byte for each cell: 255 · ((value − low) / (high − low)) ** power."""

    levels: np.ndarray
    palette: str
    low: float
    high: float
    power: float

    @classmethod
    def of(
        cls,
        values: Tensor,
        palette: str = "weights",
        limits: tuple[float, float] | None = None,
        power: float = 1,
        most: int = 512,
    ) -> Self:
        """Past `most` cells a side, each shows the largest of those it stands for. By default 0 is lowest."""
        values = values.detach().float()
        if max(values.shape) > most:
            values = F.adaptive_max_pool2d(values[None], [min(side, most) for side in values.shape])[0]
        low, high = limits or (0.0, max(float(values.max()), 1e-12))
        levels = ((values - low) / (high - low)).clamp(0, 1).pow(power).mul(255).round()
        return cls(levels.byte().cpu().numpy(), palette, low, high, power)


@dataclass(frozen=True, kw_only=True)
class Mark:
    """`when` shows it only while controls have these values, or the audio's "time" is in [start, stop)."""

    when: Mapping[str, Any] = field(default_factory=dict)
    colour: str = BLUE
    legend: str = ""


@dataclass(frozen=True)
class Image(Mark):
    """Row 0 lies at y[0]. A `key` names the values, for the colour bar and for hovering."""

    raster: Raster
    x: tuple[float, float]
    y: tuple[float, float]
    key: str = ""


@dataclass(frozen=True)
class Box(Mark):
    """A click on it `sets` controls, or `plays` the audio between two times."""

    x: tuple[float, float]
    y: tuple[float, float]
    text: str = ""
    fill: float = 0.35  # opacity; 0 draws an outline
    sets: Mapping[str, Any] | None = None
    plays: tuple[float, float] | None = None


@dataclass(frozen=True)
class Points(Mark):
    """None breaks a line."""

    x: Sequence[float | None]
    y: Sequence[float | None]
    style: Literal["line", "dashes", "dots", "rings", "crosses"] = "line"
    size: float = 1.5


@dataclass(frozen=True)
class Axis:
    """From left to right, or bottom to top. A `time` axis has the playhead; `names` go on the far side."""

    label: str
    start: float
    stop: float
    ticks: Ticks | None = None  # by default, round numbers
    names: Ticks = ()
    time: bool = False

    def marked(self) -> Ticks:
        return (
            round_ticks(min(self.start, self.stop), max(self.start, self.stop))
            if self.ticks is None
            else self.ticks
        )


@dataclass(frozen=True)
class Panel:
    """It is `span` twelfths of the page wide. A click sets the control `picks[0]` to `picks[1]` times y."""

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    span: int = 12
    height: int = 200  # pixels
    picks: tuple[str, float] | None = None


@dataclass(frozen=True)
class Prose:
    """`html` is `text` with markup, escaped already. With `timed`, the audio's time picks the HTML."""

    text: str
    html: str = ""
    style: Literal["note", "heading", "transcript", "table"] = "note"
    timed: Ticks = ()


@dataclass(frozen=True)
class Control:
    """Sets the trait called `name`. A slider or a menu has `stops`: values, with their names."""

    kind: Literal["slider", "menu", "text", "switch"]
    name: str
    label: str
    stops: Sequence[tuple[Any, str]] = ()
    enabled: bool = True


Scene = Sequence[Control | Panel | Prose]


@cache
def palette_bytes(name: str) -> bytes:
    return PALETTES[name](np.linspace(0, 1, 256), bytes=True).tobytes()


def round_ticks(low: float, high: float, most: int = 7) -> Ticks:
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [
        (float(value), f"{value:g}".replace("-", "−"))
        for value in values
        if low - 1e-9 <= value <= high + 1e-9
    ]


def is_shown(mark: Mark, state: Mapping[str, Any]) -> bool:
    return all(
        wanted[0] <= state[name] < (wanted[1] or math.inf) if name == "time" else state[name] == wanted
        for name, wanted in mark.when.items()
    )


def for_the_page(scene: Scene) -> dict[str, Any]:
    """JSON and bytes. A raster that several marks use is sent once."""
    rasters: dict[Raster, int] = {}

    def mark(one: Mark) -> dict[str, Any]:
        shared = {"raster": rasters.setdefault(one.raster, len(rasters))} if isinstance(one, Image) else {}
        return vars(one) | {"kind": type(one).__name__} | shared

    def item(one: Panel | Prose) -> dict[str, Any]:
        if isinstance(one, Prose):
            return {"html": one.html or escape(one.text), "style": one.style, "timed": one.timed}
        axes = {name: vars(axis) | {"ticks": axis.marked()} for name, axis in [("x", one.x), ("y", one.y)]}
        return vars(one) | axes | {"marks": list(map(mark, one.marks))}

    items = [item(one) for one in scene if not isinstance(one, Control)]
    return {
        "controls": [vars(one) for one in scene if isinstance(one, Control)],
        "items": items,
        "rasters": [
            vars(one) | {"shape": one.levels.shape, "levels": one.levels.tobytes()} for one in rasters
        ],
        "palettes": {one.palette: palette_bytes(one.palette) for one in rasters},
    }
