"""Long recordings, in parts that a model can take."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.masks import Window
from asrlab.stages import Stream

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

PIECE = 20 * SAMPLE_RATE  # under a bounded window, this many samples are encoded at a time
_QUIET_FRAMES = 5


def in_pieces(model: "Recogniser", wave: Tensor, context: Window) -> Iterator[Tensor]:
    """Under a bounded window: the frames [N, width] of each piece of samples in turn."""
    stream, pieces = Stream(model.encoder, context), wave[None].split(PIECE, dim=1)
    return (stream.push(model.place(piece), last=piece is pieces[-1])[0] for piece in pieces)


def at_pauses(wave: Tensor, stride: int, size: int) -> tuple[Tensor, ...]:
    """Samples [N] cut into whole frames of `stride` samples, `size` at most, where 300 ms are quietest."""
    frames, cuts, reach = len(wave) // stride, [0], round(0.15 * SAMPLE_RATE / stride)
    if frames <= size:
        return (wave,)
    power = wave[: frames * stride].reshape(1, frames, stride).std(2, correction=0).cpu()
    loudness = F.avg_pool1d(power, 2 * reach + 1, 1, reach, count_include_pad=False)[0]
    while frames - cuts[-1] > size:
        first, stop = cuts[-1] + size // 4, min(cuts[-1] + size, frames - size // 4)
        cuts.append(stop - 1 - int(loudness[first:stop].flip(0).argmin()))  # the latest of equals
    return wave.tensor_split([cut * stride for cut in cuts[1:]])


def in_overlapping_windows(
    logits_of: Callable[[Tensor], Tensor], wave: Tensor, stride: int, size: int
) -> Tensor:
    """Logits [T, V] for samples [N], with no call of `logits_of` longer than `size` frames.

    The windows are joined where both hear a pause. `stride` is the samples per frame. The blank has index 0.
    """
    overlap = size // 4
    done, current = [], logits_of(wave[: size * stride])
    for start in range((size - overlap) * stride, len(wave) - overlap * stride, (size - overlap) * stride):
        following = logits_of(wave[start : start + size * stride])
        seam = _best_seam(current[-overlap:], following[:overlap])
        done.append(current[: len(current) - overlap + seam])
        current = following[seam:]
    return torch.cat([*done, current])


def _best_seam(one: Tensor, other: Tensor) -> int:
    """The frame, away from either window's edge, around which both are surest of blanks.

    Two windows can place a letter a frame or two apart; a cut beside it would lose or double it.
    """
    blank = one.softmax(-1)[:, 0] * other.softmax(-1)[:, 0]
    quiet = F.avg_pool1d(blank[None], _QUIET_FRAMES, stride=1, padding=_QUIET_FRAMES // 2)[0]
    margin = len(quiet) // 5
    return margin + int(quiet[margin : len(quiet) - margin].argmax())
