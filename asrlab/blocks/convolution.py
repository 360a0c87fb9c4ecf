"""Convolutions over time: the Conformer's module, and the time-depth separable one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks.batch_norm import MaskedBatchNorm
from asrlab.blocks.config import ACTIVATIONS, EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.fusing import fusable
from asrlab.blocks.linear import Linear
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Windowed


class _OverTime(Windowed):
    """A residual part whose second cached part is convolved, under any window."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.future, self.past = config.width, config.future, config.kernel - 1 - config.future
        self.norm, self.dropout = config.input_norm(), Dropout(config.dropout)
        self.activation = ACTIVATIONS[config.activation]

    def convolve(self, values: Tensor) -> Tensor:
        """[B, past + N + future, width] to [B, N, width]."""
        raise NotImplementedError

    def finish(self, mixed: Tensor, real: Tensor) -> Tensor:
        """What is added to the residual, [B, N, width]. `real` [B, N] is False for padding."""
        raise NotImplementedError

    def needs(self, output: int, context: Context) -> Span:
        if not context.blockwise:
            return Span(output - self.past, output + self.future)
        first, last = context.bounds(output)
        if context.history != "recompute":
            first = context.position(max(0, context.frames(range(output, output + 1)).start - self.past))
        return Span(first, last)

    def own_parts(self, context: Context) -> int:
        return 0 if context.history == "detach" else 1

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        real = cache.is_real(context.slots(cache.arange(outputs)).frame)
        if context.blockwise:
            chunks = (cache.take(outputs, part=1) * real[..., None]).unflatten(1, (-1, context.size))
            windows = F.pad(
                torch.cat([self._history(cache, outputs, context), chunks], 2), (0, 0, 0, self.future)
            )
            mixed = self.convolve(windows.flatten(0, 1)).reshape(len(chunks), -1, self.width)
        else:
            mixed = self.convolve(cache.take_real(self.inputs(outputs, context), part=1))
        return self._added(cache.take(outputs), mixed, real)

    @fusable
    def _added(self, residual: Tensor, mixed: Tensor, real: Tensor) -> Tensor:
        return residual + self.dropout(self.finish(mixed, real))

    def _history(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        """[B, chunks, past, width]: the frames before each chunk, which copies have moved out of reach."""
        gated = cache.parts[1]
        if context.history == "recompute":
            return gated.new_zeros(len(gated), len(outputs) // context.size, self.past, self.width)
        if context.history == "detach" and torch.is_grad_enabled():
            _, gated = self.prepare(cache.parts[0].detach())
        starts = context.slots(cache.arange(outputs)[:: context.size]).frame
        before = starts[:, None] + cache.arange(range(-self.past, 0))
        positions = context.position(before.clamp(min=0)) - cache.start
        history = gated.index_select(1, positions.flatten()) * cache.is_real(before.flatten())[..., None]
        return history.unflatten(1, before.shape)


class Convolution(_OverTime):
    """x + Conv(x): pointwise, GLU, depthwise over time, norm, Swish, pointwise (Gulati 2020).

    A `lightweight` one has a single kernel for each head's channels, whose taps are a softmax (Wu 2019).
    """

    def __init__(self, config: EncoderConfig, lightweight: bool = False) -> None:
        super().__init__(config)
        width = config.width
        self.lightweight, kernels = lightweight, config.heads if lightweight else width
        self.expand = Linear(width, 2 * width)
        self.depthwise = nn.Conv1d(kernels, kernels, config.kernel, groups=kernels, bias=not lightweight)
        self.inner_norm = MaskedBatchNorm(width) if config.conv_norm == "batch" else nn.LayerNorm(width)
        self.project = Linear(width, width)

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        return values, self._gated(values)

    @fusable
    def _gated(self, values: Tensor) -> Tensor:
        return F.glu(self.expand(self.norm(values)))

    def convolve(self, values: Tensor) -> Tensor:
        taps: Tensor = self.depthwise.weight
        if self.lightweight:
            taps = taps.softmax(-1).repeat_interleave(self.width // len(taps), dim=0)
        return in_groups(values, taps, self.depthwise.bias)

    def finish(self, mixed: Tensor, real: Tensor) -> Tensor:
        masked = isinstance(self.inner_norm, MaskedBatchNorm)
        return self.project(
            self.activation(self.inner_norm(mixed, real) if masked else self.inner_norm(mixed))
        )


class TimeDepthSeparable(_OverTime):
    """x + activation(Conv(x)), where channels mix only within their group (Pratap 2020)."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        self.grouped = nn.Conv1d(config.width, config.width, config.kernel, groups=config.heads)

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        return values, self.norm(values)

    def convolve(self, values: Tensor) -> Tensor:
        return in_groups(values, self.grouped.weight, self.grouped.bias)

    def finish(self, mixed: Tensor, real: Tensor) -> Tensor:
        return self.activation(mixed)

    def band(self, frames: int) -> Tensor:
        """[groups, frames, frames]: the share of each group's squared weights that row t puts on a frame."""
        taps = self.grouped.weight.unflatten(0, (self.grouped.groups, -1)).square().sum((1, 2))
        places = torch.arange(frames, device=taps.device)
        offsets = (places - places[:, None] + self.past).clamp(-1, taps.shape[1])
        return F.pad(taps / taps.sum(1, keepdim=True), (0, 1))[:, offsets]


def in_groups(values: Tensor, taps: Tensor, bias: Tensor | None) -> Tensor:
    """Frames [B, N, width] convolved with taps [width, channels in a group, kernel], without padding."""
    # As an image one column wide, the frames are already in the channels-last order of the fast kernels.
    image = values[:, :, None].permute(0, 3, 1, 2)
    mixed = F.conv2d(image, taps[..., None], bias, groups=len(taps) // taps.shape[1])
    return mixed.permute(0, 2, 3, 1).squeeze(2)
