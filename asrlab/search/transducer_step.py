"""One frame of a transducer's beam search."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from asrlab.search.ctc_step import add
from asrlab.search.hypothesis import Hypothesis, Pruning, ranked
from asrlab.search.loop import by_row
from asrlab.search.scorer import FrameScorer, Opinions, Weighted

MOST_AT_ONCE = 32  # tokens at one frame. A model that hears the whole utterance writes in bursts


def transducer_step(
    live: Sequence[Hypothesis], scorers: Weighted, frame: int, pruning: Pruning, most: int = MOST_AT_ONCE
) -> list[list[Hypothesis]]:
    """The beam of each utterance in `live`, one frame on.

    In each round a hypothesis takes the blank and leaves the frame, or writes a token and goes round again.
    Under RNA a token leaves the frame too. Paths that leave with the same tokens are added up.
    """
    weight, acoustic = scorers[0]
    assert isinstance(acoustic, FrameScorer)
    left: dict[int, dict[tuple[int, ...], Hypothesis]] = defaultdict(dict)

    def leave(one: Hypothesis) -> None:
        if (same := left[one.row].get(one.tokens)) is not None:
            one, same = ranked([one, same])  # the likelier path lends its times
            mass = add(one.scores[acoustic.name], same.scores[acoustic.name])
            score = one.score + weight * (mass - one.scores[acoustic.name])
            one = one._replace(score=score, scores={**one.scores, acoustic.name: mass})
        left[one.row][one.tokens] = one

    for written in range(most + 1):
        opinions, longer = Opinions(scorers, live, frame), []
        for number, (share, name, scores) in enumerate(opinions.said[1:], start=1):  # they never see a blank
            values = np.pad(scores.values[:, 1:], ((0, 0), (1, 0)))
            opinions.said[number] = share, name, scores._replace(values=values)
        totals = opinions.totals(pruning.bonus)
        for index, total in enumerate(totals[:, 0].tolist()):
            leave(opinions.extend(index, 0, frame, total))
        totals[:, 0] = -math.inf
        for row, part in by_row(live) if written < most else ():
            for index, token in pruning.best(totals[part], _floor(left[row], pruning)):
                longer.append(
                    opinions.extend(part.start + index, token, frame, totals.item(part.start + index, token))
                )
        if acoustic.topology == "rna" or not longer:
            break
        live = longer
    for one in longer:
        leave(one)
    beams = [ranked(each.values())[: pruning.beam] for each in left.values()]
    return [[one for one in beam if one.score >= beam[0].score - pruning.margin] for beam in beams]


def _floor(left: dict[tuple[int, ...], Hypothesis], pruning: Pruning) -> float:
    """What a new token must score to have a chance against the hypotheses that have left the frame."""
    scores = sorted((one.score for one in left.values()), reverse=True)
    full = pruning.beam is not None and len(scores) >= pruning.beam
    return max(scores[0] - pruning.margin, scores[(pruning.beam or 0) - 1] if full else -math.inf)
