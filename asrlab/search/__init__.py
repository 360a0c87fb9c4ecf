"""From scores to tokens: three loops over one kind of scorer and one kind of hypothesis."""

from asrlab.search.by_frame import ByFrame, by_frame
from asrlab.search.by_label import ByLabel
from asrlab.search.ctc_step import CtcPosteriors
from asrlab.search.greedy import Token, collapse, greedy_ctc
from asrlab.search.hypothesis import Hypothesis, Pruning
from asrlab.search.rescore import Rescored, rescore
from asrlab.search.scorer import FrameScorer, Scorer, Scores
from asrlab.search.stable_prefix import StablePrefix

__all__ = [
    "ByFrame",
    "ByLabel",
    "CtcPosteriors",
    "FrameScorer",
    "Hypothesis",
    "Pruning",
    "Rescored",
    "Scorer",
    "Scores",
    "StablePrefix",
    "Token",
    "by_frame",
    "collapse",
    "greedy_ctc",
    "rescore",
]
