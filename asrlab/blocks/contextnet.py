"""ContextNet's block (Han 2020): convolutions alone, which learn of the whole utterance from its mean."""

import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks.batch_norm import MaskedBatchNorm
from asrlab.blocks.config import ACTIVATIONS, EncoderConfig
from asrlab.blocks.convolution import in_groups
from asrlab.blocks.linear import Linear
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Windowed

_CONVOLUTIONS = 5
_SQUEEZE = 8


class ContextNetBlock(Windowed):
    """activation(SE(five separable convolutions of x) + projection of x)."""

    cannot_stream = "its channels are scaled by the whole utterance's mean"

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        width, self.activation = config.width, ACTIVATIONS[config.activation]
        self.width, self.padding = width, (0, 0, config.kernel - 1 - config.future, config.future)
        layers, narrow = range(_CONVOLUTIONS), max(1, width // _SQUEEZE)
        self.depthwise = nn.ModuleList(
            nn.Conv1d(width, width, config.kernel, groups=width, bias=False) for _ in layers
        )
        self.pointwise = nn.ModuleList(Linear(width, width, bias=False) for _ in layers)
        self.norms = nn.ModuleList(MaskedBatchNorm(width) for _ in layers)
        self.squeeze, self.excite, self.project = (
            Linear(width, narrow),
            Linear(narrow, width),
            Linear(width, width),
        )

    def needs(self, output: int, context: Context) -> Span:
        return Span(0, None)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        real, values = cache.is_real(cache.arange(outputs)), cache.take_real(outputs)
        for depthwise, pointwise, norm in zip(self.depthwise, self.pointwise, self.norms, strict=True):
            mixed = in_groups(F.pad(values, self.padding), depthwise.get_parameter("weight"), None)
            values = self.activation(norm(pointwise(mixed), real)) * real[..., None]
        mean = values.sum(1, keepdim=True) / cache.lengths.clamp(min=1)[:, None, None]
        gates = self.excite(self.activation(self.squeeze(mean))).sigmoid()
        return self.activation(values * gates + self.project(cache.take(outputs))).to(
            self.project.weight.dtype
        )
