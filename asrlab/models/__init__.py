"""The recogniser, its checkpoints and its scores."""

from asrlab.models.checkpoint import save
from asrlab.models.comparison import CHUNKS, Comparison, compare, delay_against_error
from asrlab.models.config import ModelConfig
from asrlab.models.evaluation import Evaluation, evaluate
from asrlab.models.formats import FORMATS, as_format
from asrlab.models.heads import DecoderConfig, HmmConfig, TransducerConfig
from asrlab.models.labelling import pseudo_label
from asrlab.models.live import LiveTranscriber
from asrlab.models.live_batch import LiveBatch
from asrlab.models.lm_files import SHIPPED_LMS, LanguageModel, load_lm, save_lm
from asrlab.models.loading import DEFAULT_MODEL, load, shipped_models
from asrlab.models.neural_lm import NeuralLm
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search
from asrlab.models.serving import Capacity, capacity
from asrlab.models.timing import score_boundaries
from asrlab.models.transcript import TimedToken, Transcript
from asrlab.models.tuning import tune

__all__ = [
    "CHUNKS",
    "DEFAULT_MODEL",
    "FORMATS",
    "SHIPPED_LMS",
    "Capacity",
    "Comparison",
    "DecoderConfig",
    "Evaluation",
    "HmmConfig",
    "LanguageModel",
    "LiveBatch",
    "LiveTranscriber",
    "ModelConfig",
    "NeuralLm",
    "Recogniser",
    "Search",
    "TimedToken",
    "Transcript",
    "TransducerConfig",
    "as_format",
    "capacity",
    "compare",
    "delay_against_error",
    "evaluate",
    "load",
    "load_lm",
    "pseudo_label",
    "save",
    "save_lm",
    "score_boundaries",
    "shipped_models",
    "tune",
]
