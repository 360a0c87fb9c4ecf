"""How good a transcript is, and how late."""

from asrlab.metrics.boundaries import BoundaryErrors, boundary_errors
from asrlab.metrics.delays import Delays, word_delays, word_offsets
from asrlab.metrics.errors import ErrorRate, MarkedWord, error_rate, mark_errors
from asrlab.metrics.intervals import Interval, paired_interval

__all__ = [
    "BoundaryErrors",
    "Delays",
    "ErrorRate",
    "Interval",
    "MarkedWord",
    "boundary_errors",
    "error_rate",
    "mark_errors",
    "paired_interval",
    "word_delays",
    "word_offsets",
]
