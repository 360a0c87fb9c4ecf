"""CTC in a search by label: the mass of all sentences that begin with a prefix (Watanabe 2017)."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from asrlab.losses.numba_launch import serial_kernel
from asrlab.search.ctc_step import CtcPosteriors
from asrlab.search.hypothesis import Array, Hypothesis
from asrlab.search.scorer import Scorer, Scores
from asrlab.stages import Frames


class CtcPrefixScorer(Scorer):
    """With `truncate` above 0 it streams: a prefix is followed until less than that share of its paths are
    still waiting for their next token, and those are forgotten.
    """

    name, listens = "ctc", True

    def __init__(self, head: Callable[[Tensor], Tensor] | None = None, truncate: float = 0.0) -> None:
        self.posteriors, self.truncate = CtcPosteriors(head), truncate

    def hear(self, frames: Frames) -> None:
        self.posteriors.hear(frames)
        heard = np.exp(self.posteriors.heard, dtype=np.float64)
        self.rows = [row[:length] for row, length in zip(heard, frames.lengths.tolist(), strict=True)]

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        shares = np.zeros((len(hypotheses), self.rows[0].shape[1]))
        peaks, needs, states = np.zeros(shares.shape, int), np.zeros(len(shares), int), []
        for index, one in enumerate(hypotheses):
            row, arriving = self.rows[one.row], np.zeros(0)
            if one.tokens:
                blank, label = one.states[self.name]
                ready = blank if one.tokens[-2:-1] == one.tokens[-1:] else blank + label
                arriving = ready * row[: len(ready), one.last]
            blank, label, needs[index] = _follow(
                row, arriving, one.last, self.truncate, shares[index], peaks[index]
            )
            states.append((blank, label))
        with np.errstate(divide="ignore"):
            return Scores(np.log(shares), states, peaks, needs)


@serial_kernel
def _follow(
    posteriors: Array, arriving: Array, last: int, truncate: float, shares: Array, peaks: Array
) -> tuple[Array, Array, int]:
    """Follow the paths of a prefix, of which arriving[t] write its `last` token at frame t.

    Masses are shares of the prefix's own, so they need no logarithms. Fills in the share [V] that goes on to
    each token, or to the end, and the frame [V] where most of it does. Returns the shares that end in a
    blank and in `last` before each frame, and the last frame needed.
    """
    frames, classes = posteriors.shape
    blank, label, highest = np.zeros(frames + 1), np.zeros(frames + 1), np.zeros(classes)
    blank[0], total = 1.0 if last == 0 else 0.0, max(arriving.sum(), 1e-300)
    for t in range(frames):
        waiting = blank[t] + label[t]
        for token in range(1, classes if waiting > 0 else 0):
            leaving = (blank[t] if token == last else waiting) * posteriors[t, token]
            shares[token] += leaving
            if leaving > highest[token]:
                highest[token], peaks[token] = leaving, t
        blank[t + 1] = waiting * posteriors[t, 0]
        label[t + 1] = label[t] * posteriors[t, last] + (arriving[t] / total if t < len(arriving) else 0.0)
        if t + 1 >= len(arriving) and blank[t + 1] + label[t + 1] < truncate:
            return blank[: t + 1], label[: t + 1], t
    shares[0] = blank[frames] + label[frames]
    return blank[:frames], label[:frames], frames
