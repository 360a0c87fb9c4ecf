"""How good a transcript is, and how late."""

from asrlab.metrics.delays import Delays, word_delays
from asrlab.metrics.errors import ErrorRate, MarkedWord, error_rate, mark_errors

__all__ = ["Delays", "ErrorRate", "MarkedWord", "error_rate", "mark_errors", "word_delays"]
