"""What may stand on the encoder besides a CTC head, as values."""

from dataclasses import dataclass
from typing import Literal

from asrlab.settings import check_fields


@dataclass(frozen=True)
class DecoderConfig:
    """A decoder, with the encoder's width, feed-forward size and dropout.

    Attributes:
        attention: which frames a label reads. "full" is all of them; "triggered" is those up to
            `look_ahead` frames past its CTC spike; "monotonic" is those up to an end point of its own choice;
            "chunkwise" is the `chunk` frames before such a point (MoChA); "counted" is those up to the end
            of the `chunk` in which a predictor counts it (SCAMA); "scouted" is those up to the scout's
            first boundary from its CTC spike on.
        kind: "lstm" is recurrent (LAS); "mixed" attends to frames and labels at once (SMAD); "parallel"
            writes every position at once, after `summariser` layers that read the frames (LASO).
        length: a parallel decoder's positions. Training raises it to fit the longest transcript.
        heads: if not the encoder's.
        encoder_layers: its own, with full attention, between the shared encoder and itself.
        read_every: only one layer in this many reads the frames.
        timing: two heads learn to point at each word's start and end, and give the word times.
        width: if not the encoder's.
        branches: how many attentions read the frames in each layer, one for each of the encoder's branches.
        by_family: there is a decoder for each family of the corpus's languages.
    """

    layers: int = 2
    attention: Literal["full", "triggered", "monotonic", "chunkwise", "counted", "scouted"] = "full"
    look_ahead: int = 0
    kind: Literal["transformer", "lstm", "mixed", "parallel"] = "transformer"
    chunk: int | None = None
    summariser: int = 2
    length: int = 1
    heads: int | None = None
    encoder_layers: int = 0
    read_every: int = 1
    timing: bool = False
    width: int | None = None
    branches: int = 1
    by_family: bool = False

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["look_ahead", "encoder_layers"])
        if self.look_ahead and self.attention != "triggered":
            raise ValueError("look_ahead belongs to triggered attention")
        if (self.chunk is None) == (self.attention in ("chunkwise", "counted")):
            raise ValueError("chunkwise and counted attention need a chunk, and no other kind takes one")
        if self.attention != "full" and (self.kind != "transformer" or self.encoder_layers or self.timing):
            raise ValueError(
                f"{self.attention} attention needs a transformer with no encoder_layers or timing"
            )
        if self.read_every > 1 and self.kind != "transformer":
            raise ValueError("read_every belongs to a transformer decoder")
        if (self.width or self.branches > 1 or self.by_family) and (self.attention != "full" or self.timing):
            raise ValueError("width, branches and by_family need full attention, with no timing")
        if self.branches > 1 and (self.kind != "transformer" or self.encoder_layers or self.width):
            raise ValueError("branches belong to a transformer with no encoder_layers or width of its own")
        if self.by_family and self.kind == "parallel":
            raise ValueError("by_family does not apply to a parallel decoder")

    @property
    def triggered(self) -> bool:
        """Whether CTC says when each label is due."""
        return self.attention in ("triggered", "scouted")

    @property
    def scans(self) -> bool:
        """Whether each label looks for its own end point, from the last label's on."""
        return self.attention in ("monotonic", "chunkwise")

    @property
    def online(self) -> bool:
        """Whether a search by label can go on before the audio ends."""
        return self.scans or self.attention == "counted"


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
