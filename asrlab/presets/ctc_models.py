"""Systems with a CTC head alone."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context
from asrlab.presets.conformer_paper import CONFORMER_SIZES
from asrlab.presets.recipes import CLASSROOM, FULL_SCALE, SMALL_TRANSFORMER, transformer
from asrlab.presets.values import Preset, Recipe
from asrlab.training import Augmentation, Batching

CONFORMER_CTC = (
    Preset("conformer-ctc", EncoderConfig(), Recipe()),
    Preset("conformer-ctc", CONFORMER_SIZES["S"], FULL_SCALE),
)

SMALL_CTC = Preset(
    "small-ctc",
    EncoderConfig(64, 4, expansion=2, conv_norm="batch", channels=16, dropout=0.0),
    Recipe(steps=6000, rate=1e-2, batching=Batching(joined=0.6)),
)

WAS = (  # Shi 2020
    Preset("was", replace(SMALL_TRANSFORMER, layers=8, suppression=0.5), replace(CLASSROOM, steps=10_000)),
    Preset(
        "was",
        replace(
            transformer(512, 12, 8),
            front_end="vgg",
            pool=(2, 1),
            channels=64,
            positions="none",
            suppression=0.5,
        ),
        FULL_SCALE,
    ),
)

# Every kind of window, from one frame to the whole utterance, so that one model streams under any.
_WINDOWS = (
    *[Context()] * 12,
    *[Context(8, 64), Context(16, 64), Context(8), Context(16)] * 2,
    *(Context(*size) for size in [(1, 4), (1, 32), (2, 16), (3, None), (4, 0), (4, 32), (6, 12), (8, 16)]),
    *(Context(*size) for size in [(12, 0), (24, 48), (32, None)]),
    *(
        Context(chunk, left, right=right)
        for chunk, left, right in [(1, 16, 1), (1, 64, 2), (1, 32, 4), (6, 32, 2)]
    ),
    *(
        Context(chunk, left, peek=peek)
        for chunk, left, peek in [(2, 32, 1), (4, 24, 3), (8, None, 4), (16, 32, 8)]
    ),
)

ENGLISH = Preset(
    "english",
    EncoderConfig(width=128, layers=12, causal=True, channels=64),
    Recipe(
        steps=16_000,
        rate=3e-3,
        warm_up=0.05,
        weight_decay=0.1,
        batching=Batching(seconds=200, buckets=4, contexts=_WINDOWS),
        augmentation=Augmentation(
            gain_db=20, rough_share=0.3, mask_bands=20, mask_frames=20, masks_per_second=2
        ),
        consistency=0.2,
    ),
)
