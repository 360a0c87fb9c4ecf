"""Each system as a value, and `train`, which turns one into a model."""

from asrlab.presets.catalogue import PRESETS, preset
from asrlab.presets.conformer_paper import CONFORMER_SIZES, conformer_tables, count_parameters, matched
from asrlab.presets.language import read_sentences, train_lm
from asrlab.presets.languages import multilingual_sizes, one_branch, side_by_side
from asrlab.presets.noisy_student import Selection, guess_labels, noisy_student
from asrlab.presets.run import fine_tune, train
from asrlab.presets.sizes import size_table
from asrlab.presets.streaming_designs import post_norm
from asrlab.presets.together import Run, train_together
from asrlab.presets.transfer import fine_tuning
from asrlab.presets.values import HmmRecipe, LmRecipe, Preset, Recipe, Strategy
from asrlab.presets.word_times import force_aligned

__all__ = [
    "CONFORMER_SIZES",
    "PRESETS",
    "HmmRecipe",
    "LmRecipe",
    "Preset",
    "Recipe",
    "Run",
    "Selection",
    "Strategy",
    "conformer_tables",
    "count_parameters",
    "fine_tune",
    "fine_tuning",
    "force_aligned",
    "guess_labels",
    "matched",
    "multilingual_sizes",
    "noisy_student",
    "one_branch",
    "post_norm",
    "preset",
    "read_sentences",
    "side_by_side",
    "size_table",
    "train",
    "train_lm",
    "train_together",
]
