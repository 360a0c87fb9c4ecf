"""An encoder as a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import torch.nn.functional as F
from torch import Tensor

from asrlab.settings import check_fields

Part = Literal["ff", "ff/2", "att", "conv", "lightconv", "att|conv", "lstm", "blstm", "norm"]
FrontEnd = Literal["conv", "speech-transformer", "vgg", "stack", "interleaved", "separable", "cepstra"]

CONFORMER: tuple[Part, ...] = ("ff/2", "att", "conv", "ff/2", "norm")
TRANSFORMER: tuple[Part, ...] = ("att", "ff")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"swish": F.silu, "relu": F.relu}


@dataclass(frozen=True)
class EncoderConfig:
    """Change it with `dataclasses.replace`; docs/encoders.md has an example of each field.

    Attributes:
        block: the parts of one layer, in order. "ff/2" is a feed-forward module with a half-step
            residual, "att|conv" the two side by side on half the width each, "norm" a LayerNorm.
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
    """

    width: int = 96
    layers: int = 4
    heads: int = 4
    block: tuple[Part, ...] = CONFORMER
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

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["attention_2d"])
        if self.front_end == "cepstra" and not self.block:
            return  # features alone
        if not self.block or not set(self.block) <= set(get_args(Part)):
            raise ValueError(f"a block is made of {', '.join(get_args(Part))}, not {self.block}")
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
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}")

    @property
    def hidden(self) -> int:
        return round(self.expansion * self.width)


# The "encoder" of a GMM-HMM learns nothing.
CEPSTRAL = EncoderConfig(39, 1, 1, (), positions="none", statistics="utterance", front_end="cepstra")
