"""Switch a Conformer's parts, and see what each costs and how far the result reaches."""

from dataclasses import replace
from typing import Any

import torch
import traitlets

from asrlab.blocks import Encoder, EncoderConfig
from asrlab.blocks.costs import block_costs
from asrlab.masks import Context
from asrlab.models import Recogniser, load
from asrlab.views.figure import BLUE, GREEN, ORANGE, RED
from asrlab.views.widgets.base import View, menu, setting
from asrlab.views.widgets.scene import INK, Axis, Box, Control, Mark, Panel, Points, Prose, Scene
from asrlab.views.widgets.windows import CHUNKS, reach_panel

_FEED_FORWARD = {
    "two half steps": (["ff/2"], ["ff/2"]),
    "two full steps": (["ff"], ["ff"]),
    "one": ([], ["ff"]),
}
_MIXING = {
    "after attention": ["att", "conv"],
    "before attention": ["conv", "att"],
    "beside attention": ["att|conv"],
    "lightweight": ["att", "lightconv"],
    "none": ["att"],
}
_LOOKS = {
    "ff": ("feed-forward", GREEN),
    "ff/2": ("½ feed-forward", GREEN),
    "att": ("self-attention", BLUE),
    "conv": ("convolution", ORANGE),
    "lightconv": ("lightweight convolution", ORANGE),
    "att|conv": ("attention | convolution", RED),
    "norm": ("LayerNorm", "#999999"),
}
_FIELDS = ("positions", "causal", "kernel", "width", "layers")
_SECONDS = 10  # of audio, for the cost of full attention


class BlockBuilder(View):
    """`start` is a model, its name or an encoder's config. `config` is then what the controls describe."""

    feed_forward = setting(traitlets.Enum(list(_FEED_FORWARD), "two half steps"))
    convolution = setting(traitlets.Enum(list(_MIXING), "after attention"))
    positions = setting(traitlets.Enum(["relative", "absolute", "none"], "relative"))
    causal = setting(traitlets.Bool(False))
    kernel = setting(traitlets.Int(15, min=1))
    width = setting(traitlets.Int(96, min=2))
    layers = setting(traitlets.Int(4, min=1, max=64))
    chunk = setting(traitlets.Int(None, min=1, allow_none=True))

    def __init__(self, start: Recogniser | str | EncoderConfig | None = None) -> None:
        start = load(start, "cpu") if isinstance(start, str) else start or EncoderConfig()
        self._base = base = start.config.encoder if isinstance(start, Recogniser) else start
        parts = [part for part in base.block if part != "norm"]
        found = [
            {"feed_forward": outer, "convolution": inner}
            for outer, (before, after) in _FEED_FORWARD.items()
            for inner, middle in _MIXING.items()
            if before + middle + after == parts
        ]
        if not found:
            raise ValueError(f"the block {base.block} is not a variant of a Conformer or a Transformer")
        super().__init__(
            **found[0],
            **{name: getattr(base, name) for name in _FIELDS},
        )
        self.start()

    @property
    def config(self) -> EncoderConfig:
        before, after = _FEED_FORWARD[self.feed_forward]
        block = (*before, *_MIXING[self.convolution], *after, *["norm"] * ("norm" in self._base.block))
        changes: dict[str, Any] = {"block": block, **{name: getattr(self, name) for name in _FIELDS}}
        return replace(self._base, **changes)

    def scene(self) -> Scene:
        config, context = self.config, Context(self.chunk, self.chunk and 2 * self.chunk)
        with torch.device("meta"):
            encoder = self.remember("encoder", config, lambda: Encoder(config))
        rate = 1000 / encoder.frame_ms
        costs = block_costs(config, keys=3 * self.chunk if self.chunk else round(_SECONDS * rate))
        diagram: list[Mark] = [Points([0.5, 0.5], [-0.5, -0.3], colour=INK)]
        weights, products = list[Mark](), list[Mark]()
        for n, cost in enumerate(costs):
            (name, colour), row = _LOOKS[cost.part], (n - 0.3, n + 0.3)
            diagram += [
                Box((0.08, 0.92), row, name, colour=colour),
                Points([0.5, 0.5], [n + 0.3, n + 0.7], colour=INK),
            ]
            if cost.part != "norm":  # the residual path
                diagram.append(
                    Points(
                        [0.5, 0.98, 0.98, 0.5], [n - 0.43, n - 0.43, n + 0.43, n + 0.43], colour=INK, size=1
                    )
                )
                diagram.append(Points([0.5], [n + 0.43], "rings", 3, colour=INK))
            weights.append(Box((0, cost.parameters / 1e3), row, fill=1, colour=colour))
            products.append(Box((0, cost.products * rate / 1e6), row, fill=1, colour=colour))

        def bars(title: str, unit: str, marks: list[Mark]) -> Panel:
            most = max(mark.x[1] for mark in marks if isinstance(mark, Box))
            return Panel(title, Axis(unit, 0, 1.05 * most), parts, marks, span=4, height=270)

        parts, mixes = Axis("", len(costs) - 0.5, -0.5, []), self.convolution != "none"
        total = sum(weight.numel() for weight in encoder.parameters())
        work = sum(cost.products for cost in costs)
        return [
            menu("feed_forward", "Feed-forward", _FEED_FORWARD),
            menu("convolution", "Convolution", _MIXING),
            menu("positions", "Positions", ["relative", "absolute", "none"]),
            Control("switch", "causal", "Causal", enabled=mixes),
            self.slider("width", "Width", [64, 96, 144, 256, 512]),
            self.slider("kernel", "Kernel", [3, 7, 15, 17, 32, 65], enabled=mixes),
            self.slider("layers", "Layers", [1, 2, 4, 8, 12, 16, 17]),
            self.slider(
                "chunk",
                "Chunk",
                [*CHUNKS, None],
                lambda n: f"{n}, with {2 * n} left" if n else f"all of {_SECONDS} s",
            ),
            Prose(
                f"{total / 1e6:.2f} million parameters. The layers take "
                f"{config.layers * work * rate / 1e6:,.0f} million "
                f"multiplications a second. Look-ahead: {encoder.look_ahead(context)}."
            ),
            Panel(
                "One block, from the top down",
                Axis("○ adds the input back", 0, 1, []),
                parts,
                diagram,
                span=4,
                height=270,
            ),
            bars("Parameters", "thousands", weights),
            bars("Multiplications", "millions a second", products),
            reach_panel(encoder, context, span=12, height=200),
        ]
