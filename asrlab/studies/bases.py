"""The systems that studies vary. At the classroom size, each trains in about a minute on one core."""

from dataclasses import replace

from asrlab.blocks import TRANSFORMER, EncoderConfig
from asrlab.presets import Preset, Recipe
from asrlab.training import Batching

QUICK = Recipe(steps=1500, rate=1e-2, warm_up=0.2, batching=Batching(seconds=20))
QUICK_CONFORMER = Preset("conformer-ctc", EncoderConfig(64, 3, expansion=3, channels=16, dropout=0.0), QUICK)
QUICK_TRANSFORMER = Preset(
    "transformer-ctc", replace(QUICK_CONFORMER.encoder, layers=4, block=TRANSFORMER), QUICK
)

# The studies of windows and kernels take utterances of this many seconds, two to a batch.
LONG = 10.0
LONG_BATCHES = Batching(seconds=26)
