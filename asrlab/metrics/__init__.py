"""How good a transcript is, and how late."""

from asrlab.metrics.boundaries import BoundaryErrors, boundary_errors
from asrlab.metrics.delays import Delays, word_delays, word_offsets
from asrlab.metrics.errors import ErrorRate, MarkedWord, error_rate, mark_errors
from asrlab.metrics.intervals import Interval, paired_interval
from asrlab.metrics.speakers import best_pairing, speaker_error_rate

__all__ = [
    "BoundaryErrors",
    "Delays",
    "ErrorRate",
    "Interval",
    "MarkedWord",
    "best_pairing",
    "boundary_errors",
    "error_rate",
    "mark_errors",
    "paired_interval",
    "speaker_error_rate",
    "word_delays",
    "word_offsets",
]
