"""An encoder as a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.settings import check_fields

FrontEnd = Literal["conv", "speech-transformer", "vgg", "stack", "interleaved", "separable", "cepstra"]

CONFORMER: tuple[str, ...] = ("ff/2", "att", "conv", "ff/2", "norm")
TRANSFORMER: tuple[str, ...] = ("att", "ff")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"swish": F.silu, "relu": F.relu}


@dataclass(frozen=True)
class EncoderConfig:
    """Change it with `dataclasses.replace`; docs/encoders.md has an example of each field.

    Attributes:
        block: the parts of one layer, in order. "ff/2" is a feed-forward module with a half-step
            residual, "att|conv" the two side by side on half the width each, "norm" a LayerNorm,
            "tds" a convolution in `heads` groups.
        expansion: a feed-forward module's hidden width, as a multiple of `width`.
        suppression: γ of weak-attention suppression. 0 is the strongest; None is off.
        kernel: the depthwise convolution's length in frames.
        causal: whether that convolution looks only back. A centred one sees past any mask.
        conv_norm: what follows it. The Conformer paper has BatchNorm.
        statistics: what the features are scaled by: the training set's, or each utterance's own.
        channels: of the front end's convolutions.
        attention_2d: how many of its 2D-attention modules follow the "speech-transformer" front end.
        stack: the "stack" front end joins this many feature frames, and moves on by this many.
        pool: the frames that each of the "vgg" front end's two blocks pools into one.
        halve_before: the layers that begin with convolutions that halve the frame rate.
        pyramid: they do so by joining pairs of frames instead.
        pre_norm: whether each part normalises its input. For post-norm, put "norm" after each instead.
        ahead: the frames of a convolution's kernel that lie in the future, if not half of it or none.
        scout: the layers of a causal network that finds where words end, for `Context.scout`.
        doubled: under `pyramid`, such a layer works on the joined pairs, and only then halves the width.
        languages: the codes that it can be told. Training takes them from the corpus.
        one_hot: whether it is told at its input. An "adapter" part, `bottleneck` wide, is the other way.
        branches: how many times it has its layers, side by side. The heads read their sum.
        shared: the lowest layers, which it has only once, and with them the front end.
        per_speaker: each branch is instead transcribed alone, as one of several speakers.
    """

    width: int = 96
    layers: int = 4
    heads: int = 4
    block: tuple[str, ...] = CONFORMER
    expansion: float = 4
    activation: Literal["swish", "relu"] = "swish"
    positions: Literal["relative", "absolute", "none"] = "relative"
    suppression: float | None = None
    kernel: int = 15
    causal: bool = False
    conv_norm: Literal["layer", "batch"] = "layer"
    features: Literal["plain", "nemo"] = "plain"
    statistics: Literal["fixed", "utterance"] = "fixed"
    front_end: FrontEnd = "conv"
    channels: int = 32
    attention_2d: int = 0
    stack: tuple[int, int] = (4, 3)
    pool: tuple[int, int] = (3, 2)
    halve_before: tuple[int, ...] = ()
    dropout: float = 0.1
    pyramid: bool = False
    pre_norm: bool = True
    ahead: int | None = None
    scout: int = 0
    doubled: bool = False
    languages: tuple[str, ...] = ()
    one_hot: bool = False
    bottleneck: int = 16
    branches: int = 1
    shared: int = 0
    per_speaker: bool = False

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["attention_2d", "ahead", "scout", "shared"])
        if self.front_end == "cepstra" and not self.block:
            return  # features alone
        from asrlab.blocks.layers import PARTS  # which are themselves built from a config

        if not self.block or not set(self.block) <= set(PARTS):
            raise ValueError(f"a block is made of {', '.join(PARTS)}, not {self.block}")
        if self.width % self.heads or self.width % 2:
            raise ValueError(f"the width, {self.width}, must be even and divisible by {self.heads} heads")
        if self.hidden < 1:
            raise ValueError(f"expansion must be positive, not {self.expansion}")
        if self.suppression is not None and not self.suppression >= 0:
            raise ValueError(f"suppression must be 0 or more, or None for off, not {self.suppression}")
        if self.attention_2d and self.front_end != "speech-transformer":
            raise ValueError("attention_2d belongs to the front end 'speech-transformer'")
        if len(self.stack) != 2 or min(self.stack) < 1:
            raise ValueError(f"stack is a count of frames and a stride, each 1 or more, not {self.stack}")
        if len(self.pool) != 2 or min(self.pool) < 1:
            raise ValueError(f"pool is two counts of frames, each 1 or more, not {self.pool}")
        if not set(self.halve_before) <= set(range(self.layers)):
            raise ValueError(
                f"halve_before must name layers from 0 to {self.layers - 1}, not {self.halve_before}"
            )
        if self.ahead is not None and (self.causal or self.ahead >= self.kernel):
            raise ValueError(f"ahead must be below the kernel's {self.kernel} frames, and excludes causal")
        convolves = any("conv" in part or part == "tds" for part in self.block)
        if self.scout and (self.halve_before or "blstm" in self.block or (convolves and self.future)):
            raise ValueError("with a scout, layers keep one frame rate and only attention looks ahead")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}")
        if self.doubled and not self.pyramid:
            raise ValueError("doubled needs pyramid")
        if self.shared >= self.layers or (self.branches == 1 and (self.shared or self.per_speaker)):
            raise ValueError("shared and per_speaker need two branches or more, with a layer of their own")
        if self.branches > 1 and (self.scout or self.needs_language):
            raise ValueError("an encoder with branches has no scout, and is not told the language")

    @property
    def needs_language(self) -> bool:
        return self.one_hot or "adapter" in self.block

    @property
    def hidden(self) -> int:
        return round(self.expansion * self.width)

    @property
    def future(self) -> int:
        """The frames that a block's convolution reads past its own."""
        return (0 if self.causal else (self.kernel - 1) // 2) if self.ahead is None else self.ahead

    def for_labels(self, layers: int, **changes: Any) -> "EncoderConfig":
        """Plain pre-norm layers of the same sizes, for a decoder or a predictor."""
        same = {
            name: getattr(self, name) for name in ("width", "heads", "expansion", "activation", "dropout")
        }
        return EncoderConfig(layers=layers, block=TRANSFORMER, **same | changes)

    def input_norm(self) -> nn.Module:
        return nn.LayerNorm(self.width) if self.pre_norm else nn.Identity()


# The "encoder" of a GMM-HMM learns nothing.
CEPSTRAL = EncoderConfig(39, 1, 1, (), positions="none", statistics="utterance", front_end="cepstra")
