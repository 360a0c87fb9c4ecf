"""A device's recording, kept on disk and read by the meeting's clock."""

import math
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.audio.loading import read_pieces

TICK = 160  # samples for each value of `loudness`
_SPLINE_REACH = 32
_MUTED = -119  # dB


class Samples:
    """In a temporary file, so that an hour takes no more memory than a minute."""

    def __init__(self, pieces: Iterable[np.ndarray]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115, as it lives as long as this does
        self._count = sum(self._file.write(piece.astype(np.float32).tobytes()) for piece in pieces) // 4

    def __len__(self) -> int:
        return self._count

    def __del__(self) -> None:
        self._file.close()

    def read(self, start: int, stop: int) -> np.ndarray:
        """[stop − start], with zeros before the beginning and after the end."""
        samples, first, last = np.zeros(stop - start, np.float32), max(start, 0), min(stop, len(self))
        if first < last:
            self._file.seek(4 * first)
            self._file.readinto(samples[first - start : last - start].data)
        return samples

    @cached_property
    def loudness(self) -> np.ndarray:
        """In dB, every 10 ms. It is of the differences between samples, which leave out rumble."""
        size, ticks = 3000 * TICK, len(self) // TICK
        pieces = (np.diff(self.read(start - 1, start + size)) for start in range(0, len(self) + 1, size))
        powers = [np.square(piece).reshape(-1, TICK).mean(1) for piece in pieces]
        return 10 * np.log10(np.concatenate(powers)[:ticks] + 1e-12)

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The loudness of its background, and of its speech."""
        heard = self.loudness[self.loudness > _MUTED]
        quiet, loud = np.percentile(heard, [5, 99]) if len(heard) else (-120, -120)
        return float(quiet), float(loud)


@dataclass(frozen=True)
class Microphone:
    """Its first sample is `start` seconds into the meeting, and its clock is `ppm` millionths fast."""

    name: str
    samples: Samples = field(repr=False)
    start: float = 0.0
    ppm: float = 0.0

    @classmethod
    def of(cls, audio: Audio, name: str) -> "Microphone":
        """A file keeps its own name."""
        if isinstance(audio, str | os.PathLike):
            return cls(str(audio), Samples(read_pieces(audio)))
        return cls(name, Samples([as_wave(audio).float().cpu().numpy()]))

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE / (1 + self.ppm / 1e6)

    def read(self, start: float, end: float) -> np.ndarray:
        """Samples between two of the meeting's times, scaled to make speech as loud on every device."""
        count = round(end * SAMPLE_RATE) - round(start * SAMPLE_RATE)
        places = (round((start - self.start) * SAMPLE_RATE) + np.arange(count)) * (1 + self.ppm / 1e6)
        first, gain = math.floor(places[0]) - _SPLINE_REACH, 10 ** ((-30 - self.samples.levels[1]) / 20)
        own = self.samples.read(first, math.ceil(places[-1]) + _SPLINE_REACH) * gain
        return map_coordinates(own, [places - first], order=5) if self.ppm else own[_SPLINE_REACH:][:count]

    def loudness(self, times: np.ndarray) -> np.ndarray:
        """dB above its background at each of the meeting's times; NaN where it was not recording."""
        ticks = np.round((times - self.start) * SAMPLE_RATE / TICK * (1 + self.ppm / 1e6)).astype(int)
        own = self.samples.loudness.take(ticks, mode="clip")
        recording = (ticks >= 0) & (ticks < len(self.samples.loudness)) & (own > _MUTED)
        return np.where(recording, own - self.samples.levels[0], np.nan)
