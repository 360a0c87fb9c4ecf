"""The recogniser, its checkpoints and its scores."""

from asrlab.models.checkpoint import save
from asrlab.models.config import ModelConfig
from asrlab.models.evaluation import Evaluation, evaluate
from asrlab.models.heads import DecoderConfig, TransducerConfig
from asrlab.models.live import LiveTranscriber
from asrlab.models.loading import DEFAULT_MODEL, load, shipped_models
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search
from asrlab.models.transcript import TimedToken, Transcript

__all__ = [
    "DEFAULT_MODEL",
    "DecoderConfig",
    "Evaluation",
    "LiveTranscriber",
    "ModelConfig",
    "Recogniser",
    "Search",
    "TimedToken",
    "Transcript",
    "TransducerConfig",
    "evaluate",
    "load",
    "save",
    "shipped_models",
]
