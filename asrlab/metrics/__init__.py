"""How good a transcript is, and how late."""

from asrlab.metrics.delays import Delays, word_delays
from asrlab.metrics.errors import ErrorRate, MarkedWord, error_rate, mark_errors
from asrlab.metrics.intervals import Interval, paired_interval

__all__ = [
    "Delays",
    "ErrorRate",
    "Interval",
    "MarkedWord",
    "error_rate",
    "mark_errors",
    "paired_interval",
    "word_delays",
]
