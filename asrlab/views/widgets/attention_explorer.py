"""Every attention map of a model, for one clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import traitlets

from asrlab.audio import Audio
from asrlab.models import Recogniser
from asrlab.views.figure import ORANGE
from asrlab.views.widgets.base import menu, setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import Axis, Box, Image, Mark, Panel, Prose, Raster, Scene
from asrlab.views.widgets.token_axes import token_axis

_MOST_CELLS = 4e6  # over all the maps, which the page holds so that switching needs no Python


class _Maps(NamedTuple):
    rasters: list[list[Raster]]  # by layer and head
    x: Axis
    y: Axis
    extent: tuple[float, float]
    sound: Sequence[Mark] = ()
    notes: Sequence[Prose] = ()


class AttentionExplorer(Listening):
    """A grid of all layers and heads, one of them enlarged. Hover for a weight; click to hear a moment.

    `kind` is "encoder" or, for a model with a decoder, "decoder" or "cross".
    """

    painted_in_page = ("layer", "head")
    kind = setting(traitlets.Enum(["encoder", "decoder", "cross"], "encoder"))
    layer = setting(traitlets.Int(0, min=0))
    head = setting(traitlets.Int(0, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, kind: str = "encoder"
    ) -> None:
        super().__init__(model, audio, None, kind=kind)
        config = self.model.config
        self.layer = (
            config.decoder.layers if config.decoder and kind != "encoder" else config.encoder.layers
        ) // 2
        self.start()

    def scene(self) -> Scene:
        maps = self.remember(
            "maps", (self.clip, self.kind), self._encoder if self.kind == "encoder" else self._decoder
        )
        layers, heads = len(maps.rasters), len(maps.rasters[0])
        self.layer, self.head = min(self.layer, layers - 1), min(self.head, heads - 1)
        small, large = list[Mark](), list(maps.sound)
        for layer, row in enumerate(maps.rasters):
            for head, raster in enumerate(row):
                this = {"layer": layer, "head": head}
                x = (head - 0.46, head + 0.46)
                y = (layer - 0.46, layer + 0.46)
                small += [
                    Image(raster, x, y),
                    Box(x, y, sets=this),
                    Box(x, y, fill=0, colour=ORANGE, when=this),
                ]
                large.append(Image(raster, (0, maps.extent[0]), (0, maps.extent[1]), "weight", when=this))
        tall = min(540, 45 + layers * min(130, 215 // heads))  # about square
        across = Axis("head", -0.5, heads - 0.5, [(n, str(n)) for n in range(heads)])
        down = Axis("layer", layers - 0.5, -0.5, [(n, str(n)) for n in range(layers)])
        return [
            menu("kind", "Attention", ["encoder", "decoder", "cross"][: 3 if self.model.decoder else 1]),
            self.slider("layer", "Layer", range(layers)),
            self.slider("head", "Head", range(heads)),
            Panel("All heads", across, down, small, span=4, height=tall),
            Panel("Where each row looks", maps.x, maps.y, large, span=8, height=540),
            *maps.notes,
        ]

    def _encoder(self) -> _Maps:
        encoder, wave = self.model.encoder, self.clip.wave
        if not encoder.attention_layers:
            raise ValueError("this model's encoder has no attention layers")
        most = min(512, int((_MOST_CELLS / encoder.attention_layers / encoder.config.heads) ** 0.5))
        layers = encoder.attention(wave[None], None, self.model.config.window(None))
        rasters = [[Raster.of(head, power=0.5, most=most) for head in layer.weights[0]] for layer in layers]
        seconds = encoder.length(len(wave)) * encoder.frame_ms / 1000
        x, y, sound = self.clip.around(seconds, self.model.transcribe(wave).words)
        return _Maps(rasters, x, y, (seconds, seconds), sound)

    def _decoder(self) -> _Maps:
        clip, notes = self.opening()
        maps = self.model.decoder_attention(clip.wave)
        weights = maps.own if self.kind == "decoder" else maps.cross
        rows = token_axis(self.model, maps.best.tokens)
        rasters = [[Raster.of(head, power=0.5) for head in layer] for layer in weights]
        if self.kind == "decoder":
            read = token_axis(self.model, maps.best.tokens, read=True)
            return _Maps(rasters, read, rows, (rows.start, rows.start), notes=notes)
        seconds = weights.shape[3] * self.model.encoder.frame_ms / 1000
        sound, start = clip.strip_below(rows.start, 0)
        x = clip.along_x("time (s)", seconds, self.model.transcribe(clip.wave).words)
        return _Maps(rasters, x, replace(rows, start=start), (seconds, rows.start), [sound], notes)
