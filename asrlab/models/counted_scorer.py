"""A decoder that writes as many tokens in each chunk as its counter predicts (SCAMA, Zhang 2020)."""

from collections.abc import Sequence

import numpy as np

from asrlab.models.counter import TokenCounter
from asrlab.models.decoder import AnyDecoder
from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.search import Hypothesis, Scores
from asrlab.search.hypothesis import Array
from asrlab.stages import Frames

_SPARE = 2  # tokens that may follow the counted ones
_FORBIDDEN = -1e4  # finite, so that a search always has a way on


class CountedScorer(DecoderScorer):
    """Tokens past the counted ones wait for the end of the audio.

    When it decodes `alone`, the counts also bound the sentence's length. Otherwise CTC sees to that.
    """

    def __init__(self, decoder: AnyDecoder, counter: TokenCounter, alone: bool) -> None:
        super().__init__(decoder)
        self.counter, self.alone = counter, alone

    def hear(self, frames: Frames) -> None:
        super().hear(frames)
        counts, chunk = self.counter(self.heard).argmax(-1).cpu().numpy(), self.counter.chunk
        whole = (self.lengths.cpu().numpy() + (chunk - 1) * frames.last) // chunk
        # Tokens so far, after each chunk. One more chunk, always empty, stands for all that is to come.
        self.due = np.pad(counts * (np.arange(counts.shape[1]) < whole[:, None]), ((0, 0), (0, 1))).cumsum(1)

    def stops(self, rows: Sequence[int], places: Array) -> Array:
        return ((self.due[list(rows), None] <= places[..., None]).sum(2) + 1) * self.counter.chunk

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        scores, rows = super().score(hypotheses, frame), [one.row for one in hypotheses]
        places = np.array([len(one.tokens) for one in hypotheses])
        if self.alone:
            scores.values[places < self.due[rows, -1], 0] = _FORBIDDEN
            scores.values[places >= self.due[rows, -1] + _SPARE, 1:] = _FORBIDDEN
        return scores._replace(needs=self.stops(rows, places[:, None])[:, 0] - 1)
