"""What the papers' presets share. docs/models.md lists where each departs from its paper."""

from dataclasses import replace

from asrlab.blocks import TRANSFORMER, EncoderConfig
from asrlab.presets.values import Recipe
from asrlab.training import Augmentation, Batching

# For an hour or so of speech, in minutes on one core. Absolute positions do far worse on so little.
SMALL_TRANSFORMER = EncoderConfig(layers=6, block=TRANSFORMER, expansion=3, activation="relu", dropout=0.0)
CLASSROOM = Recipe(batching=Batching(joined=0.6), label_dropout=0.15, noises=0.2)

# The same in about half the time. A causal convolution makes up for the depth, where a design allows one.
LIGHT_TRANSFORMER = replace(SMALL_TRANSFORMER, layers=4, channels=16)
LIGHT_CONVOLVING = replace(LIGHT_TRANSFORMER, block=("att", "conv", "ff"), expansion=2, causal=True, kernel=7)
LIGHT = replace(CLASSROOM, steps=5000, weight_decay=0.1, batching=Batching(seconds=32, joined=0.6))
JOINT_LIGHT = replace(LIGHT, ctc=0.3, smoothing=0.1)

# For hundreds of hours, on a GPU.
FULL_SCALE = Recipe(
    steps=100_000,
    rate=2e-3,
    weight_decay=0.05,
    batching=Batching(seconds=400),
    augmentation=Augmentation(mask_bands=27, mask_frames=40, masks_per_second=0.8),
)
JOINT_FULL_SCALE = replace(FULL_SCALE, ctc=0.3, smoothing=0.1)


def transformer(width: int, layers: int, heads: int, hidden: int = 2048) -> EncoderConfig:
    return EncoderConfig(width, layers, heads, TRANSFORMER, hidden / width, "relu", channels=width)
