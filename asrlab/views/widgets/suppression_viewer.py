"""Weak-attention suppression, as γ moves."""

from typing import Any, NamedTuple

import traitlets
from torch import Tensor

from asrlab.audio import Audio
from asrlab.blocks.suppression import threshold
from asrlab.models import Recogniser
from asrlab.views.figure import BLUE, ORANGE, RED
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import HIDDEN, INK, Axis, Box, Image, Panel, Points, Raster, Scene

_GAMMAS = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0, 1.5, 2.0, None]
_FLOOR = -6  # the lowest power of ten on the row's axis


class _Pass(NamedTuple):
    shares: list[float]  # suppressed, by layer
    before: Tensor  # [H, T, T] in the chosen layer
    after: Tensor


class SuppressionViewer(Listening):
    """One map before and after, one of its rows with the threshold, and the share suppressed in each layer.

    `gamma` of None is off. Click a map to choose the `query`.
    """

    default_model = "was"
    gamma = setting(traitlets.Float(0.5, min=0, allow_none=True))
    layer = setting(traitlets.Int(0, min=0))
    head = setting(traitlets.Int(0, min=0))
    query = setting(traitlets.Int(0, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, text: str | None = None
    ) -> None:
        super().__init__(model, audio, text)
        self.query = self.model.encoder.length(len(self.clip.wave)) // 2
        self.start()

    def scene(self) -> Scene:
        encoder, wave = self.model.encoder, self.clip.wave
        if not encoder.attention_layers:
            raise ValueError("this model has no attention layers")
        self.layer = min(self.layer, encoder.attention_layers - 1)
        self.head = min(self.head, encoder.config.heads - 1)
        model = self.remember("model", self.gamma, lambda: self.model.with_suppression(self.gamma))
        heard = self.remember("heard", (self.clip, self.gamma), lambda: model.transcribe(wave).text)
        found = self.remember("pass", (self.clip, self.gamma, self.layer), lambda: self._run(model))
        before, after = found.before[self.head], found.after[self.head]
        seconds = encoder.length(len(wave)) * encoder.frame_ms / 1000
        self.query = min(self.query, len(before) - 1)
        (x, y, sound), frame = self.clip.around(seconds), seconds / len(before)
        chosen = Points([0, seconds], [(self.query + 0.5) * frame] * 2, "dashes", colour=ORANGE)

        def picture(name: str, weights: Tensor) -> Panel:
            raster = Raster.of(weights, limits=(0, float(after.max())), power=0.5)
            gone = Raster.of((weights == 0) & (before > 0), "hidden", (0, 1))
            whole = (0, seconds), (0, seconds)
            hidden = [Image(gone, *whole, colour=HIDDEN, legend="suppressed")] * (
                weights is after and self.gamma is not None
            )
            return Panel(
                name,
                x,
                y,
                [Image(raster, *whole, "weight"), *hidden, chosen, *sound],
                6,
                340,
                ("query", 1 / frame),
            )

        bars = [
            Box((n - 0.4, n + 0.4), (0, 100 * share), fill=1, colour=ORANGE if n == self.layer else BLUE)
            for n, share in enumerate(found.shares)
        ]
        layers = Axis("layer", -0.6, len(bars) - 0.4, [(n, str(n)) for n in range(len(bars))])
        return [
            self.slider("gamma", "γ", _GAMMAS, lambda gamma: "off" if gamma is None else f"{gamma:g}"),
            self.slider("layer", "Layer", range(len(bars))),
            self.slider("query", "Query", range(len(before)), lambda row: f"{row * frame:.2f} s"),
            self.slider("head", "Head", range(len(found.before))),
            self.transcript(heard, self.clip.said),
            picture("Before", before),
            picture("After", after),
            self._row(before[self.query], after[self.query], frame),
            Panel("By layer", layers, Axis("suppressed (%)", 0, 100), bars, span=4, height=200),
        ]

    def _run(self, model: Recogniser) -> _Pass:
        shares, kept = [], []
        for layer, maps in enumerate(
            model.encoder.attention(self.clip.wave[None], None, model.config.window(None))
        ):
            shares.append(float(maps.suppressed.sum() / (maps.before_suppression > 0).sum()))
            kept += [maps.before_suppression[0], maps.weights[0]] * (layer == self.layer)
        return _Pass(shares, *kept)

    def _row(self, before: Tensor, after: Tensor, frame: float) -> Panel:
        def dots(chosen: Tensor, **look: Any) -> Points:
            times = (chosen.nonzero()[:, 0] + 0.5) * frame
            return Points(times.tolist(), before[chosen].log10().clamp(min=_FLOOR).tolist(), size=2.2, **look)

        marks, seconds = [dots(after > 0, style="dots", legend="kept")], len(before) * frame
        marks.append(dots((after == 0) & (before > 0), style="crosses", colour=RED, legend="suppressed"))
        cut = threshold(before, before > 0, self.gamma or 0)
        if self.gamma is not None and cut > 0:
            marks.append(
                Points([0, seconds], [float(cut.log10())] * 2, "dashes", colour=INK, legend="threshold")
            )
        name = (
            "The query's row"
            if self.gamma is None or cut > 0
            else "The query's row: its threshold is below 0"
        )
        y = Axis("weight", _FLOOR - 0.2, 0.2, [(n, f"{10.0**n:g}") for n in range(_FLOOR, 1, 2)])
        return Panel(name, self.clip.along_x("key time (s)", seconds), y, marks, span=8, height=200)
