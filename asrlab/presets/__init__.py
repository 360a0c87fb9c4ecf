"""Each system as a value, and `train`, which turns one into a model."""

from asrlab.presets.catalogue import PRESETS, preset
from asrlab.presets.conformer_paper import CONFORMER_SIZES, conformer_tables, count_parameters, matched
from asrlab.presets.run import fine_tune, train
from asrlab.presets.together import Run, train_together
from asrlab.presets.transfer import fine_tuning
from asrlab.presets.values import Preset, Recipe

__all__ = [
    "CONFORMER_SIZES",
    "PRESETS",
    "Preset",
    "Recipe",
    "Run",
    "conformer_tables",
    "count_parameters",
    "fine_tune",
    "fine_tuning",
    "matched",
    "preset",
    "train",
    "train_together",
]
