"""Blind synchronisation: when each device started, and how fast its clock runs, from the sound alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate, windows

from asrlab.audio import SAMPLE_RATE
from asrlab.meeting.microphones import TICK, Microphone, Samples

_BLOCK = 2 * SAMPLE_RATE
_MOST_BLOCKS = 64
_MOST_DRIFT = 300e-6
_PROMINENT = 7  # deviations by which a true peak stands out; chance gives about 4
_ACROSS_A_ROOM = 0.02 * SAMPLE_RATE  # samples by which two speakers' lags may differ


def synchronise(microphones: Sequence[Microphone], drift: bool = True) -> tuple[list[Microphone], list[str]]:
    """The largest group that heard the same talk, on one clock; and the names of the rest.

    Time 0 is when the first of them started.
    """
    best: dict[int, Microphone] = {}
    for reference in sorted(microphones, key=lambda one: -len(one.samples)):
        clocks = [
            (0.0, 0.0) if one is reference else clock(reference.samples, one.samples, drift)
            for one in microphones
        ]
        group = {n: replace(microphones[n], start=own[0], ppm=own[1]) for n, own in enumerate(clocks) if own}
        best = max(best, group, key=len)
        if 2 * len(best) > len(microphones):
            break
    first = min(one.start for one in best.values())
    unrelated = [one.name for n, one in enumerate(microphones) if n not in best]
    return [replace(one, start=one.start - first) for one in best.values()], unrelated


def clock(reference: Samples, other: Samples, drift: bool = True) -> tuple[float, float] | None:
    """When `other` starts, in seconds, and how fast it runs, in ppm; None if they share no sound.

    Loudness gives a rough lag, and short blocks of samples exact ones, through which a line is drawn.
    """
    rises = [
        np.clip(each.loudness - uniform_filter1d(each.loudness, 50), -20, 20) for each in (other, reference)
    ]
    rough = TICK * (int(correlate(*rises).argmax()) - len(rises[1]) + 1)
    first, last = max(0, -rough), min(len(reference), len(other) - rough) - _BLOCK
    reach = round(0.1 * SAMPLE_RATE + _MOST_DRIFT * max(0, last - first))
    places = np.linspace(
        first, max(first, last), np.clip(4 * (last - first) // _BLOCK, 1, _MOST_BLOCKS)
    ).astype(int)
    found = np.array([
        phat_lag(reference.read(at, at + _BLOCK), other.read(at + rough - reach, at + rough + reach + _BLOCK))
        for at in places
    ])  # fmt: skip
    clear = found[:, 1] > _PROMINENT
    if not clear.any():
        return None
    times, lags = places[clear] + _BLOCK / 2, found[clear, 0] + rough - reach
    slope = common_slope(times, lags)
    offset = np.median(lags - slope * times)
    if (abs(lags - slope * times - offset) < _ACROSS_A_ROOM).sum() < max(
        min(3, len(places)), clear.sum() / 2
    ):
        return None
    if not drift:
        return float(-np.median(lags) / SAMPLE_RATE), 0.0
    return float(-offset / (1 + slope) / SAMPLE_RATE), 1e6 * slope


def phat_lag(block: np.ndarray, around: np.ndarray) -> tuple[float, float]:
    """Where `block` lies in the longer `around`, in samples, and how far that peak stands out.

    GCC-PHAT (Knapp 1976) weighs all frequencies alike, so the direct sound's peak is sharp despite echoes.
    """
    size, room = next_fast_len(len(around)), len(around) - len(block)
    cross = (
        rfft(around * windows.tukey(len(around), 0.02), size)
        * rfft(block * windows.hann(len(block)), size).conj()
    )
    scores = irfft(cross / (abs(cross) + 1e-20), size)[: room + 1]
    peak = 1 + int(scores[1:-1].argmax())
    before, top, after = scores[peak - 1 : peak + 2]
    between = (after - before) / max(2 * (2 * top - before - after), 1e-20)  # the top of a parabola
    return peak + float(np.clip(between, -0.5, 0.5)), float(top / (scores.std() + 1e-20))


def common_slope(times: np.ndarray, lags: np.ndarray) -> float:
    """Each speaker's lags lie on a line of their own, and the lines are parallel. So pairs of blocks vote."""
    one, other = np.triu_indices(len(times), 1)
    spans, rises = times[other] - times[one], lags[other] - lags[one]
    slopes = np.append(0.0, (rises / spans)[(abs(rises) < _MOST_DRIFT * spans) & (spans > _BLOCK)])
    misses = np.square(rises - slopes[:, None] * spans)
    # People who sit still agree to within a sample. Those who move only stay in the room.
    votes = np.exp(-misses) + 0.1 * np.exp(-misses / _ACROSS_A_ROOM**2)
    return float(slopes[votes.sum(1).argmax()])
