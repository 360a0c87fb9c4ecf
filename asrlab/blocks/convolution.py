"""The Conformer's convolution module."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks.batch_norm import MaskedBatchNorm
from asrlab.blocks.config import ACTIVATIONS, EncoderConfig
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.linear import Linear
from asrlab.masks import Context, Span
from asrlab.stages import Cache, Windowed


class Convolution(Windowed):
    """x + Conv(x): pointwise, GLU, depthwise over time, norm, Swish, pointwise (Gulati 2020).

    A `lightweight` one has a single kernel for each head's channels, whose taps are a softmax (Wu 2019).
    """

    def __init__(self, config: EncoderConfig, lightweight: bool = False) -> None:
        super().__init__()
        self.width = width = config.width
        self.future = 0 if config.causal else (config.kernel - 1) // 2
        self.past = config.kernel - 1 - self.future
        self.lightweight, kernels = lightweight, config.heads if lightweight else width
        self.norm = nn.LayerNorm(width)
        self.expand = Linear(width, 2 * width)
        self.depthwise = nn.Conv1d(kernels, kernels, config.kernel, groups=kernels, bias=not lightweight)
        self.inner_norm = MaskedBatchNorm(width) if config.conv_norm == "batch" else nn.LayerNorm(width)
        self.project = Linear(width, width)
        self.activation, self.dropout = ACTIVATIONS[config.activation], Dropout(config.dropout)

    def needs(self, output: int, context: Context) -> Span:
        if not context.blockwise:
            return Span(output - self.past, output + self.future)
        first, last = context.bounds(output)
        if context.history != "recompute":
            first = context.position(max(0, context.frames(range(output, output + 1)).start - self.past))
        return Span(first, last)

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        return values, F.glu(self.expand(self.norm(values)))

    def own_parts(self, context: Context) -> int:
        return 0 if context.history == "detach" else 1

    def compute(self, cache: Cache, outputs: range, context: Context) -> Tensor:
        real = cache.is_real(context.slots(cache.arange(outputs)).frame)
        if context.blockwise:
            chunks = (cache.take(outputs, part=1) * real[..., None]).unflatten(1, (-1, context.size))
            windows = F.pad(
                torch.cat([self._history(cache, outputs, context), chunks], 2), (0, 0, 0, self.future)
            )
            mixed = self._convolve(windows.flatten(0, 1)).reshape(len(chunks), -1, self.width)
        else:
            mixed = self._convolve(cache.take_real(self.inputs(outputs, context), part=1))
        mixed = (
            self.inner_norm(mixed, real)
            if isinstance(self.inner_norm, MaskedBatchNorm)
            else self.inner_norm(mixed)
        )
        return cache.take(outputs) + self.dropout(self.project(self.activation(mixed)))

    def _convolve(self, values: Tensor) -> Tensor:
        """[B, past + N + future, width] to [B, N, width]."""
        taps: Tensor = self.depthwise.weight
        if self.lightweight:
            taps = taps.softmax(-1).repeat_interleave(self.width // len(taps), dim=0)
        # As an image one column wide, the frames are already in the channels-last order of the fast kernels.
        mixed = F.conv2d(
            values[:, :, None].permute(0, 3, 1, 2), taps[..., None], self.depthwise.bias, groups=self.width
        )
        return mixed.permute(0, 2, 3, 1).squeeze(2)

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
