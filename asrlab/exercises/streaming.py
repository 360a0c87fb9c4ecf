"""Exercises on windows and streaming decoders: notebooks 04 to 06."""

import torch
from torch import Tensor

from asrlab.blocks import TRANSFORMER, Encoder, EncoderConfig
from asrlab.blocks.cross_attention import end_points, monotonic_weights
from asrlab.exercises.kinds import Function, Value
from asrlab.masks import Context
from asrlab.models import DecoderConfig, ModelConfig, Search
from asrlab.models.decoder import triggered_mask
from asrlab.models.timing import triggered_delay_ms
from asrlab.search import collapse

_TWELVE = EncoderConfig(layers=12, block=TRANSFORMER)
_STOPS = torch.tensor([0.1, 0.8, 0.2, 0.6, 0.9])


def _frames_ahead(context: Context) -> float:
    with torch.device("meta"):
        return Encoder(_TWELVE).look_ahead(context).worst_ms // 40


def _weights(p: Tensor) -> Tensor:
    return monotonic_weights(p.logit(), p > 0)


def _end_point(p: Tensor, previous: int) -> int:
    return int(end_points(p.logit(), p > 0, torch.tensor(previous)))


def _may_read(triggers: Tensor, frames: int, look_ahead: int) -> Tensor:
    return triggered_mask(triggers[None], torch.tensor([frames]), frames, look_ahead)[0, :-1]


def _papers_delay() -> float:
    config = ModelConfig(_TWELVE, ("a",), Context(1, right=2), decoder=DecoderConfig(6, "triggered", 6))
    return triggered_delay_ms(config, search=Search("triggered")) or 0


EXERCISES: dict[str, Value | Function] = {
    "right adds up": Value(
        lambda: _frames_ahead(Context(1, right=2)),
        {2: "The frames that it sees had looked ahead too, in the layer below.", 960: "Give it in frames."},
        "Follow the future down through the layers.",
    ),
    "peek does not": Value(
        lambda: _frames_ahead(Context(8, peek=4)),
        {
            55: "The copies see no further than their chunk does, however deep.",
            4: "The first frame also waits for the rest of its chunk.",
        },
        "Count the rest of the chunk, then the copies.",
    ),
    "chunk mask": Function(
        lambda frames, chunk, left: Context(chunk, left).mask(frames),
        [(5, 2, 1), (4, 1, 2), (9, 3, 0)],
        {
            "Count the left context from the chunk's start, not the frame.": lambda frames, chunk, left: (
                Context(chunk).mask(frames).triu(-left)
            ),
            "Rows should be queries, and columns keys.": lambda frames, chunk, left: (
                Context(chunk, left).mask(frames).T
            ),
        },
    ),
    "work saved": Value(
        lambda: (
            1
            - Context(16, 16, peek=16, history="detach").size
            / Context(16, 16, peek=16, history="recompute").size
        ),
        {0.5: "The future frames are still computed.", 2 / 3: "That is the share that remains."},
        "How many frames does each way compute for a chunk?",
        tolerance=0.005,
    ),
    "stopping weights": Function(
        _weights,
        [(_STOPS[:3],), (_STOPS,)],
        {
            "The product must stop before the frame itself: its first term is 1.": lambda p: (
                p * (1 - p).cumprod(0)
            ),
            "The weights are not scaled to add up to 1.": lambda p: _weights(p) / _weights(p).sum(),
        },
    ),
    "end point": Function(
        _end_point,
        [(_STOPS, 0), (_STOPS, 2), (_STOPS, 3), (_STOPS[:3], 2)],
        {
            "This scans from frame 0. Begin at the previous end point.": lambda p, previous: _end_point(p, 0),
            "Two tokens may share an end point.": lambda p, previous: _end_point(p, previous + 1),
        },
    ),
    "triggered delay": Value(
        _papers_delay,
        {
            350: "The encoder's look-ahead counts once for each layer.",
            2430: "The decoder's layers all read the same frames, so theirs counts once.",
            1200: "The paper adds 30 ms for its front end.",
        },
        "Use the formula above.",
    ),
    "triggers": Function(
        lambda path: [token.start for token in collapse(path)],
        [([0, 0, 4, 4, 0, 2, 3, 0],), ([1, 0, 1, 1],)],
        {
            "A run of one label has one trigger.": lambda path: [t for t, label in enumerate(path) if label],
            "The trigger is a run's first frame, not its last.": lambda path: [
                token.stop - 1 for token in collapse(path)
            ],
        },
    ),
    "trigger mask": Function(
        _may_read,
        [(torch.tensor([1, 3]), 6, 0), (torch.tensor([0, 2, 4]), 6, 2)],
        {
            "The last frame allowed, trigger + look-ahead, is missing.": lambda triggers, frames, ahead: (
                _may_read(triggers, frames, ahead - 1)
            )
        },
    ),
}
