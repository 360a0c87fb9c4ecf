"""The parts of a block that treat each frame alone."""

from torch import Tensor, nn

from asrlab.blocks.config import ACTIVATIONS, EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.fusing import fusable
from asrlab.blocks.linear import Linear
from asrlab.stages import Stage


class FeedForward(Stage):
    """x + step · FFN(x). A Conformer has two with step ½, around the rest like a macaron."""

    def __init__(self, config: EncoderConfig, step: float = 1.0) -> None:
        super().__init__()
        self.width, self.step = config.width, step
        self.norm = config.input_norm()
        self.expand = Linear(config.width, config.hidden)
        self.project = Linear(config.hidden, config.width)
        self.activation, self.dropout = ACTIVATIONS[config.activation], Dropout(config.dropout)

    @fusable
    def transform(self, values: Tensor) -> Tensor:
        hidden = self.dropout(self.activation(self.expand(self.norm(values))))
        return values.add(self.dropout(self.project(hidden)), alpha=self.step)


class Norm(Stage):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.norm = nn.LayerNorm(config.width)

    @fusable
    def transform(self, values: Tensor) -> Tensor:
        return self.norm(values)
