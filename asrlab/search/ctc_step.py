"""One frame of CTC prefix search. With a decoder as a scorer, it is triggered attention's (Moritz 2020)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from asrlab.search.hypothesis import Array, Hypothesis, Pruning, ranked
from asrlab.search.loop import by_row
from asrlab.search.scorer import FrameScorer, Opinions, Scores, Weighted
from asrlab.stages import Frames

NEVER = -math.inf
# As in the paper, a decoder judges up to ten beams of candidates, and the favourites of CTC
# and the language model stay whatever it says, if within this share of the margin.
_CANDIDATE_BEAMS = 10
_FAVOURITES = 0.6


class CtcPosteriors(FrameScorer):
    """Each frame's log-probabilities, whatever the hypothesis. Without a `head`, the frames are logits."""

    name, topology = "ctc", "ctc"

    def __init__(self, head: Callable[[Tensor], Tensor] | None = None) -> None:
        self.head, self.heard = head, np.zeros((0, 0, 0), np.float32)

    def hear(self, frames: Frames) -> None:
        logits = frames.values if self.head is None else self.head(frames.values)
        new = (
            logits.detach()
            .log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
            .cpu()
            .numpy()
        )
        self.heard = np.concatenate([self.heard, new], axis=1) if self.heard.size else new

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        return Scores(self.heard[[one.row for one in hypotheses], frame], [None] * len(hypotheses))


@dataclass(slots=True)
class Candidate:
    """A prefix after this frame, with the log masses of its paths that end in a blank and in a label."""

    source: Hypothesis
    token: int  # written at this frame after `source`, or 0
    blank: float
    label: float
    local: float = 0.0  # what CTC and any language model make of it


def add(one: float, other: float) -> float:
    """log(exp(one) + exp(other))."""
    high, low = (one, other) if one > other else (other, one)
    return high if low == NEVER else high + math.log1p(math.exp(low - high))


def ctc_candidates(beam: Sequence[Hypothesis], frame: Array, margin: float) -> list[Candidate]:
    """Every prefix that one more frame [V] of log-probabilities leads to, each once."""
    likely = [(c, frame.item(c)) for c in np.flatnonzero(frame >= frame.max().item() - margin).tolist() if c]
    masses = [one.states.get("ctc", (0.0, NEVER)) for one in beam]
    found = {
        one.tokens: Candidate(one, 0, add(blank, label) + frame.item(0), label + frame.item(one.last))
        for one, (blank, label) in zip(beam, masses, strict=True)
    }
    for one, (blank, label) in zip(beam, masses, strict=True):
        both, last = add(blank, label), one.last
        for token, score in likely:
            arriving = score + (blank if token == last else both)  # a repeat needs a blank first
            if (same := found.get(longer := (*one.tokens, token))) is None:
                found[longer] = Candidate(one, token, NEVER, arriving)
                continue
            if arriving > add(same.blank, same.label):  # most of its paths write the token now: move it here
                same.source, same.token = one, token
            same.label = add(same.label, arriving)
    return list(found.values())


def ctc_step(
    live: Sequence[Hypothesis], scorers: Weighted, frame: int, pruning: Pruning
) -> list[list[Hypothesis]]:
    """The beam of each utterance in `live`, one frame on."""
    (weight, acoustic), *others = scorers
    readers = [(share, scorer) for share, scorer in others if not scorer.listens]
    has_decoder, opinions = len(readers) < len(others), Opinions(readers, live, frame)
    index = {id(one): number for number, one in enumerate(live)}

    def local(one: Candidate) -> float:
        total = (1 if has_decoder else weight) * add(one.blank, one.label)
        for share, name, scores in opinions.said:
            new = scores.values.item(index[id(one.source)], one.token) if one.token else 0.0
            total += share * (one.source.scores.get(name, 0.0) + new)
        return total + pruning.bonus * (len(one.source.tokens) + bool(one.token))

    posteriors, lists = acoustic.score(live, frame).values, []
    room = pruning.beam and pruning.beam * (_CANDIDATE_BEAMS if has_decoder else 1)
    for _, part in by_row(live):
        candidates = ctc_candidates(live[part], posteriors[part.start].astype(float), pruning.margin)
        for one in candidates:
            one.local = local(one)
        best, *rest = sorted(candidates, key=lambda one: -one.local)[:room]
        lists.append(
            [best, *(one for one in rest if one.local > NEVER and one.local >= best.local - pruning.margin)]
        )

    if has_decoder:
        parents = {id(one.source): one.source for candidates in lists for one in candidates if one.token}
        opinions = Opinions(others if parents else [], list(parents.values()), frame)
        index = {parent: number for number, parent in enumerate(parents)}

    def hypothesis(one: Candidate) -> Hypothesis:
        grown = opinions.extend(index[id(one.source)], one.token, frame, 0.0) if one.token else one.source
        scores = {**grown.scores, "ctc": add(one.blank, one.label)}
        total = weight * scores["ctc"] + sum(share * scores.get(scorer.name, 0.0) for share, scorer in others)
        states = {**grown.states, "ctc": (one.blank, one.label)}
        score = total + pruning.bonus * len(grown.tokens)
        return Hypothesis(grown.tokens, grown.frames, score, scores, (), grown.row, states)

    beams = []
    for candidates in lists:
        scored = [hypothesis(one) for one in candidates]
        close = sum(one.local >= candidates[0].local - _FAVOURITES * pruning.margin for one in candidates)
        kept = ranked(scored)[: pruning.beam] + scored[:close][: pruning.beam]
        beams.append(ranked({id(one): one for one in kept}.values()))
    return beams
