"""Token times for an attention decoder, by dynamic time warping over where it looks."""

import numpy as np
import torch
from torch import Tensor

from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.search import ByLabel, Hypothesis, Pruning, Rescored
from asrlab.search.hypothesis import Array
from asrlab.search.loop import by_row
from asrlab.search.scorer import Weighted
from asrlab.stages import Frames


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
    """Each token moved to the frame, among those that warping gives it, that it attends to most.

    A decoder with timing heads moves it to its word's start, and makes it last to the word's end.
    """
    timed = []
    for one, weights in zip(sentences, scorer.attention(sentences), strict=True):
        if scorer.decoder.reads and scorer.decoder.reads.timing:
            starts, ends = map(_peaks, weights[-1, :2, :-1])
            timed.append(
                one._replace(
                    frames=starts, stops=tuple(max(pair) + 1 for pair in zip(starts, ends, strict=True))
                )
            )
        else:
            timed.append(one._replace(frames=_peaks(weights[:, :, :-1].mean((0, 1)))))
    return timed


def _peaks(weights: Tensor) -> tuple[int, ...]:
    rows = weights.cpu().numpy()
    spans = warp(rows) if rows.size else []
    return tuple(span[row[span.start : span.stop].argmax()] for span, row in zip(spans, rows, strict=True))


def _all_timed(scorer: DecoderScorer, lists: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
    timed = timed_by_attention(scorer, [one for each in lists for one in each])
    return [timed[part] for _, part in by_row(timed)]


class AttentionSearch(ByLabel):
    """A search by a decoder without CTC, whose finished sentences are timed by warping."""

    def __init__(self, decoder: DecoderScorer, lm: Weighted, pruning: Pruning, length_penalty: float) -> None:
        super().__init__([(1.0, decoder), *lm], pruning, length_penalty)
        self.decoder = decoder

    def advance(self) -> None:
        super().advance()
        if self.finished:
            self.beams = _all_timed(self.decoder, [beam[: self.wanted] for beam in self.beams])


class TimedRescoring(Rescored):
    """A second pass whose timing heads replace the first pass's late times (Sainath 2020)."""

    @torch.no_grad()
    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        lists, (_, decoder) = super().push(frames), self.scorers[0]
        assert isinstance(decoder, DecoderScorer)
        return _all_timed(decoder, lists) if frames.last else lists
