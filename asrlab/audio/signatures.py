"""Recognising a recording by its sound, under another name, format or volume (after Haitsma 2002)."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

SIGNATURE_BYTES = 34
_SLACK = 6  # frames by which codecs pad or trim a recording
_MOST_BITS = 50  # of 256. Lossy copies differ in fewer, and no two of AN4's recordings in under 60


def signature(features: Tensor) -> np.ndarray:
    """34 bytes for log-mel frames [T, 80]: the length, and 256 bits that outline the spectrogram.

    On a grid of 17 by 17 below 4 kHz, each bit says whether the slope across bands grows with time.
    """
    features = features[:, 2:61].float().cpu()
    if not len(features):
        return np.zeros(SIGNATURE_BYTES, np.uint8)
    # The loud cells decide, since codecs fill or empty the faint ones.
    grid = F.adaptive_avg_pool2d((features - features.max()).mul(0.5).exp()[None], 17)[0]
    bits = grid.add(1e-6).log().diff(dim=0).diff(dim=1) > 1e-4
    length = np.array([min(len(features), 2**16 - 1)], "<u2")
    return np.concatenate([length.view(np.uint8), np.packbits(bits.numpy())])


def among(signatures: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[N], True for each of `signatures` [N, 34] that is the same recording as one of `known` [M, 34]."""
    known = known[np.argsort(_lengths(known))]
    lengths, found = _lengths(signatures), np.zeros(len(signatures), bool)
    firsts, stops = np.searchsorted(_lengths(known), [lengths - _SLACK, lengths + _SLACK + 1])
    for index, own in enumerate(signatures[:, 2:]):
        differing = np.bitwise_count(known[firsts[index] : stops[index], 2:] ^ own).sum(1)
        # Silence and steady tones set few bits, and would all match each other.
        found[index] = np.bitwise_count(own).sum() > _MOST_BITS and (differing <= _MOST_BITS).any()
    return found


def _lengths(signatures: np.ndarray) -> np.ndarray:
    return signatures[:, 0] + 256 * signatures[:, 1].astype(int)
