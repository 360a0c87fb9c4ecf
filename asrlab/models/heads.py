"""What may stand on the encoder besides a CTC head, as values."""

from dataclasses import dataclass
from typing import Literal

from asrlab.settings import check_fields


@dataclass(frozen=True)
class DecoderConfig:
    """A Transformer decoder, with the encoder's width, heads, feed-forward size and dropout.

    Attributes:
        attention: which frames a label reads. "full" is all of them; "triggered" is those up to
            `look_ahead` frames past its CTC spike; "monotonic" is those up to an end point of its own choice.
    """

    layers: int = 2
    attention: Literal["full", "triggered", "monotonic"] = "full"
    look_ahead: int = 0

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["look_ahead"])
        if self.look_ahead and self.attention != "triggered":
            raise ValueError("look_ahead belongs to triggered attention")


@dataclass(frozen=True)
class TransducerConfig:
    """A predictor, which reads the labels so far, and a joiner.

    Attributes:
        layers, width: the predictor's. A Transformer one has the encoder's heads and expansion.
        embedding: the width of a label's vector.
        left: the earlier labels that each Transformer layer sees; None is all of them, up to 512.
        joiner: its hidden width.
        monotonic: every frame writes exactly one symbol, label or blank, as in RNA.
        block: frames that are joined at once. Above 1, the predictor attends within each block and
            the blank ends the block, as in the Neural Transducer.
    """

    predictor: Literal["lstm", "transformer"] = "lstm"
    layers: int = 1
    width: int = 64
    embedding: int = 64
    left: int | None = None
    joiner: int = 96
    activation: Literal["tanh", "relu"] = "tanh"
    monotonic: bool = False
    block: int = 1

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["left"])
        if self.left is not None and self.predictor != "transformer":
            raise ValueError("left, the label context, belongs to a Transformer predictor")
        if self.monotonic and self.block > 1:
            raise ValueError("a monotonic transducer writes once a frame, so its block must be 1")


@dataclass(frozen=True)
class HmmConfig:
    """Three-state HMMs of phones or letters, whose states are scored by Gaussians or by the network.

    Attributes:
        units: silence, then the phones.
        dictionary: a line for each pronunciation, the word first. With none, words are spelled.
        states: after tying.
        gaussians: the most in a state; None for a hybrid.
    """

    units: tuple[str, ...]
    dictionary: tuple[str, ...]
    states: int
    gaussians: int | None

    def __post_init__(self) -> None:
        check_fields(self)
        if unknown := {unit for line in self.dictionary for unit in line.split()[1:]} - set(self.units):
            raise ValueError(f"the dictionary has the unit {min(unknown)!r}, which the model lacks")
