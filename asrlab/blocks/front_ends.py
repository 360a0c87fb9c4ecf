"""From log-mel frames every 10 ms to encoder frames. A front end is a list of steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from asrlab.blocks.attention_2d import Attention2D
from asrlab.blocks.cepstra import Cepstra
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.subsampling import Convolve, Kernel, MaxPool, Project, Stack
from asrlab.stages import Chain, Stage

Step = Kernel | Callable[[int, int], MaxPool | Attention2D]  # a stage, given the bands and channels before it

_HALVE = Kernel(stride=(2, 2))
_CAUSAL = Kernel(causal=True)


def front_end(bands: int, config: EncoderConfig) -> Chain:
    if config.front_end == "stack":
        return _projected([Stack(bands, *config.stack)], config)
    if config.front_end == "cepstra":
        return _projected([Cepstra()], config) if config.block else Chain([("0", Cepstra())])
    steps: dict[str, list[Step]] = {
        "conv": [_HALVE, _HALVE],
        "speech-transformer": [
            *[replace(_HALVE, batch_norm=True)] * 2,
            *[partial(Attention2D, heads=config.heads)] * config.attention_2d,
        ],
        "vgg": [step for n in config.pool for step in (_CAUSAL, _CAUSAL, partial(MaxPool, frames=n))],
        "interleaved": [Kernel((3, 7), (1, 2), batch_norm=True), Kernel((3, 5), (2, 2), batch_norm=True)],
        "separable": [replace(_HALVE, round_up=True), *[replace(_HALVE, round_up=True, separable=True)] * 2],
    }
    stages: list[Stage] = []
    channels = 1
    for step in steps[config.front_end]:
        stage = (
            Convolve(bands, channels, config.channels, step)
            if isinstance(step, Kernel)
            else step(bands, channels)
        )
        stages.append(stage)
        bands, channels = stage.bands, stage.channels
    return _projected(stages, config)


def halving(config: EncoderConfig) -> Chain:
    """What stands between two groups of layers under interleaved subsampling (Huang 2020)."""
    if config.pyramid:  # Chan 2015
        return _projected([Stack(config.width, 2, 2)], config)
    kernels = [Kernel((3, 1), (stride, 1), batch_norm=True) for stride in (1, 2)]
    return _projected([Convolve(1, config.width, config.width, kernel) for kernel in kernels], config)


def _projected(stages: list[Stage], config: EncoderConfig) -> Chain:
    numbered = [(str(index), stage) for index, stage in enumerate(stages)]
    return Chain([*numbered, ("project", Project(stages[-1].width, config))])
