"""The CTC trellis or the transducer lattice of a text that the reader can edit."""

import traitlets

from asrlab.audio import Audio
from asrlab.corpora import normalise
from asrlab.models import Recogniser
from asrlab.views.figure import RED
from asrlab.views.widgets.base import menu, setting
from asrlab.views.widgets.listening import Clip, Listening
from asrlab.views.widgets.scene import Axis, Box, Control, Image, Panel, Points, Prose, Raster, Scene
from asrlab.views.widgets.token_axes import token_ticks

_RANGE = 40  # nats below a frame's best that still get a colour


class AlignmentViewer(Listening):
    """Alpha, beta or occupancy, with the best path. Edit the text to realign, and click a word to hear it.

    The text starts as `text`, or else as the model's own transcript.
    """

    text = setting(traitlets.Unicode())
    table = setting(traitlets.Enum(["occupancy", "alpha", "beta"], "occupancy"))
    path = setting(traitlets.Bool(True))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, text: str | None = None
    ) -> None:
        super().__init__(model, audio, text)
        self.new_clip()
        self.start()

    def new_clip(self) -> None:
        clip = self._shown()[0]
        self.text = self.model.transcribe(clip.wave).text if clip.said is None else clip.said

    def scene(self) -> Scene:
        (clip, notes), model, text = self._shown(), self.model, normalise(self.text)
        lattice = self.remember("lattice", (clip, text), lambda: model.lattice(clip.wave, text))
        words = self.remember("words", (clip, text), lambda: model.align(clip.wave, text).words)
        if self.table == "occupancy":
            raster, key = Raster.of(lattice.occupancy.T, limits=(0, 1), power=0.5, most=800), "probability"
        else:
            table = getattr(lattice, self.table).T
            raster = Raster.of((table - table.amax(0)).nan_to_num(-_RANGE), limits=(-_RANGE, 0), most=800)
            key = "nats from the frame's best"

        frames, states = lattice.alpha.shape
        tokens = model.tokens.encode(text)
        is_ctc = model.head is not None
        step = (
            model.encoder.frame_ms
            / 1000
            * (model.transducer.config.block if model.transducer and not is_ctc else 1)
        )
        best = Points(
            [(t + 0.5) * step for t, _ in lattice.path],
            [s + 0.5 for _, s in lattice.path],
            colour=RED,
            legend="best path",
        )
        (sound, bottom), row = clip.strip_below(0, states), 0.07 * states
        marks = [Image(raster, (0, frames * step), (0, states), key), *[best] * self.path, sound]
        marks += [
            Box(
                (word.start, word.end),
                (bottom - row, bottom - row / 8),
                word.text,
                plays=(word.start - 0.03, word.end + 0.05),
            )
            for word in words
        ]
        label = "state (blanks lie between letters)" if is_ctc else "last token written"
        y = Axis(label, bottom - row, states, token_ticks(model, tokens, 1.5, 2 if is_ctc else 1))
        lag = f" Words are drawn {model.config.lag:g} s before the path, which is this model's lag."
        return [
            Control("text", "text", "Text"),
            menu("table", "Show", ["occupancy", "alpha", "beta"]),
            Control("switch", "path", "Best path"),
            Prose(f"Loss: {abs(lattice.total):.2f} nats.{lag * (model.config.lag > 0.02)}"),
            Panel(
                "CTC trellis" if is_ctc else "Transducer lattice",
                clip.along_x("time (s)", frames * step),
                y,
                marks,
                height=580,
            ),
            *notes,
        ]

    def _shown(self) -> tuple[Clip, list[Prose]]:
        return (self.clip, []) if self.model.head is not None else self.opening()
