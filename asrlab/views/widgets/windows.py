"""Sliders for a `Context`, and the pictures that follow from it alone."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import traitlets

from asrlab.audio import SAMPLE_RATE
from asrlab.blocks import Encoder
from asrlab.masks import Context
from asrlab.views.figure import BLUE, ORANGE
from asrlab.views.widgets.base import View, menu, setting
from asrlab.views.widgets.scene import Axis, Box, Control, Image, Mark, Panel, Prose, Raster, Scene

CHUNKS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32]
LEFTS = [0, 2, 4, 8, 12, 16, 24, 32, 48, 64, None]
_AHEAD = [0, 1, 2, 3, 4, 6, 8, 12, 16]
_SENT_AHEAD = 128  # frames, up to which a `MaskView` sends masks before they are asked for
_USES = {  # each kind of window, and the sliders that it has
    "full attention": (),
    "sliding": ("left", "right"),
    "chunks": ("chunk", "left", "right"),
    "chunks that peek": ("chunk", "left", "peek"),
    "chunk-SAE": ("chunk", "left", "peek"),
    "state reuse": ("chunk", "left", "peek"),
}


class WindowSliders(View):
    window = setting(traitlets.Enum(list(_USES), "chunks"))
    chunk = setting(traitlets.Int(8, min=1))
    left = setting(traitlets.Int(32, min=0, allow_none=True))
    right = setting(traitlets.Int(0, min=0))
    peek = setting(traitlets.Int(4, min=0))

    @property
    def context(self) -> Context:
        if self.window == "full attention":
            return Context()
        history = {"chunk-SAE": "recompute", "state reuse": "detach"}.get(self.window, "keep")
        fields: dict[str, Any] = {"chunk": 1, "history": history}
        return Context(**fields | {name: getattr(self, name) for name in _USES[self.window]})

    def window_controls(self, frame_ms: float) -> list[Control]:
        def frames(count: int | None) -> str:
            return (
                "all the past"
                if count is None
                else f"{count} frame{'s' * (count != 1)}, {count * frame_ms:g} ms"
            )

        sliders = [
            ("chunk", "Chunk", CHUNKS),
            ("left", "Left", LEFTS),
            ("right", "Right", _AHEAD),
            ("peek", "Peek", _AHEAD),
        ]
        return [
            menu("window", "Window", _USES),
            *(self.slider(*each, frames, enabled=each[0] in _USES[self.window]) for each in sliders),
        ]


def settings_for(context: Context) -> dict[str, Any]:
    """Where the sliders stand for a window."""
    if context.chunk is None:
        return {"window": "full attention"}
    plain = "chunks that peek" if context.peek else "sliding" if context.chunk == 1 else "chunks"
    window = {"recompute": "chunk-SAE", "detach": "state reuse"}.get(context.history, plain)
    return {"window": window, **{name: getattr(context, name) for name in _USES[window]}}


def describe(context: Context) -> str:
    """As one would type it."""
    changed = (
        f"{name}={value!r}" for name, value in vars(context).items() if value != getattr(Context(), name)
    )
    return f"Context({', '.join(changed)})"


def reach_panel(encoder: Encoder, context: Context, span: int, height: int) -> Panel:
    """What the first frame of a chunk depends on at each depth, far into a long recording."""
    frame = 1000 * (context.chunk or 1)
    now, spans, marks = (frame + 1) * encoder.stride, encoder.receptive_field(frame, context), list[Mark]()
    for depth, (first, last) in enumerate(spans):
        row, ahead = (depth - 0.4, depth + 0.4), 99 if last is None else (last + 1 - now) / SAMPLE_RATE
        marks.append(
            Box((max(-99, (first - now) / SAMPLE_RATE), 0), row, fill=1, colour=BLUE, legend="heard")
        )
        marks.append(Box((0, ahead), row, fill=1, colour=ORANGE, legend="awaited"))
    layers = len(spans) - 2
    ticks = [
        (0, "out"),
        *((depth, str(layers - depth)) for depth in range(1, layers + 1)),
        (layers + 1, "audio"),
    ]
    return Panel(
        "Receptive field",
        Axis("time from the frame (s)", -6, 3),
        Axis("into layer", layers + 1.6, -0.6, ticks),
        marks,
        span,
        height,
    )


class MaskView(WindowSliders):
    """Who may see whom among `frames` frames. It needs no model."""

    def __init__(self, context: Context | None = None, frames: int = 48) -> None:
        if not 1 <= frames <= 2000:
            raise ValueError(f"a mask is drawn for 1 to 2,000 frames, not {frames}")
        self.frames = frames
        super().__init__(**settings_for(context or Context(6, 12)))
        self.start()

    def scene(self) -> Scene:
        context, size, controls = self.context, self.frames - 0.5, self.window_controls(40)

        def image(shown: Context, **look: Any) -> Image:
            return Image(
                Raster.of(shown.mask(self.frames), "mask", (0, 1)), (-0.5, size), (-0.5, size), **look
            )

        # The masks that any one slider leads to are sent ahead, so the page need not wait for the kernel.
        marks, now = [image(context, legend="may attend")], self.settings
        for slider in controls[1:] if self.frames <= _SENT_AHEAD else []:
            for value, _ in slider.stops if slider.enabled else []:
                with suppress(ValueError):  # that setting gets its message when it is chosen
                    marks.append(
                        image(replace(context, **{slider.name: value}), when=now | {slider.name: value})
                    )
        return [
            *controls,
            Prose(f"{describe(context)} allows {context.mask(self.frames).float().mean():.0%} of the pairs."),
            Panel("Mask", Axis("key frame", -0.5, size), Axis("query frame", size, -0.5), marks, 6, 400),
        ]
