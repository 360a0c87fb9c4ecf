"""Exercises on HMMs, graphs and language models: notebooks 11 and 12."""

import math
from collections.abc import Sequence
from functools import partial

from asrlab.exercises.kinds import Function, Value

Arcs = Sequence[tuple[int, int, int, float]]
_ARCS = [(0, 1, 0, 0.5), (0, 2, 1, 0.0), (1, 2, 1, 1.0), (1, 1, 0, 0.0), (2, 2, 1, 0.2)]


def _passed(
    costs: list[float], arcs: Arcs, frame: list[float], sign: int = 1, stay: bool = False
) -> list[float]:
    after = list(costs) if stay else [math.inf] * len(costs)
    for source, target, column, cost in arcs:
        after[target] = min(after[target], costs[source] + cost - sign * frame[column])
    return after


def _followed(bigrams: Sequence[tuple[str, str]], word: str) -> float:
    return sum(second == word for _, second in set(bigrams)) / len(set(bigrams))


_BIGRAMS = [("san", "francisco")] * 3 + [("my", "glasses"), ("her", "glasses"), ("my", "cat")]

EXERCISES: dict[str, Value | Function] = {
    "hmm paths": Value(
        lambda: math.comb(5, 2),
        {
            20: "The first frame is in the first state, so there are only five gaps to move on at.",
            28: "That lets a state take no frame. Each must have at least one.",
        },
        "A path is fixed by where it moves on, which it does twice.",
    ),
    "scaled likelihood": Value(
        lambda: (0.2 / 0.01) / (0.6 / 0.3),
        {
            1 / 3: "That compares the posteriors. Divide each by its prior first.",
            0.1: "That is the other way round.",
        },
        "p(x | s) is proportional to P(s | x) / P(s).",
    ),
    "pass tokens": Function(
        _passed,
        [([0, math.inf, math.inf], _ARCS, [-1.0, -2.0]), ([math.inf, 1.5, 2.0], _ARCS, [-3.0, -0.1])],
        {
            "The scores are log-likelihoods, so a cost subtracts them.": partial(_passed, sign=-1),
            "Every token must take an arc. Only a self-loop lets it stay.": partial(_passed, stay=True),
        },
    ),
    "back off": Value(
        lambda: -0.3 - 0.5 - 2.0,
        {
            -2.0: "Each step back pays its history's back-off weight.",
            -2.5: "It backs off twice, and pays twice.",
        },
        "Logarithms add: two back-off weights, and the unigram.",
    ),
    "crossing weight": Value(
        lambda: (7 - 4) / (30 - 24),
        {2: "Divide the audio's lead by the language model's, not the other way."},
        "Set −4 − 30λ equal to −7 − 24λ.",
    ),
    "continuation": Function(
        _followed,
        [(_BIGRAMS, "francisco"), (_BIGRAMS, "glasses"), (_BIGRAMS, "my")],
        {
            "That counts occurrences. Count each different bigram once.": lambda bigrams, word: (
                sum(second == word for _, second in bigrams) / len(bigrams)
            ),
        },
    ),
}
