"""What a window does to a model's attention, its words and its wait."""

import math
from dataclasses import replace
from html import escape
from typing import Any, NamedTuple

import traitlets

from asrlab.audio import Audio
from asrlab.masks import Context
from asrlab.metrics import error_rate
from asrlab.models import Recogniser
from asrlab.views.figure import BLUE, GREEN, ORANGE
from asrlab.views.notebook import marked
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import Axis, Control, Image, Panel, Points, Prose, Raster, Scene
from asrlab.views.widgets.windows import WindowSliders, describe, reach_panel, settings_for

_TRIED = 60  # points kept on the plot
_WAITS = [(0, "0"), (40, "40"), (160, "160"), (640, "640"), (2560, "2,560"), (math.inf, "all")]


class _Result(NamedTuple):
    context: Context
    text: str
    wait_ms: float
    cer: float


class StreamingWindow(Listening, WindowSliders):
    """Sliders for the window, with its mask, receptive field, attention, look-ahead, transcript and errors.

    Without `text`, errors are changes from the transcript under full attention. `pinned` holds a setting to
    compare with.
    """

    painted_in_page = ("head",)
    layer = setting(traitlets.Int(0, min=0))
    head = setting(traitlets.Int(0, min=0))
    pinned = setting(traitlets.Bool(False))

    def __init__(
        self,
        model: Recogniser | str | None = None,
        audio: Audio | None = None,
        text: str | None = None,
        context: Context | None = None,
    ) -> None:
        super().__init__(model, audio, text)
        own = self.model.config.context
        start = context or (own if isinstance(own, Context) and own.chunk else Context(8, 32))
        for name, value in settings_for(start).items():
            setattr(self, name, value)
        self.layer = self.model.encoder.attention_layers // 2
        self._pin: Context | None = None
        self.start()

    @property
    def context(self) -> Context:
        """Chunks that are encoded apart keep any memory that the model has."""
        own, chosen = self.model.encoder.blocks.contexts(self.model.config.context)[0], super().context
        return (
            replace(chosen, memory=own.memory, inherit=own.inherit)
            if chosen.history == "recompute"
            else chosen
        )

    @property
    def heard(self) -> str:
        """The transcript under the current window."""
        return self._result(self.context).text

    def scene(self) -> Scene:
        encoder, context, now = self.model.encoder, self.context, self._result(self.context)
        if not encoder.attention_layers:
            raise ValueError("this model has no attention layers, so a window changes nothing")
        self._pin = (self._pin or context) if self.pinned else None
        pin = self._result(self._pin) if self._pin else None
        self.head = min(self.head, encoder.config.heads - 1)

        weights = self.model.attention(self.clip.wave, context, [self.layer]).weights[0]
        seconds = encoder.length(len(self.clip.wave)) * encoder.frame_ms / 1000
        (x, y, sound), whole = self.clip.around(seconds), ((0, seconds), (0, seconds))
        mask = Image(Raster.of(context.mask(weights.shape[1]), "mask", (0, 1)), *whole, legend="may attend")
        maps = [
            Image(Raster.of(one, power=0.5), *whole, "weight", when={"head": n})
            for n, one in enumerate(weights)
        ]
        against = "what was said" if self.clip.said is not None else "full attention"
        return [
            *self.window_controls(encoder.frame_ms),
            Control("switch", "pinned", "Pin setting"),
            self.slider("layer", "Layer", range(encoder.attention_layers)),
            self.slider("head", "Head", range(len(weights))),
            Prose(f"Look-ahead: {self.model.look_ahead(context)}. Differences from {against} are marked."),
            self.transcript(now.text, self._reference()),
            self._pinned(pin),
            Panel("Mask", x, y, [mask, *sound], span=6, height=350),
            Panel("Attention", x, y, [*maps, *sound], span=6, height=350),
            reach_panel(encoder, self.model.config.window(context), span=6, height=220),  # type: ignore[arg-type]
            self._trade_off(now, pin),
        ]

    def _reference(self) -> str:
        if self.clip.said is not None:
            return self.clip.said
        return self.remember(
            "reference", self.clip, lambda: self.model.transcribe(self.clip.wave, Context()).text
        )

    def _tried(self) -> dict[Context, _Result]:
        return self.remember("tried", self.clip, dict)

    def _result(self, context: Context) -> _Result:
        tried = self._tried()
        if context not in tried:
            text, wait = self.model.transcribe(self.clip.wave, context).text, self.model.look_ahead(context)
            tried[context] = _Result(
                context, text, wait.mean_ms, float(error_rate(self._reference(), text, "char"))
            )
        tried[context] = tried.pop(context)  # the oldest go first
        if len(tried) > _TRIED:
            del tried[next(iter(tried))]
        return tried[context]

    def _pinned(self, pin: _Result | None) -> Prose:
        if pin is None:
            return Prose("")
        label = f"Pinned, {describe(pin.context)}: "
        return Prose(label + pin.text, escape(label) + marked(self._reference(), pin.text))

    def _trade_off(self, now: _Result, pin: _Result | None) -> Panel:
        def place(ms: float) -> float:
            return math.log2(1 + min(ms, 10_000) / 20)

        def points(results: list[_Result], **look: Any) -> Points:
            return Points([place(one.wait_ms) for one in results], [100 * one.cer for one in results], **look)

        tried = list(self._tried().values())
        marks = [
            points(tried, style="dots", size=2.5, colour=BLUE, legend="tried"),
            *([points([pin], style="rings", size=8, colour=GREEN, legend="pinned")] if pin else []),
            points([now], style="dots", size=5.5, colour=ORANGE, legend="now"),
        ]
        x = Axis(
            "mean look-ahead (ms)", -0.3, place(math.inf) + 0.3, [(place(ms), name) for ms, name in _WAITS]
        )
        top = max(10, 115 * max(one.cer for one in tried))
        return Panel(
            "On this clip", x, Axis("letters wrong (%)", -0.05 * top, top), marks, span=6, height=220
        )
