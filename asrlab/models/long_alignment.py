"""CTC alignment of any length. An hour's trellis would have ten billion cells."""

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from asrlab.corpora.tokens import frames_needed
from asrlab.losses import forced_align
from asrlab.search import collapse

_EXACT_CELLS = 10_000_000  # frames × labels: about three minutes of speech
_MOST_CELLS = 40_000_000


def best_path(logits: Tensor, labels: list[int]) -> list[int]:
    """A label or blank for each frame of logits [T, V].

    A large trellis is cut in the middle of the longest runs that greedy decoding has right, where the
    best path must all but surely pass, and each piece is aligned exactly.
    """
    anchors = _anchors(logits, labels) if len(logits) * len(labels) > _EXACT_CELLS else np.zeros((0, 3), int)
    needed = np.array(frames_needed(labels))
    path, pieces = list[int](), [(0, len(logits), 0, len(labels))]
    while pieces:
        start, stop, first, last = pieces.pop()
        cells, (frame, label, run) = (stop - start) * (last - first), anchors.T
        fits = (needed[label] - needed[first] <= frame - start) & (
            needed[last] - needed[label] <= stop - frame
        )
        fits &= (first < label) & (label < last)
        if cells > _EXACT_CELLS and fits.any():
            central = np.minimum(frame - start, stop - frame) > (stop - start) / 4
            at, place, _ = anchors[np.where(fits, run * (1 + central), 0).argmax()].tolist()
            pieces += [(at, stop, place, last), (start, at, first, place)]
        elif cells > _MOST_CELLS:
            raise ValueError("the text cannot be aligned: for minutes on end, the model hears none of it")
        else:
            targets = torch.tensor([labels[first:last]])
            path += forced_align(logits[None, start:stop], targets, [stop - start], [last - first])[
                0
            ].tolist()
    return path


def _anchors(logits: Tensor, labels: list[int]) -> np.ndarray:
    """[N, 3]: a frame, the place in `labels` that begins there, and the length of the run around it."""
    heard, found = list(collapse(logits.argmax(-1).tolist())), []
    for same in Levenshtein.opcodes(labels, [token.label for token in heard]):
        run = same.src_end - same.src_start
        # A long run gives several, or a transcript with no mistake would have but one.
        for offset in range(min(run // 2, 10), run - 2, 20) if same.tag == "equal" and run >= 5 else ():
            if labels[(place := same.src_start + offset) - 1] != labels[place]:
                found.append((heard[same.dest_start + offset].start, place, min(run, 20)))
    return np.array(found, int).reshape(-1, 3)
