"""Blocks built from named parts, and the stack of them, which may give each its own context."""

from collections.abc import Callable
from functools import partial
from typing import Any

from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.convolution import Convolution
from asrlab.blocks.feed_forward import FeedForward, Norm
from asrlab.blocks.front_ends import halving
from asrlab.blocks.parallel import Parallel
from asrlab.blocks.recurrent import BLSTM, LSTM
from asrlab.masks import Context, Window
from asrlab.stages import Chain, Stage

PARTS: dict[str, Callable[[EncoderConfig], Stage]] = {
    "ff": FeedForward,
    "ff/2": partial(FeedForward, step=0.5),
    "att": SelfAttention,
    "conv": Convolution,
    "lightconv": partial(Convolution, lightweight=True),
    "att|conv": Parallel,
    "lstm": LSTM,
    "blstm": BLSTM,
    "norm": Norm,
}


def block(config: EncoderConfig, halve: bool = False) -> Chain:
    """One layer, from the parts that `config.block` names."""
    before = [("halve", halving(config))] if halve else []
    layer = Chain([*before, *((str(index), PARTS[part](config)) for index, part in enumerate(config.block))])
    layer.width = config.width  # even with no parts
    return layer


class Layers(Chain):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__((str(n), block(config, n in config.halve_before)) for n in range(config.layers))
        self.count = config.layers
        self.needs_time_order = bool(config.halve_before or {"lstm", "blstm"} & set(config.block))

    def contexts(self, window: Window) -> list[Context]:
        """One for each layer."""
        contexts = [window] * self.count if isinstance(window, Context) else list(window)
        if len(contexts) != self.count or not all(isinstance(context, Context) for context in contexts):
            raise ValueError(f"give one Context, or one for each of the {self.count} layers")
        if any(context.blockwise for context in contexts):
            if self.needs_time_order:
                raise ValueError("peek and history do not apply to LSTM layers or interleaved subsampling")
            if len({(each.chunk, each.peek, each.history, each.recomputed) for each in contexts}) > 1:
                raise ValueError("with peek or history, all layers must have the same chunks and copies")
        return contexts

    def steps(self, context: Window) -> list[tuple[Stage, Any]]:
        return list(zip(self, self.contexts(context), strict=True))
