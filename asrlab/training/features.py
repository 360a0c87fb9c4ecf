"""A corpus's log-mel features in one file, 58 MB an hour, so that it need not fit in memory."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock
from torch import Tensor

from asrlab.audio import BANDS, SAMPLE_RATE, log_mel
from asrlab.audio.signatures import signature
from asrlab.corpora import Clip, read_sounds
from asrlab.corpora.records import MAX_SECONDS
from asrlab.corpora.sounds import hash_clips
from asrlab.files import atomic_file, write_atomically
from asrlab.training import non_speech

_PREFIX = "log-mel-1-"  # a new number whenever the features or the sounds of `non_speech` change


class Features:
    """Those of each recording, then of some silences and noises. Runs that name one folder share them.

    Attributes:
        frames: [N], each one's length in 10 ms frames.
        signatures: [recordings, 34], of each one's sound.
        moments: [2, 80], the mean and mean square over the recordings.
    """

    def __init__(self, clips: Sequence[Clip], nemo: bool, silences: int, noises: int, folder: Path) -> None:
        """The `clips` of one recording must stand together."""
        contents = b"".join([*hash_clips(clips), repr((nemo, silences, noises)).encode()])
        home = folder / f"{_PREFIX}{hashlib.sha256(contents).hexdigest()[:16]}"
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            if not (home / "index").exists():
                waves = chain(_read_all(clips), non_speech.silences(silences), non_speech.noises(noises))
                _write((log_mel(wave, nemo=nemo) for wave in waves), len(clips), home)
            index = safetensors.numpy.load((home / "index").read_bytes())
            self._values = np.memmap(home / "values", np.float16, "r").reshape(-1, BANDS)
        self.frames, self.signatures, self.moments = index["frames"], index["signatures"], index["moments"]
        self._stops = self.frames.cumsum()

    def __getitem__(self, index: int) -> np.ndarray:
        """[frames, 80] in float16."""
        return self._values[self._stops[index] - self.frames[index] : self._stops[index]]


def remove_features(folder: Path) -> None:
    """Delete the features kept in `folder`, and then the folder if it holds nothing else."""
    for home in folder.glob(f"{_PREFIX}*"):
        shutil.rmtree(home, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()


def _write(sounds: Iterator[Tensor], recordings: int, home: Path) -> None:
    frames, signatures, sums = list[int](), [], torch.zeros(2, BANDS, dtype=torch.float64)
    with atomic_file(home / "values") as write:
        for features in sounds:
            if len(frames) < recordings:
                sums += torch.stack([features.sum(0), features.square().sum(0)])
                signatures.append(signature(features))
            frames.append(len(features))
            write(features.half().numpy().tobytes())
    moments = sums.numpy() / sum(frames[:recordings])
    index = {"frames": np.array(frames), "signatures": np.stack(signatures), "moments": moments}
    write_atomically(home / "index", safetensors.numpy.save(index))


def _read_all(clips: Sequence[Clip]) -> Iterator[Tensor]:
    for index, wave in read_sounds(clips):
        if (seconds := len(wave) / SAMPLE_RATE) > MAX_SECONDS:
            raise ValueError(
                f"{clips[index]}: {seconds:.0f} s is past training's limit of {MAX_SECONDS} s; split it"
            )
        yield wave
