"""Token times for an attention decoder, by dynamic time warping over where it looks."""

import numpy as np

from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.search import ByLabel, Hypothesis, Pruning
from asrlab.search.hypothesis import Array
from asrlab.search.loop import by_row
from asrlab.search.scorer import Weighted


def warp(weights: Array) -> list[range]:
    """Each token's frames on the path through weights [U, T] that collects the most.

    The path runs from corner to corner, each step to the next frame or to the next token.
    """
    collected, entries = np.cumsum(weights, axis=1, dtype=float), np.empty(weights.shape)
    above = np.full(weights.shape[1], -np.inf)
    above[0] = 0
    for u in range(len(weights)):
        entries[u] = (
            above - collected[u] + weights[u]
        )  # what entering this token's row at each frame is worth
        above = np.maximum.accumulate(entries[u]) + collected[u]
    spans, last = [], weights.shape[1] - 1
    for row in entries[::-1]:
        first = int(row[: last + 1].argmax())
        spans.append(range(first, last + 1))
        last = first
    return spans[::-1]


def timed_by_attention(scorer: DecoderScorer, sentences: list[Hypothesis]) -> list[Hypothesis]:
    """Each token moved to the frame, among those that warping gives it, that it attends to most."""
    timed = []
    for one, weights in zip(sentences, scorer.attention(sentences), strict=True):
        mean = weights[:, :, :-1].mean((0, 1)).cpu().numpy()
        spans = warp(mean) if mean.size else []
        peaks = tuple(
            span[row[span.start : span.stop].argmax()] for span, row in zip(spans, mean, strict=True)
        )
        timed.append(one._replace(frames=peaks))
    return timed


class AttentionSearch(ByLabel):
    """A search by a decoder without CTC, whose finished sentences are timed by warping."""

    def __init__(self, decoder: DecoderScorer, lm: Weighted, pruning: Pruning, length_penalty: float) -> None:
        super().__init__([(1.0, decoder), *lm], pruning, length_penalty)
        self.decoder = decoder

    def advance(self) -> None:
        super().advance()
        if self.finished:
            timed = timed_by_attention(self.decoder, [one for beam in self.beams for one in beam])
            self.beams = [timed[part] for _, part in by_row(timed)]
