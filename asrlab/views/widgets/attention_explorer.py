"""Every attention map of a model, for one clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import traitlets
from torch import Tensor

from asrlab.audio import Audio
from asrlab.blocks.convolution import TimeDepthSeparable
from asrlab.models import Recogniser
from asrlab.views.figure import GREEN, ORANGE
from asrlab.views.widgets.base import menu, setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import INK, Axis, Box, Image, Mark, Panel, Points, Prose, Raster, Scene
from asrlab.views.widgets.token_axes import token_axis

_MOST_CELLS = 4e6  # over all the maps, which the page holds so that switching needs no Python
_SLOT = 3  # a memory slot is drawn this many frames wide


class _Maps(NamedTuple):
    rasters: list[list[Raster]]  # by layer and head
    x: Axis
    y: Axis
    extent: tuple[float, float]
    sound: Sequence[Mark] = ()
    notes: Sequence[Prose] = ()
    above: Sequence[Mark] = ()


class AttentionExplorer(Listening):
    """A grid of all layers and heads, one of them enlarged. Hover for a weight; click to hear a moment.

    `kind` is "encoder" or, for a model with a decoder, "decoder" or "cross"; by default its first.
    Memory slots stand to the right of the frames, and a scout's boundaries are dashed. For a TDS encoder,
    the maps are the strengths of its kernels.
    """

    painted_in_page = ("layer", "head")
    kind = setting(traitlets.Enum(["encoder", "decoder", "cross"], "encoder"))
    layer = setting(traitlets.Int(0, min=0))
    head = setting(traitlets.Int(0, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, kind: str | None = None
    ) -> None:
        super().__init__(model, audio, None)
        config = self.model.config
        self._kernels = [
            part for part in self.model.encoder.modules() if isinstance(part, TimeDepthSeparable)
        ]
        present = {
            "encoder": self.model.encoder.attention_layers or self._kernels,
            "decoder": config.decoder and config.decoder.kind != "lstm",
            "cross": config.decoder,
        }
        self._kinds = [name for name, has in present.items() if has] or ["encoder"]
        self.kind = kind = kind or self._kinds[0]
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
            menu("kind", "Attention", self._kinds),
            self.slider("layer", "Layer", range(layers)),
            self.slider("head", "Head", range(heads)),
            Panel("All heads", across, down, small, span=4, height=tall),
            Panel("Where each row looks", maps.x, maps.y, [*large, *maps.above], span=8, height=540),
            *maps.notes,
        ]

    def _encoder(self) -> _Maps:
        encoder, wave, window = self.model.encoder, self.clip.wave, self.model.config.window(None)
        count, frames = encoder.attention_layers or len(self._kernels), encoder.length(len(wave))
        if not count:
            raise ValueError("this model's encoder has no attention layers")
        most = min(512, int((_MOST_CELLS / count / encoder.config.heads) ** 0.5))
        layers = (
            (
                _with_slots(maps.weights[0], maps.memory)
                for maps in encoder.attention(wave[None], None, window)
            )
            if encoder.attention_layers
            else (kernel.band(frames) for kernel in self._kernels)
        )
        rasters = [[Raster.of(head, power=0.5, most=most) for head in layer] for layer in layers]
        own, frame = encoder.blocks.contexts(window)[0], encoder.frame_ms / 1000
        seconds = wide = frames * frame
        x, y, sound = self.clip.around(seconds, self.model.transcribe(wave).words)
        above, notes = list[Mark](), list[Prose]()  # a legend would cover the words
        if own.remembers and own.chunk and encoder.attention_layers:
            wide += _SLOT * -(-frames // own.chunk) * frame
            above = [Box((seconds, wide), (0, seconds), fill=0, colour=GREEN)]
            notes = [Prose("The green frame holds the memory, a slot for each chunk.")]
        if own.scout is not None:
            ends = ((self.model.boundaries(wave).ends.nonzero()[:, 0] + 1) * frame).tolist()
            across, down = [t for end in ends for t in (end, end, None)], [0, seconds, None] * len(ends)
            above = [Points(across, down, "dashes", 1, colour=INK)]
            notes = [Prose("The dashes are the scout's boundaries.")]
        if not encoder.attention_layers:
            notes = [Prose("No attention here: each map is a group's fixed kernel.")]
        return _Maps(rasters, replace(x, stop=wide), y, (wide, seconds), sound, notes, above)

    def _decoder(self) -> _Maps:
        clip, notes = self.opening()
        maps = self.model.decoder_attention(clip.wave)
        weights = maps.own if self.kind == "decoder" else maps.cross
        if not len(weights):
            raise ValueError("a recurrent decoder does not attend to its own labels")
        rows = token_axis(self.model, maps.best.tokens)
        rasters = [[Raster.of(head, power=0.5) for head in layer] for layer in weights]
        if self.kind == "decoder":
            read = token_axis(self.model, maps.best.tokens, read=True)
            return _Maps(rasters, read, rows, (rows.start, rows.start), notes=notes)
        seconds = weights.shape[3] * self.model.encoder.frame_ms / 1000
        sound, start = clip.strip_below(rows.start, 0)
        x = clip.along_x("time (s)", seconds, self.model.transcribe(clip.wave).words)
        return _Maps(rasters, x, replace(rows, start=start), (seconds, rows.start), [sound], notes)


def _with_slots(weights: Tensor, memory: Tensor | None) -> Tensor:
    return weights if memory is None else torch.cat([weights, memory[0].repeat_interleave(_SLOT, -1)], dim=-1)
