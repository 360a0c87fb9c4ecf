"""Blocks built from named parts, and the stack of them, which may give each its own context."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.branches import branched
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.contextnet import ContextNetBlock
from asrlab.blocks.convolution import Convolution, TimeDepthSeparable
from asrlab.blocks.feed_forward import FeedForward, Norm
from asrlab.blocks.front_ends import halving
from asrlab.blocks.languages import Adapter
from asrlab.blocks.parallel import Parallel
from asrlab.blocks.recurrent import BLSTM, LSTM
from asrlab.blocks.scout import Scout
from asrlab.blocks.subsampling import Project, Stack
from asrlab.masks import Context, Span, Window
from asrlab.stages import Chain, Frames, Stage

PARTS: dict[str, Callable[[EncoderConfig], Stage]] = {
    "ff": FeedForward,
    "ff/2": partial(FeedForward, step=0.5),
    "att": SelfAttention,
    "conv": Convolution,
    "lightconv": partial(Convolution, lightweight=True),
    "att|conv": Parallel,
    "tds": TimeDepthSeparable,
    "lstm": LSTM,
    "blstm": BLSTM,
    "contextnet": ContextNetBlock,
    "adapter": Adapter,
    "norm": Norm,
}


def block(config: EncoderConfig, halve: bool = False, forks: bool = False) -> Chain:
    """One layer, from the parts that `config.block` names."""
    doubled = halve and config.doubled  # Li 2021
    inner = replace(config, width=2 * config.width) if doubled else config
    makers: dict[str, Callable[[], Stage]] = {
        str(index): partial(PARTS[part], inner) for index, part in enumerate(config.block)
    }
    if doubled:
        makers = {
            "halve": partial(Stack, config.width, 2, 2),
            **makers,
            "narrow": partial(Project, inner.width, config),
        }
    elif halve:
        makers = {"halve": partial(halving, config), **makers}
    layer = Chain(
        (name, branched(make, config, forks and n == 0)) for n, (name, make) in enumerate(makers.items())
    )
    layer.width = config.branches * config.width  # even with no parts
    return layer


class Layers(Chain):
    def __init__(self, config: EncoderConfig) -> None:
        below = replace(config, branches=1, shared=0, per_speaker=False)
        super().__init__(
            (
                str(n),
                block(
                    below if n < config.shared else config, n in config.halve_before, 0 < n == config.shared
                ),
            )
            for n in range(config.layers)
        )
        self.count = config.layers
        self.needs_time_order = bool(
            config.halve_before or {"lstm", "blstm", "contextnet"} & set(config.block)
        )
        self.only_attention_mixes = (
            set(config.block) <= {"att", "ff", "ff/2", "norm"} and config.branches == 1
        )
        self.scout: Scout | None = None
        if config.scout:
            sizes = replace(config, layers=config.scout, scout=0, suppression=None)
            self.scout = Scout(Layers(sizes))
        for part in [part for part in self.modules() if isinstance(part, SelfAttention)][:1]:
            part.lowest = True

    def contexts(self, window: Window) -> list[Context]:
        """One for each layer."""
        contexts = [window] * self.count if isinstance(window, Context) else list(window)
        if len(contexts) != self.count or not all(isinstance(context, Context) for context in contexts):
            raise ValueError(f"give one Context, or one for each of the {self.count} layers")
        if any(context.blockwise for context in contexts):
            if self.needs_time_order:
                raise ValueError(
                    "peek and history do not apply to LSTM or ContextNet layers, or interleaved subsampling"
                )
            if (
                len(
                    {
                        (each.chunk, each.peek, each.history, each.recomputed, each.inherit)
                        for each in contexts
                    }
                )
                > 1
            ):
                raise ValueError("with peek or history, all layers must have the same chunks and copies")
        if any(context.inherit for context in contexts) and not self.only_attention_mixes:
            raise ValueError("inherit applies to blocks of attention and feed-forward modules alone")
        if any(context.scout is not None for context in contexts):
            if self.scout is None:
                raise ValueError("this encoder has no scout")
            if len(set(contexts)) > 1:
                raise ValueError("with a scout, all layers must have the same window")
        return contexts

    def needs(self, output: int, context: Window) -> Span:
        first, last = super().needs(output, context)
        if (own := self.contexts(context)[0]).scout is not None:
            # However deep, no frame sees past its chunk. Where that began depends on all earlier ones.
            return Span(0, own.bounds(output)[1])
        return Span(first, last)

    def forward(
        self, frames: Frames, context: Window, state: list[Any] | None = None
    ) -> tuple[Frames, list[Any]]:
        own = context if isinstance(context, Context) else context[0]
        if own.scout is None or self.scout is None:
            return super().forward(frames, context, state)
        waiting, inner = state or (None, None)
        whole, chunks, waiting = self.scout(frames, own, waiting)
        frames, inner = super().forward(whole, chunks, inner)
        return replace(frames, scouted=whole.scouted), [waiting, inner]

    def steps(self, context: Window) -> list[tuple[Stage, Any]]:
        return list(zip(self, self.contexts(context), strict=True))
