"""The recogniser, its checkpoints and its scores."""

from asrlab.models.checkpoint import save
from asrlab.models.comparison import CHUNKS, Comparison, compare, delay_against_error
from asrlab.models.config import ModelConfig
from asrlab.models.evaluation import Evaluation, evaluate
from asrlab.models.formats import FORMATS, as_format
from asrlab.models.heads import DecoderConfig, TransducerConfig
from asrlab.models.live import LiveTranscriber
from asrlab.models.live_batch import LiveBatch
from asrlab.models.loading import DEFAULT_MODEL, load, shipped_models
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search
from asrlab.models.serving import Capacity, capacity
from asrlab.models.transcript import TimedToken, Transcript

__all__ = [
    "CHUNKS",
    "DEFAULT_MODEL",
    "FORMATS",
    "Capacity",
    "Comparison",
    "DecoderConfig",
    "Evaluation",
    "LiveBatch",
    "LiveTranscriber",
    "ModelConfig",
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
    "save",
    "shipped_models",
]
