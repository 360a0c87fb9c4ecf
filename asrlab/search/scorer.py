"""The one interface of decoders, joiners, CTC prefix scores and language models."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from asrlab.search.hypothesis import Array, Hypothesis
from asrlab.stages import Frames


class Scores(NamedTuple):
    """What a scorer says of N hypotheses."""

    values: Array  # [N, V]: the next token's log-probabilities. Column 0 is the end, or the blank
    states: Sequence[Any]  # [N], each handed back in the hypotheses that extend this one
    frames: Array | None = None  # [N, V] or [N, 1]: where that token would lie, if the scorer can tell
    needs: Array | int = 0  # [N]: the last frame it had to hear. One yet to come makes the search wait


class Scorer:
    """A scorer serves one search of one batch. Hypotheses come to it grouped by utterance."""

    name: str
    listens: bool = False  # whether what it says depends on the audio, as a language model's does not
    look_ahead: int = 0  # frames that it reads past the one it is asked about

    def hear(self, frames: Frames) -> None:
        """Take the encoder's next frames. A language model ignores them."""

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        """Score the token that follows each hypothesis; a search that moves by frame says at which."""
        raise NotImplementedError

    def totals(self, hypotheses: Sequence[Hypothesis]) -> Array:
        """[N]: the log-probability of whole sentences, with their end."""
        totals, states = np.zeros(len(hypotheses)), [dict[str, Any]() for _ in hypotheses]
        for length in range(1 + max(len(one.tokens) for one in hypotheses)):
            going = [(index, one) for index, one in enumerate(hypotheses) if len(one.tokens) >= length]
            scores = self.score(
                [one._replace(tokens=one.tokens[:length], states=states[i]) for i, one in going]
            )
            for (index, one), values, state in zip(going, scores.values, scores.states, strict=True):
                totals[index] += values[(*one.tokens, 0)[length]]
                states[index] = {self.name: state}
        return totals


class FrameScorer(Scorer):
    """The acoustic model of a search that moves by frame. Its column 0 is the blank."""

    listens = True
    topology: Literal["ctc", "rnnt", "rna"]
    stride: int = 1  # frames to a step


Weighted = Sequence[tuple[float, Scorer]]


class Opinions:
    """What several scorers say of the same hypotheses, and the longer hypotheses made from that."""

    def __init__(self, scorers: Weighted, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> None:
        self.hypotheses = hypotheses
        self.said = [(weight, scorer.name, scorer.score(hypotheses, frame)) for weight, scorer in scorers]

    def totals(self, bonus: float) -> Array:
        """[N, V]: each hypothesis's score after each token."""
        totals: Array = np.array([[one.score] for one in self.hypotheses])
        for weight, _, scores in self.said:
            totals = totals + (scores.values if weight == 1 else weight * scores.values)
        if bonus:
            totals[:, 1:] += bonus
        return totals

    def place(self, index: int, token: int) -> int:
        """The token's frame, by the last scorer that can tell. It never lies before the one it follows."""
        known = [scores.frames for _, _, scores in self.said if scores.frames is not None]
        frame = known[-1].item(index, min(token, known[-1].shape[1] - 1)) if known else 0
        return max((frame, *self.hypotheses[index].frames[-1:]))

    def extend(self, index: int, token: int, frame: int, score: float) -> Hypothesis:
        """Hypothesis number `index`, followed by `token`. Token 0 adds only its scores."""
        parent = self.hypotheses[index]
        parts, states = dict(parent.scores), dict(parent.states)
        for _, name, scores in self.said:
            parts[name] = parts.get(name, 0.0) + scores.values.item(index, token)
            states[name] = scores.states[index]
        if token == 0:
            return Hypothesis(parent.tokens, parent.frames, score, parts, (), parent.row, parent.states)
        return Hypothesis(
            (*parent.tokens, token), (*parent.frames, frame), score, parts, (), parent.row, states
        )
