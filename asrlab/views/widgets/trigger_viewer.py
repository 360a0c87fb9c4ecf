"""What each output token may read, under triggered attention or monotonic truncated attention."""

from dataclasses import replace

import traitlets

from asrlab.audio import Audio
from asrlab.masks import Context
from asrlab.models import Recogniser
from asrlab.views.figure import RED
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import HIDDEN, Image, Panel, Points, Prose, Raster, Scene
from asrlab.views.widgets.token_axes import token_axis


class TriggerViewer(Listening):
    """Cross-attention, with the frames that a token may not read greyed out.

    For a triggered model, `decoder` is the frames read past each trigger and `encoder` each layer's right
    context. A monotonic decoder chooses its own end points, and `encoder` is its chunks' peek.
    """

    default_model = "triggered"
    decoder = setting(traitlets.Int(0, min=0))
    encoder = setting(traitlets.Int(0, min=0))
    layer = setting(traitlets.Int(0, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, text: str | None = None
    ) -> None:
        super().__init__(model, audio, text)
        config, window = self.model.config.decoder, self.model.config.context
        if (
            config is None
            or config.attention == "full"
            or not isinstance(window, Context)
            or window.chunk is None
        ):
            raise ValueError("this needs a streaming model with a triggered or monotonic decoder")
        self._window, self._triggered = window, config.attention == "triggered"
        self._ahead = "peek" if window.blockwise else "right"
        self.decoder = config.look_ahead
        self.encoder = getattr(window, self._ahead)
        self.layer = config.layers - 1
        self.start()

    def scene(self) -> Scene:
        (clip, notes), model = self.opening(), self.model
        context = replace(self._window, **{self._ahead: self.encoder})
        search = replace(model.config.search, look_ahead=self.decoder)
        maps = self.remember(
            "maps", (clip, context, search), lambda: model.decoder_attention(clip.wave, context, search)
        )
        self.layer, frame = min(self.layer, len(maps.cross) - 1), model.encoder.frame_ms / 1000
        rows, stops = token_axis(model, maps.best.tokens), (maps.visible.sum(1) * frame).tolist()
        seconds, (sound, start) = maps.visible.shape[1] * frame, clip.strip_below(rows.start, 0)
        spikes = [(at + 0.5) * frame for at in maps.best.frames]
        hidden = Raster.of(~maps.visible, "hidden", (0, 1))
        marks = [
            sound,
            Image(
                Raster.of(maps.cross[self.layer].mean(0), power=0.5), (0, seconds), (0, rows.start), "weight"
            ),
            Image(hidden, (0, seconds), (0, rows.start), colour=HIDDEN, legend="not read"),
            Points(
                spikes, [u + 0.5 for u in range(len(spikes))], "dots", 2.5, colour=RED, legend="CTC spike"
            ),
        ]
        past = sorted(stop - spike - frame / 2 for stop, spike in zip(stops, spikes, strict=False))
        reads = (
            f" A typical token reads {round(1000 * past[len(past) // 2])} ms past its spike." if past else ""
        )
        return [
            self.slider(
                "decoder", "Past trigger", [0, 1, 2, 3, 4, 6, 8, 12, 18], self.in_frames, self._triggered
            ),
            self.slider(
                "encoder",
                f"Encoder {self._ahead}",
                [0, 1, 2, 3, 4, 6, 8] if context.scout is None else [0],
                self.in_frames,
                context.scout is None,
            ),
            self.slider("layer", "Layer", range(len(maps.cross))),
            Prose(f"Fixed look-ahead: {model.look_ahead(context, search)}.{reads}"),
            self.transcript(" ".join(model.tokens.decode(maps.best.tokens).split()), clip.said),
            Panel(
                "What each token reads",
                clip.along_x("time (s)", seconds),
                replace(rows, start=start),
                marks,
                height=520,
            ),
            *notes,
        ]
