"""The systems that studies vary. At the classroom size, each trains in about a minute on one core."""

from dataclasses import replace

from asrlab.blocks import TRANSFORMER, EncoderConfig
from asrlab.models import DecoderConfig, Search
from asrlab.presets import Preset, Recipe, preset
from asrlab.training import Augmentation, Batching

QUICK = Recipe(steps=1500, rate=1e-2, warm_up=0.2, batching=Batching(seconds=20))
QUICK_CONFORMER = Preset("conformer-ctc", EncoderConfig(64, 3, expansion=3, channels=16, dropout=0.0), QUICK)
QUICK_TRANSFORMER = Preset(
    "transformer-ctc", replace(QUICK_CONFORMER.encoder, layers=4, block=TRANSFORMER), QUICK
)

# The studies of windows and kernels take utterances of this many seconds, two to a batch.
LONG = 10.0
LONG_BATCHES = Batching(seconds=26)

# Where a variant takes several runs, each is shorter: too short to learn under the usual masks.
BRIEF = replace(
    QUICK,
    steps=700,
    batching=Batching(seconds=16),
    augmentation=Augmentation(mask_bands=0, mask_frames=4),
    ctc=0.5,
    label_dropout=0.15,
)


def small_hybrid(size: str) -> Preset:
    if size != "classroom":
        return preset("hybrid", size)
    return replace(QUICK_CONFORMER, recipe=BRIEF, decoder=DecoderConfig(1), search=Search("joint", 4))


def going_on(first: Preset) -> Preset:
    """For a run that starts from the first one's weights."""
    return first.with_recipe(rate=first.recipe.rate / 2, warm_up=0.1)
