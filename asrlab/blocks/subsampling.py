"""The stages that front ends are made of. Between them, a frame is bands × channels, flattened."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks.batch_norm import MaskedBatchNorm
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.linear import Linear
from asrlab.masks import Context, Index, Span
from asrlab.stages import Cache, Stage, Windowed


@dataclass(frozen=True)
class Kernel:
    """A convolution over time and frequency; pairs are in that order."""

    size: tuple[int, int] = (3, 3)
    stride: tuple[int, int] = (1, 1)
    causal: bool = False
    separable: bool = False  # depthwise, then pointwise
    batch_norm: bool = False
    round_up: bool = False  # pad an incomplete last stride, rather than drop it


class Convolve(Windowed):
    def __init__(self, bands: int, channels_in: int, channels_out: int, kernel: Kernel) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, kernel.stride[0]
        self.past = kernel.size[0] - 1 if kernel.causal else kernel.size[0] // 2
        self.bands, self.channels = -(-bands // kernel.stride[1]), channels_out
        self.width = self.bands * channels_out
        middle, groups = (channels_in, channels_in) if kernel.separable else (channels_out, 1)
        padding = (0, kernel.size[1] // 2)
        self.convolution = nn.Conv2d(channels_in, middle, kernel.size, kernel.stride, padding, groups=groups)
        self.pointwise = nn.Conv2d(middle, channels_out, 1) if kernel.separable else nn.Identity()
        self.norm = MaskedBatchNorm(channels_out) if kernel.batch_norm else None

    def length(self, frames: Index) -> Index:
        return (frames + self.kernel.round_up * (self.stride - 1)) // self.stride

    def needs(self, output: int, context: Context) -> Span:
        first = self.stride * output - self.past
        return Span(first, first + self.kernel.size[0] - 1)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        reads_padding = self.kernel.round_up or self.kernel.size[0] - self.past > self.stride
        take = cache.take_real if reads_padding or cache.begins is not None else cache.take
        image = take(self.inputs(outputs, context)).unflatten(2, (-1, self.convolution.in_channels))
        image = self.pointwise(self.convolution(image.permute(0, 3, 1, 2)))
        if self.norm is not None:
            real = cache.arange(outputs) < self.length(cache.lengths)[:, None]
            image = self.norm(image.permute(0, 2, 3, 1), real).permute(0, 3, 1, 2)
        return image.relu_().permute(0, 2, 3, 1).flatten(2)


class MaxPool(Windowed):
    """The largest of `frames` frames and two bands."""

    def __init__(self, bands: int, channels: int, frames: int) -> None:
        super().__init__()
        self.bands, self.channels, self.stride = bands // 2, channels, frames
        self.width = self.bands * channels

    def needs(self, output: int, context: Context) -> Span:
        return Span(self.stride * output, self.stride * (output + 1) - 1)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        image = (
            cache.take(self.inputs(outputs, context)).unflatten(2, (-1, self.channels)).permute(0, 3, 1, 2)
        )
        return F.max_pool2d(image, (self.stride, 2)).permute(0, 2, 3, 1).flatten(2)


class Stack(Windowed):
    """Every `stride` frames, the latest `count` end to end."""

    def __init__(self, width: int, count: int, stride: int) -> None:
        super().__init__()
        self.width, self.count, self.stride = width * count, count, stride

    def needs(self, output: int, context: Context) -> Span:
        return Span(self.stride * (output + 1) - self.count, self.stride * (output + 1) - 1)

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        return cache.take_real(self.inputs(outputs, context)).unfold(1, self.count, self.stride).mT.flatten(2)


class Project(Stage):
    def __init__(self, width_in: int, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.linear = Linear(width_in, config.width)
        self.dropout = Dropout(config.dropout)

    def transform(self, values: Tensor) -> Tensor:
        # Under autocast, the residual stream still keeps the weights' precision.
        return self.dropout(self.linear(values)).to(self.linear.bias.dtype)
