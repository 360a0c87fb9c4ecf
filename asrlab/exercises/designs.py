"""Exercises on more ways to stream and to decode: notebooks 13 and 14."""

import math
from collections.abc import Sequence
from functools import partial

from asrlab.exercises.kinds import Function, Value


def _next_stops(
    before: Sequence[float], chances: Sequence[float], stay: bool = True, fade: bool = True
) -> list[float]:
    return [
        chance * sum(before[k] * math.prod(1 - p * fade for p in chances[k:t]) for k in range(t + stay))
        for t, chance in enumerate(chances)
    ]


def _risk(
    scores: Sequence[float], errors: Sequence[int], centre: bool = True, normalise: bool = True
) -> float:
    total, mean = sum(map(math.exp, scores)) if normalise else 1, centre * sum(errors) / len(errors)
    return sum(math.exp(score) / total * (count - mean) for score, count in zip(scores, errors, strict=True))


EXERCISES: dict[str, Value | Function] = {
    "inherited history": Value(
        lambda: 6 - 1,
        {
            6: "The lowest layer has nothing to inherit: it reads its own block's mean.",
            1: "That is one layer's step. Each takes another.",
        },
        "Each layer above the lowest reaches one block further back.",
    ),
    "scout wait": Value(
        lambda: 40 * (sum(range(3)) + sum(range(9))) / 12,
        {
            100: "That averages over the two chunks. The long one holds more of the frames.",
            170: "A chunk's last frame waits for nothing.",
        },
        "In a chunk of n frames, the waits are n − 1, n − 2, … 0.",
    ),
    "next stops": Function(
        _next_stops,
        [([1.0, 0.0, 0.0], [0.5, 0.5, 0.5]), ([0.2, 0.5, 0.1, 0.0], [0.1, 0.9, 0.3, 0.6])],
        {
            "A scan may stop where the last one did.": partial(_next_stops, stay=False),
            "A scan reaches a frame only if it has passed those before.": partial(_next_stops, fade=False),
        },
    ),
    "mixed pairs": Value(
        lambda: 4 * 10 + sum(range(1, 5)),
        {56: "A label does not see later labels.", 46: "A label sees itself too."},
        "Each label sees all ten frames, and the labels up to its own.",
    ),
    "one pass": Value(
        lambda: 0.6 * 0.4 + 0.4 * 0.6,
        {0.24: "There are two ways to mix them.", 0: "The positions are chosen independently of each other."},
        "Each position has its own distribution, whatever the other one takes.",
    ),
    "expected errors": Function(
        _risk,
        [([-1.0, -2.0], [2, 0]), ([-0.5, -3.0, -1.5], [0, 3, 1])],
        {
            "Subtract the list's mean number of errors.": partial(_risk, centre=False),
            "The probabilities must add up to 1 over the list.": partial(_risk, normalise=False),
        },
    ),
}
