"""Exercises on many languages and many speakers: notebooks 17 and 18."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from asrlab.exercises.kinds import Function, Value
from asrlab.metrics import speaker_error_rate


def _factored(squares: Tensor) -> Tensor:
    return squares.sum(1).outer(squares.sum(0)) / squares.sum()


def _best_pairing(losses: Sequence[Sequence[float]]) -> float:
    return sum(losses[output][text] for output, text in zip(*linear_sum_assignment(losses), strict=True))


EXERCISES: dict[str, Value | Function] = {
    "tempered share": Value(
        lambda: 0.25,
        {0.1: "That is its natural share.", 0.1**0.5: "The shares must add up to 1 again."},
        "Take the square root of each amount.",
        tolerance=0.005,
    ),
    "adapter weights": Value(
        lambda: 17 * 15 * 2 * 512 * 256,
        {
            17 * 2 * 512 * 256: "Each language has its own.",
            17 * 15 * 512 * 256: "One matrix goes down, and another comes back up.",
        },
        "Count one adapter's two matrices first.",
    ),
    "factored moments": Function(
        _factored,
        [(torch.tensor([[1.0, 2.0], [3.0, 6.0]]),), (torch.tensor([[4.0, 0.0, 1.0], [1.0, 2.0, 2.0]]),)],
        {"That counts the total twice, so divide by it.": lambda squares: _factored(squares) * squares.sum()},
    ),
    "slipped samples": Value(
        lambda: 8, {0.5: "That is in ms.", 0.8: "That is for one second."}, "How many samples has the turn?"
    ),
    "merged speakers": Value(
        lambda: float(speaker_error_rate([["a b c d e f", "g h i j"]], [["a b c d e f g h i j"]])),
        {
            0.4: "Each of those words is also missing from its own speaker.",
            1.2: "The pairing is the best one: give the output to the person who said more.",
        },
        "Pair the one output with one person, and nothing with the other.",
        tolerance=0.005,
    ),
    "best pairing": Function(
        _best_pairing,
        [([[1, 2], [3, 9]],), ([[4, 1, 3], [2, 0, 5], [3, 2, 2]],)],
        {"No two outputs may take the same text.": lambda losses: sum(map(min, losses))},
    ),
}
