"""A meeting made from single utterances: people round a table in a simulated room, and their phones on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.signal import fftconvolve, lfilter

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Utterance, normalise
from asrlab.extras import import_extra
from asrlab.meeting.turns import Turn

_LONGEST = 10  # seconds of an utterance
_MOST_DEVICES = 8
_SOUND = 343  # m/s


@dataclass(frozen=True)
class Room:
    """What `simulate` made. Its times count from when the first device started.

    Attributes:
        recordings: each device's samples, by its own clock.
        starts, ppms: when each started, and by how many millionths its clock is fast.
        delays: [speakers, devices], the seconds that the direct sound takes.
        rt60: the seconds in which an echo dies away by 60 dB.
    """

    recordings: list[np.ndarray]
    turns: list[Turn]
    starts: np.ndarray
    ppms: np.ndarray
    delays: np.ndarray
    rt60: float


def simulate(
    utterances: Sequence[Utterance],
    seed: int = 0,
    devices: int = 4,
    speakers: int = 3,
    seconds: float = 45,
    overlap: float = 0.2,
) -> Room:
    """About `seconds` of talk, in the share `overlap` of which two speak at once.

    RT60 is from 0.3 to 0.6 s. Devices start up to 30 s before the talk, drift by up to ±50 ppm, differ in
    gain by up to ±6 dB, and hear noise 20 to 30 dB below the speech. More of them leave the first unchanged.
    """
    pra = import_extra("pyroomacoustics", "simulating a room")
    if not (
        1 <= devices <= _MOST_DEVICES and 1 <= speakers <= 10 and 0 <= overlap <= 0.4 and 0 < seconds <= 3600
    ):
        raise ValueError(
            "a room has 1 to 8 devices, 1 to 10 speakers, an overlap of 0 to 0.4, and an hour at most"
        )
    random = np.random.default_rng(seed)
    dry, said = _talk(utterances, speakers, seconds, overlap * (speakers > 1), random)
    size, rt60 = random.uniform([5, 4, 2.7], [8, 6, 3.2]), random.uniform(0.3, 0.6)
    seats = _around(
        size,
        (np.arange(speakers) + random.uniform(-0.25, 0.25, speakers)) / speakers,
        random.uniform(1.0, 1.4, speakers),
        1.2,
    )
    turns = (
        np.array([0, 4, 2, 6, 1, 5, 3, 7]) + random.uniform(0, 1, _MOST_DEVICES)
    ) / _MOST_DEVICES + random.random()
    places = _around(size, turns, random.uniform(0.3, 0.8, _MOST_DEVICES), 0.75)[:devices]
    leads, ppms, gains, snrs = random.uniform([0, -50, -6, 20], [30, 50, 6, 30], (_MOST_DEVICES, 4))[
        :devices
    ].T

    absorption, order = pra.inverse_sabine(rt60, size)
    room = pra.ShoeBox(size, SAMPLE_RATE, materials=pra.Material(absorption), max_order=order)
    for seat in seats:
        room.add_source(seat)
    room.add_microphone_array(places.T).compute_rir()
    recordings, late = [], pra.constants.get("frac_delay_length") // 2  # by which every response begins late
    for echoes, lead, ppm, gain, snr in zip(room.rir, leads, ppms, gains, snrs, strict=True):
        wet = sum(
            fftconvolve(own, echo)[late : late + len(own)] for own, echo in zip(dry, echoes, strict=True)
        )
        moments = np.arange(round((lead + random.uniform(0, 2)) * SAMPLE_RATE) + len(dry[0])) / (
            1 + ppm / 1e6
        )
        heard, noise = (
            map_coordinates(wet, [moments - lead * SAMPLE_RATE], order=5),
            lfilter([1], [1, -0.8], random.normal(size=len(moments))),
        )
        noisy = heard / np.std(wet) + noise / noise.std() * 10 ** (-snr / 20)
        recordings.append((0.02 * 10 ** (gain / 20) * noisy).astype(np.float32))
    shifted = [Turn(one.speaker, one.start + leads.max(), one.end + leads.max(), one.text) for one in said]
    delays = np.linalg.norm(seats[:, None] - places, axis=2) / _SOUND
    return Room(recordings, shifted, leads.max() - leads, ppms, delays, rt60)


def _around(size: np.ndarray, turns: np.ndarray, radii: np.ndarray, height: float) -> np.ndarray:
    """[N, 3]: points about the middle of the floor, at these shares of a full turn."""
    flat = radii * np.exp(2j * np.pi * turns) + complex(*size[:2]) / 2
    return np.column_stack([flat.real, flat.imag, np.full(len(flat), height)])


def _talk(
    utterances: Sequence[Utterance],
    speakers: int,
    seconds: float,
    overlap: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, list[Turn]]:
    """Each speaker's samples [speakers, N] and the turns. Each cuts into the end of the one before."""
    names = sorted({one.speaker for one in utterances} - {""})
    waiting = dict[int, Iterator[tuple[str, np.ndarray]]]()
    for name in random.permutation(names):
        own = [one for one in utterances if one.speaker == name]
        loaded = ((own[n].text, _trimmed(own[n].load().numpy())) for n in random.permutation(len(own))[:200])
        short = [pair for pair in loaded if 1 <= len(pair[1]) / SAMPLE_RATE <= _LONGEST]
        if len(short) >= 3:
            waiting[len(waiting)] = cycle(short)
        if len(waiting) == speakers:
            break
    else:
        raise ValueError(
            f"a room needs {speakers} named speakers, each with three utterances of 1 to {_LONGEST} s"
        )
    order, spoken = list[int](), list[tuple[str, np.ndarray]]()
    while (
        sum(len(wave) for _, wave in spoken) < (1 + overlap) * seconds * SAMPLE_RATE or len(order) < speakers
    ):
        order.append(
            min(
                range(speakers),
                key=lambda n: (order[-1:] == [n], order.count(n) + 1.5 * random.random() * (n in order)),
            )
        )
        spoken.append(next(waiting[order[-1]]))

    lengths = np.array([len(wave) for _, wave in spoken])
    shares = np.minimum(lengths[1:], lengths[:-1]) * random.uniform(0.5, 1, len(lengths) - 1)
    cuts = shares * overlap / (1 + overlap) * lengths.sum() / max(shares.sum(), 1)
    cuts = np.minimum(cuts, np.minimum(lengths[1:], lengths[:-1]) / 2)  # so that never three speak at once
    starts = np.cumsum([0, *(lengths[:-1] - cuts)]).astype(int)
    dry, turns = np.zeros((speakers, starts[-1] + lengths[-1] + SAMPLE_RATE)), []
    for speaker, (text, wave), start in zip(order, spoken, starts.tolist(), strict=True):
        dry[speaker, start : start + len(wave)] += wave / wave.std()
        turns.append(Turn(speaker, start / SAMPLE_RATE, (start + len(wave)) / SAMPLE_RATE, normalise(text)))
    return dry, turns


def _trimmed(wave: np.ndarray) -> np.ndarray:
    """Without the quiet at its ends, which would count as overlap."""
    levels = wave[: len(wave) // 800 * 800].reshape(-1, 800).std(1)
    (loud,) = np.nonzero(levels > 0.03 * levels.max(initial=0))
    return wave[max(0, loud[0] - 1) * 800 : (loud[-1] + 2) * 800] if len(loud) else wave[:0]
