"""Who speaks when: windows of speech are clustered by voice, and by which microphones hear them loudest."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from numpy import ma
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import binary_closing, uniform_filter1d
from scipy.spatial.distance import cdist

from asrlab.audio import log_mel
from asrlab.meeting.embedder import HOP, WINDOW, load_embedder
from asrlab.meeting.microphones import Microphone
from asrlab.meeting.turns import Turn
from asrlab.meeting.values import Pipeline
from asrlab.stages import Frames

_TICKS = 25  # of 10 ms, in a hop
_SPEECH_DB = 6  # above the background
_PIECE = 120  # windows that are embedded at once
_MOST_CLUSTERED = 2000  # windows; the rest only join the nearest cluster
_MOST_SPEAKERS = 10  # unless their number is given
_LEAST_WINDOWS = 8  # of a speaker
# A split's limits, set on dev-clean: variance for each window, what any few windows give, and distance.
_EXPLAINED, _LUCK, _APART = 0.11, 5, 1.35
_VOICE = 1.5  # the weight of embeddings, beside power ratios
_CHANGE = 1.0  # what a change of speaker costs, in squared distance
_LONGEST = 80  # hops in a turn


def diarise(microphones: Sequence[Microphone], pipeline: Pipeline | None = None) -> list[Turn]:
    """Turns with no text, and one speaker at a time. Separation later finds where they overlap."""
    pipeline, hops = pipeline or Pipeline(), math.ceil(max(one.end for one in microphones) / HOP)
    times = np.arange(hops * _TICKS) * HOP / _TICKS
    above = np.stack(
        [(10 ** (one.loudness(times) / 10)).reshape(hops, _TICKS).mean(1) for one in microphones], 1
    )
    powers = ma.masked_invalid(above)
    loud = powers.max(1).filled(0) > 10 ** (_SPEECH_DB / 10)
    speech = binary_closing(np.pad(loud, 4), np.ones(4))[4:-4]
    if not speech.any():
        return []
    parts = [power_ratios(powers, loud)] * pipeline.power
    parts += [voices(microphones, ~ma.getmaskarray(powers), loud)] if pipeline.embeddings else []
    points = np.concatenate(parts, axis=1)
    costs = cdist(points, centres(points[loud], pipeline.speakers), "sqeuclidean") * loud[:, None]
    return _turns(np.where(speech, steady_path(costs), -1), powers.max(1).filled(0))


def power_ratios(powers: ma.MaskedArray, loud: np.ndarray) -> np.ndarray:
    """[hops, M]: each microphone's level beside the others'. Its mean, the device's gain, is taken out."""
    smooth = ma.array(uniform_filter1d(powers.filled(0), 3, axis=0), mask=powers.mask)
    levels = 10 * ma.log10(smooth + 1e-3)
    for _ in range(2):  # a microphone that starts late shifts both means
        levels -= levels.mean(1)[:, None]
        levels -= levels[loud].mean(0)
    spread = np.sqrt(np.square(levels[loud].filled(0)).sum(1).mean())
    return levels.filled(0) / max(spread, 2.0)  # differences under a dB or two are no evidence


@torch.inference_mode()
def voices(microphones: Sequence[Microphone], recording: np.ndarray, loud: np.ndarray) -> np.ndarray:
    """[hops, 64]: the embedding around each hop, averaged over those that are `recording` [hops, M]."""
    embedder, pieces = load_embedder(), []
    for first in range(0, len(loud), _PIECE):
        start, weights = (
            (first + 0.5) * HOP - WINDOW / 2,
            torch.from_numpy(recording[first : first + _PIECE].T),
        )
        waves = np.stack([one.read(start, start + weights.shape[1] * HOP + WINDOW) for one in microphones])
        features = log_mel(torch.from_numpy(waves))
        found = embedder(Frames(features, torch.full((len(waves),), features.shape[1])))
        pieces.append(
            (found[:, : weights.shape[1]] * weights[..., None]).sum(0) / weights.sum(0).clamp(min=1)[:, None]
        )
    points = torch.cat(pieces).numpy()
    return _VOICE * (points - points[loud].mean(0))


def centres(points: np.ndarray, count: int | None) -> np.ndarray:
    """[speakers, D], by Ward's clustering. With no `count`, splitting goes on while it tells people apart."""
    points = points[:: math.ceil(len(points) / _MOST_CLUSTERED)]
    if len(points) == 1:
        return points
    merges = linkage(points, "ward")
    labels = fcluster(merges, count or _count(merges), "maxclust")
    return np.stack([points[labels == label].mean(0) for label in np.unique(labels)])


def _count(merges: np.ndarray) -> int:
    """A split counts if it explains much, or if its sides lie far apart: some people say little."""
    windows = len(merges) + 1
    sizes = np.concatenate([np.ones(windows), merges[:, 3]])[merges[:, :2].astype(int)]
    explained = (merges[:, 2] ** 2 / 2 - _LUCK).clip(min=0)
    apart = np.sqrt(explained * sizes.sum(1) / sizes.prod(1))
    counts = (sizes.min(1) >= _LEAST_WINDOWS) & ((explained > _EXPLAINED * windows) | (apart > _APART))
    return min(_MOST_SPEAKERS, 1 + int(counts[::-1].argmin()))


def steady_path(costs: np.ndarray) -> np.ndarray:
    """[hops]: the speakers with the least total of `costs` [hops, S] and of changes, by Viterbi."""
    totals, changes = np.zeros_like(costs), _CHANGE * (1 - np.eye(costs.shape[1]))
    for hop, own in enumerate(costs):
        totals[hop] = own + (totals[hop - 1] + changes).min(1)
    path = [totals[-1].argmin()]
    for before in totals[-2::-1]:
        path.append((before + changes[path[-1]]).argmin())
    return np.array(path[::-1])


def _turns(speakers: np.ndarray, powers: np.ndarray) -> list[Turn]:
    """A run of hops is a turn; a long one is cut where it is quietest. Speakers are numbered as they come."""
    turns, numbers = [], dict[int, int]()
    for speaker, run in groupby(range(len(speakers)), lambda hop: int(speakers[hop])):
        hops = list(run)
        while speaker >= 0 and hops:
            middle = hops[_LONGEST // 2 : min(_LONGEST, len(hops) - 4)]
            count = _LONGEST // 2 + int(powers[middle].argmin()) + 1 if len(hops) > _LONGEST else len(hops)
            turns.append(
                Turn(numbers.setdefault(speaker, len(numbers)), hops[0] * HOP, (hops[0] + count) * HOP)
            )
            hops = hops[count:]
    return turns
