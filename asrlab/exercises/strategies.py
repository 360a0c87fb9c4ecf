"""Exercises on teachers, risk, unlabelled speech and regularisers: notebooks 15 and 16."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from asrlab.exercises.kinds import Function, Value


def _risk_gradient(chances: Sequence[float], errors: Sequence[int], weighted: bool = True) -> list[float]:
    pairs = list(zip(chances, errors, strict=True))
    mean = sum(chance * count for chance, count in pairs) if weighted else sum(errors) / len(errors)
    return [chance * (count - mean) for chance, count in pairs]


def _speaker_variance(frames: Tensor, speakers: Tensor, correction: int = 0) -> Tensor:
    means = torch.stack([frames[speakers == one].mean(0) for one in speakers.unique()])
    return means.var(0, correction=correction).sum()


_FRAMES = torch.tensor([[1.0, 0.0], [3.0, 2.0], [-1.0, 4.0], [0.0, 1.0], [2.0, -2.0]])

EXERCISES: dict[str, Value | Function] = {
    "node divergence": Value(
        lambda: 0.8 * math.log(9),
        {
            0.8 * math.log2(9): "That is in bits.",
            0.9 * math.log(9): "The blank has a term too, and it is negative.",
            -0.9 * math.log(0.1)
            - 0.1 * math.log(0.9): "That is the cross-entropy. Take off the teacher's own.",
        },
        "Add up teacher · log(teacher / student) over both classes.",
        tolerance=0.01,
    ),
    "new rows": Value(
        lambda: 6 * 49,
        {
            6 * 48: "Each has a bias too.",
            3 * 49: "Three of the old tokens are of no use.",
            7 * 49: "Both have the blank.",
        },
        "Count the tokens that the old model does not have.",
    ),
    "risk gradient": Function(
        _risk_gradient,
        [([0.75, 0.25], [2, 0]), ([0.5, 0.3, 0.2], [1, 4, 0])],
        {
            "The loss is the mean under the probabilities, not the plain mean.": partial(
                _risk_gradient, weighted=False
            )
        },
    ),
    "filter score": Value(
        lambda: 0.5,
        {0.125: "Divide by the square root of the length.", -3.7: "μ and β are negative, and are taken off."},
        "The line expects a score of −4.2 for 16 tokens.",
    ),
    "untouched sentences": Value(
        lambda: 0.85**5,
        {0.25: "The chances multiply.", 1 - 0.85**5: "That is the share that it touches."},
        "Each of the five words must be spared.",
        tolerance=0.005,
    ),
    "speaker variance": Function(
        _speaker_variance,
        [(_FRAMES, torch.tensor([0, 0, 1, 1, 1])), (_FRAMES, torch.tensor([2, 5, 2, 7, 2]))],
        {
            "Divide by the number of speakers, not by one less.": partial(_speaker_variance, correction=1),
            "That is the variance of the frames. Take each speaker's mean first.": (
                lambda frames, speakers: frames.var(0, correction=0).sum()
            ),
        },
    ),
}
