"""Exercises on attention and the blocks around it: notebooks 03, 07 and 08."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.blocks import EncoderConfig, attention_weights, is_weak
from asrlab.blocks.costs import block_costs
from asrlab.blocks.suppression import threshold
from asrlab.exercises.kinds import Function, Value

_Q, _K, _V = (torch.arange(36.0) ** 2).sin().view(3, 3, 4)
_CAUSAL = torch.ones(3, 3, dtype=torch.bool).tril()
_ROW = torch.tensor([0.55, 0.25, 0.12, 0.08])


def _kept(p: Tensor, gamma: float) -> Tensor:
    return p * ~is_weak(p, p > 0, gamma)


def _convolve(x: Tensor, taps: Tensor, before: int) -> Tensor:
    return F.pad(x, (before, len(taps) - 1 - before)).unfold(0, len(taps), 1) @ taps


EXERCISES: dict[str, Value | Function] = {
    "one weight": Value(
        lambda: float(
            attention_weights(
                torch.ones(1, 4), torch.tensor([[0.0], [math.log(3) / 2]]).expand(2, 4), torch.tensor(True)
            )[0, 1]
        ),
        {0.9: "Divide the dot products by √d first.", 1: "Softmax gives a score of 0 some weight too."},
        "Scale, exponentiate, and divide by the sum.",
    ),
    "attend": Function(
        lambda q, k, v, mask: attention_weights(q, k, mask) @ v,
        [(_Q, _K, _V, _CAUSAL), (_Q[:2], _K, _V, _CAUSAL.T[:2])],
        {
            "The scores are not divided by √d.": lambda q, k, v, mask: attention_weights(2 * q, k, mask) @ v,
            "The mask comes after the softmax here, so rows add up to less than 1.": lambda q, k, v, mask: (
                (attention_weights(q, k, mask | True) * mask) @ v
            ),
            "The mask is ignored.": lambda q, k, v, mask: attention_weights(q, k, mask | True) @ v,
        },
    ),
    "length penalty": Value(
        lambda: -6 / ((5 + 19) / 6),
        {
            -6 / 19: "That divides by the length. The penalty is (5 + length) / 6.",
            -24: "Divide by the penalty.",
        },
        "Work out (5 + length) / 6 first.",
    ),
    "strongest gamma": Value(
        lambda: max((0, 0.5, 2), key=lambda gamma: int(is_weak(_ROW, _ROW > 0, gamma).sum())),
        {
            2: "A larger γ lowers the threshold, so fewer weights fall below it.",
            0.5: "That is the paper's best, but not the strongest.",
        },
        "Choose among 0, 0.5 and 2.",
    ),
    "threshold": Value(
        lambda: float(threshold(_ROW, _ROW > 0, 0.5)),
        {
            float(0.25 - 0.5 * _ROW.std(correction=0)): "The variance divides by K − 1.",
            float(0.25 + 0.5 * _ROW.std()): "The threshold lies below the mean.",
        },
        "The mean is 1/4. Take off half of the standard deviation.",
    ),
    "suppress": Function(
        lambda p, gamma: _kept(p, gamma) / _kept(p, gamma).sum(),
        [(_ROW, 0.5), (_ROW, 0.7), (_ROW, 2.0), (torch.tensor([0.1, 0.6, 0.3]), 0.0)],
        {"What is left no longer adds up to 1.": _kept},
    ),
    "convolution reach": Value(
        lambda: 4 * (15 // 2) * 40,
        {280: "Every layer looks ahead again.", 2400: "Only one side of the kernel is the future."},
        "How many of 15 centred taps lie ahead? Each is 40 ms, in each layer.",
    ),
    "feed-forward weights": Value(
        lambda: block_costs(EncoderConfig(block=("ff",)), keys=0)[0].products,
        {
            36_864: "There are two matrices: up, then down.",
            147_456: "That is both of the block's modules. Count one.",
        },
        "One matrix widens 96 to 384.",
    ),
    "causal convolution": Function(
        lambda x, taps: _convolve(x, taps, len(taps) - 1),
        [
            (torch.arange(1.0, 7), torch.tensor([1.0, 10, 100])),
            (torch.arange(1.0, 4), torch.tensor([2.0, -1])),
        ],
        {
            "This is centred, so it sees the future. Pad on the left only.": lambda x, taps: _convolve(
                x, taps, len(taps) // 2
            ),
            "The taps are in reverse: the last one belongs to the present frame.": lambda x, taps: _convolve(
                x, taps.flip(0), len(taps) - 1
            ),
        },
    ),
}
