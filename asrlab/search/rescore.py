"""A second pass: other scorers rank the whole sentences that a first search found."""

from collections.abc import Sequence

import torch

from asrlab.search.hypothesis import Hypothesis, ranked
from asrlab.search.loop import Loop, by_row
from asrlab.search.scorer import Weighted
from asrlab.stages import Frames


@torch.no_grad()
def rescore(
    lists: Sequence[Sequence[Hypothesis]], scorers: Weighted, keep: float = 1.0, bonus: float = 0.0
) -> list[list[Hypothesis]]:
    """Each utterance's list, ranked by `keep` times the old score plus the `scorers`', who have heard it."""
    sentences = [
        one._replace(score=(keep * one.score if keep else 0.0) + bonus * len(one.tokens))
        for each in lists
        for one in each
    ]
    for weight, scorer in scorers:
        sentences = [
            one._replace(score=one.score + weight * total, scores={**one.scores, scorer.name: total})
            for one, total in zip(sentences, scorer.totals(sentences).tolist(), strict=True)
        ]
    return [ranked(sentences[part]) for _, part in by_row(sentences)]


class Rescored:
    """Streams the results of `first`, then rescores them when the audio ends (U2, Zhang 2020)."""

    wanted: int | None = None  # as in `Loop`, but the first pass gives all that it has
    goes_on = False

    def __init__(
        self, first: "Loop | Rescored", scorers: Weighted, keep: float = 1.0, bonus: float = 0.0
    ) -> None:
        self.first, self.scorers, self.keep, self.bonus = first, scorers, keep, bonus

    @torch.no_grad()
    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        lists = self.first.push(frames)
        for _, scorer in self.scorers:
            scorer.hear(frames)
        lists = rescore(lists, self.scorers, self.keep, self.bonus) if frames.last else lists
        return [each[: self.wanted] for each in lists]
