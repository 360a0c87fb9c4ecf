"""One `fit`, with the batches, loss terms and optimisers that it is given."""

from asrlab.training.batches import Batch, Batches, Batching
from asrlab.training.decoder_terms import attention_term, count_term
from asrlab.training.examples import Examples
from asrlab.training.fit import Callback, Plan, fit
from asrlab.training.objective import Augmentation, Objective, twice
from asrlab.training.optimisers import Muon, make_optimisers
from asrlab.training.progress_bar import ProgressBar
from asrlab.training.state import Progress
from asrlab.training.terms import (
    Encoded,
    boundary_term,
    consistency_term,
    crf_term,
    ctc_term,
    state_term,
    transducer_term,
)
from asrlab.training.word_errors import word_error_term

__all__ = [
    "Augmentation",
    "Batch",
    "Batches",
    "Batching",
    "Callback",
    "Encoded",
    "Examples",
    "Muon",
    "Objective",
    "Plan",
    "Progress",
    "ProgressBar",
    "attention_term",
    "boundary_term",
    "consistency_term",
    "count_term",
    "crf_term",
    "ctc_term",
    "fit",
    "make_optimisers",
    "state_term",
    "transducer_term",
    "twice",
    "word_error_term",
]
