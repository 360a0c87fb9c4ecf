"""What every widget shares. Python computes a scene from the controls, and the page only paints it."""

import math
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import anywidget
import torch
import traitlets
from IPython import get_ipython

from asrlab.views.figure import Picture
from asrlab.views.widgets.scene import Control, Scene, for_the_page
from asrlab.views.widgets.twin import draw

Value = TypeVar("Value")
_PAGE = Path(__file__).parent / "page"
_BY_CELL: dict[str, tuple[int, list["View"]]] = {}


def setting(trait: Any) -> Any:
    """A trait that a control sets. Python can set it too."""
    return trait.tag(sync=True, setting=True)


class View(anywidget.AnyWidget):
    """A subclass declares its settings and gives `scene`. A ValueError there is shown as a message."""

    _esm = "\n".join(
        (_PAGE / f"{part}.js").read_text(encoding="utf-8") for part in ("paint", "controls", "sound", "view")
    )
    _css = (_PAGE / "view.css").read_text(encoding="utf-8")
    painted_in_page: ClassVar[tuple[str, ...]] = ()  # settings that only choose among the scene's marks

    message = traitlets.Unicode().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)

    def __init__(self, **settings: Any) -> None:
        self._remembered: dict[str, tuple[Hashable, Any]] = {}
        super().__init__(**settings)
        _close_earlier_run(self)

    def scene(self) -> Scene:
        raise NotImplementedError

    def start(self) -> None:
        """Show the first scene, raising any error, and follow the settings from then on."""
        try:
            self.redraw()
        except Exception:
            self.close()
            raise
        self.observe(self._changed, list(self.settings))

    @property
    def settings(self) -> dict[str, Any]:
        return self.trait_values(setting=True)

    def figure(self, time: float = math.inf) -> Picture:
        """The current view as a matplotlib figure, as it is `time` seconds into the audio."""
        with torch.no_grad():
            return draw(self.scene(), self.settings | {"time": min(time, 1e9)})

    def redraw(self) -> None:
        with torch.no_grad():
            self._scene = for_the_page(self.scene())

    def remember(self, name: str, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, unless `key` is what it was the last time. Only one result is kept for a name."""
        if name not in self._remembered or self._remembered[name][0] != key:
            self._remembered[name] = key, compute()
        return self._remembered[name][1]

    def slider(
        self, name: str, label: str, stops: Any, describe: Callable[[Any], str] = str, enabled: bool = True
    ) -> Control:
        """Over rising `stops`, with None last. A value set from Python becomes a stop too."""
        values = sorted({*stops, getattr(self, name)}, key=lambda value: math.inf if value is None else value)
        return Control("slider", name, label, [(value, describe(value)) for value in values], enabled)

    def close(self) -> None:
        """Jupyter's output history keeps a widget alive, so it lets go of all that is large."""
        if self.comm is not None:
            self.unobserve_all()
            self.layout.close()
        super().close()
        self._scene, self._remembered = {}, {}

    def _changed(self, change: Any = None) -> None:
        if change and change.name in self.painted_in_page:
            (control,) = (one for one in self._scene["controls"] if one["name"] == change.name)
            if change.new in dict(control["stops"]):
                return
        with self.hold_sync():
            try:
                self.redraw()
                self.message = ""
            except ValueError as error:
                self.message = str(error)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        # A saved notebook read without a kernel shows the picture.
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"image/png": self.figure()._repr_png_(), "text/plain": type(self).__name__}, metadata


def menu(name: str, label: str, choices: Any) -> Control:
    return Control("menu", name, label, [(choice, choice) for choice in choices])


def _close_earlier_run(view: View) -> None:
    """Running a cell again replaces its output, but Jupyter would keep its widgets for ever."""
    shell = get_ipython()
    cell = (getattr(shell, "parent_header", None) or {}).get("metadata", {}).get("cellId")
    if shell is None or cell is None:
        return
    run, views = _BY_CELL.get(cell, (shell.execution_count, []))
    while run != shell.execution_count and views:
        views.pop().close()
    _BY_CELL[cell] = shell.execution_count, [*views, view]
