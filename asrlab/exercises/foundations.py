"""Exercises on error rates, features and lattices: notebooks 00 to 02, and 09."""

import math
from itertools import zip_longest

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.audio import log_mel
from asrlab.blocks import Encoder, EncoderConfig, LookAhead
from asrlab.exercises.kinds import Function, Value
from asrlab.losses import lattice
from asrlab.masks import Context
from asrlab.metrics import error_rate


def _look_ahead(chunk: int) -> LookAhead:
    with torch.device("meta"):
        return Encoder(EncoderConfig(layers=1, causal=True)).look_ahead(Context(chunk))


def _ctc_paths(labels: list[int], frames: int) -> float:
    """Under logits that are all equal, each of the 5 ** frames paths is as likely as any other."""
    alpha = lattice.ctc_forward_scores(torch.zeros(1, frames, 5, dtype=torch.float64), torch.tensor([labels]))
    return float(lattice.log_add(alpha[0, -1, -2:]).exp()) * 5**frames


def _advance(alpha: Tensor, p: Tensor, may_skip: Tensor) -> Tensor:
    return (alpha + F.pad(alpha, (1, -1)) + F.pad(alpha, (2, -2)) * may_skip) * p


def _transducer_total(blanks: Tensor, labels: Tensor) -> float:
    arcs = lattice.transducer_arcs(blanks.log()[None], labels.log()[None])
    return float(lattice.forward_scores(arcs)[0, -1, -1].exp())


_RAMP = torch.linspace(0.1, 0.9, 12)

EXERCISES: dict[str, Value | Function] = {
    "worst wait": Value(
        lambda: _look_ahead(12).worst_ms,
        {
            482.5: "A frame does not wait for itself: count the others in its chunk.",
            222.5: "That is the mean.",
            440: "The features need a little more.",
        },
        "The chunk's first frame waits longest.",
    ),
    "largest chunk": Value(
        lambda: max(chunk for chunk in range(1, 16) if _look_ahead(chunk).mean_ms < 200),
        {
            5: "That keeps the worst wait under 200 ms. The mean is half as long.",
            11: "Chunks of 11 wait 202.5 ms.",
        },
        "Solve the formula for the mean, then round down.",
    ),
    "word errors": Function(
        lambda said, heard: error_rate(" ".join(said), " ".join(heard)).errors,
        [
            (said.split(), heard.split())
            for said, heard in [
                ("a b c", "a x c"),
                ("a b c d", "b c d"),
                ("a", "x a y"),
                ("a b", ""),
                ("", "a"),
            ]
        ],
        {
            "Compared place by place, one lost word spoils all the later ones.": lambda said, heard: sum(
                a != b for a, b in zip_longest(said, heard)
            )
        },
    ),
    "feature frames": Value(
        lambda: len(log_mel(torch.zeros(40_000))),
        {
            250: "Frames are centred on samples 0, 160, …, and on sample 40,000 too.",
            100: "Frames overlap: they start every 10 ms, not every 25.",
        },
        "There is one frame for every 160 samples, and one more.",
    ),
    "ten times louder": Value(
        lambda: math.log(100),
        {
            2.3: "The features are logarithms of power, which is amplitude squared.",
            20: "That is in decibels. The features use natural logarithms.",
        },
        "By what factor does the power grow? Take its natural logarithm.",
        tolerance=0.011,
    ),
    "windows": Function(
        lambda wave: wave.unfold(0, 400, 160),
        [(torch.arange(1000.0),), (torch.arange(720.0),), (torch.arange(400.0),)],
        {
            "These windows do not overlap. Each starts 160 samples after the last.": lambda wave: wave.unfold(
                0, 400, 400
            )
        },
    ),
    "fewest frames": Value(
        lambda: next(frames for frames in range(1, 12) if _ctc_paths([1, 2, 3, 3, 4], frames)),
        {5: "With a frame for each letter, the two l's would merge.", 11: "Most blanks may be skipped."},
        "Each letter needs a frame. Which blanks cannot be skipped?",
    ),
    "ctc paths": Value(
        lambda: _ctc_paths([1, 2], 4),
        {6: "Those are the paths with one a and one b. Letters may also repeat.", 3: "Blanks count too."},
        "List all 81 paths with itertools.product, and read each.",
    ),
    "ctc step": Function(
        _advance,
        [
            (_RAMP[:5], _RAMP[5:10], torch.tensor([False, False, False, skip, False]))
            for skip in (True, False)
        ],
        {
            "This always skips, even where `may_skip` forbids it.": lambda alpha, p, skip: _advance(
                alpha, p, skip | True
            ),
            "This never skips a blank.": lambda alpha, p, skip: _advance(alpha, p, skip & False),
        },
    ),
    "transducer paths": Value(
        lambda: _transducer_total(torch.ones(4, 3), torch.ones(4, 2)),
        {
            15: "The last symbol has to be a blank, so it is not a choice.",
            6: "That is RNA. Here one frame may write both labels.",
        },
        "A path is an order of 4 blanks and 2 labels.",
    ),
    "transducer memory": Value(
        lambda: 32 * 400 * 101 * 1000 * 4 / 1e9,
        {
            1.29: "Each number takes four bytes.",
            0.05: "That is CTC's. Here there is a distribution for every frame and every prefix.",
        },
        "The logits are [B, T, U + 1, V].",
        tolerance=0.06,
    ),
    "transducer sum": Function(
        _transducer_total,
        [(_RAMP[:4].view(2, 2), _RAMP[4:6].view(2, 1)), (_RAMP.view(4, 3), _RAMP[4:].flip(0).view(4, 2))],
        {
            "The closing blank, at the last frame, is missing.": lambda b, y: (
                _transducer_total(b, y) / float(b[-1, -1])
            )
        },
    ),
}
