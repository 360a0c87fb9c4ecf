"""Utterances as log-mel features and labels, computed once for a run."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import BANDS, SAMPLE_RATE, load_audio, log_mel
from asrlab.corpora import Characters, Subwords, Utterance
from asrlab.training import non_speech

MAX_SECONDS = 60
_SILENCES = 0.02  # added for each utterance


class Examples:
    """Features are kept in a temporary file, 58 MB an hour, so a corpus need not fit in memory.

    Attributes:
        frames: [N], each example's length in 10 ms frames.
        labels: each example's token indices.
        space: the labels that part two sentences, if any do.
        mean, deviation: [80], over the frames of speech.
        seconds: of speech, counting a repeated utterance once.
        fingerprint: a hash of the audio files and texts, in order.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        tokens: Characters | Subwords,
        nemo: bool = False,
        noises: float = 0.0,
    ) -> None:
        """`nemo` chooses the kind of features, as in `LogMel`. `noises` are added for each utterance."""
        if not utterances:
            raise ValueError("there are no utterances to train on")
        self.labels = [tokens.encode(utterance.text) for utterance in utterances]
        self.space = tokens.encode(" ") if " " in tokens.symbols else []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the examples)
        self._size = 0
        digest = hashlib.sha256(repr([utterance.text for utterance in utterances]).encode())
        paths = list(dict.fromkeys(utterance.audio for utterance in utterances))

        places, moments = {}, torch.zeros(2, BANDS, dtype=torch.float64)
        for path, (wave, file_hash) in zip(paths, _read_all(paths), strict=True):
            features = log_mel(wave, nemo=nemo)
            places[path] = self._append(features)
            moments += torch.stack([features.sum(0), features.square().sum(0)])
            digest.update(file_hash)
        mean, square = moments / self._size
        # A band that is empty in training, as above 4 kHz in telephone speech, must not blow up later.
        self.mean, self.deviation = mean.float(), (square - mean**2).clamp(min=1).sqrt().float()
        self.seconds, self.fingerprint = self._size / 100, digest.hexdigest()[:16]

        spans = [places[utterance.audio] for utterance in utterances]
        wordless = chain(
            non_speech.silences(int(_SILENCES * len(spans)) + 1), non_speech.noises(int(noises * len(spans)))
        )
        spans += [self._append(log_mel(wave, nemo=nemo)) for wave in wordless]
        self.labels += [[] for _ in range(len(spans) - len(utterances))]
        self._starts, self.frames = np.array(spans).T
        self._file.flush()
        self._features = np.memmap(self._file, np.float16, "r", shape=(self._size, BANDS))

    def __len__(self) -> int:
        return len(self.labels)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def joined(self, indices: Iterable[int]) -> tuple[np.ndarray, list[int]]:
        """These examples end to end: their features [frames, 80] in float16, and their labels."""
        sounds, labels = [], list[int]()
        for index in indices:
            sounds.append(self._features[self._starts[index] : self._starts[index] + self.frames[index]])
            labels += (self.space if labels and self.labels[index] else []) + self.labels[index]
        return np.concatenate(sounds), labels

    def _append(self, features: Tensor) -> tuple[int, int]:
        self._file.write(features.half().numpy().tobytes())
        self._size += len(features)
        return self._size - len(features), len(features)


def _read_all(paths: list[Path]) -> Iterator[tuple[Tensor, bytes]]:
    with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
        for first in range(0, len(paths), 64):  # `map` would hold every result at once
            yield from pool.map(_read, paths[first : first + 64])


def _read(path: Path) -> tuple[Tensor, bytes]:
    wave = load_audio(path)
    if len(wave) > MAX_SECONDS * SAMPLE_RATE:
        raise ValueError(
            f"{path}: {len(wave) / SAMPLE_RATE:.0f} s is past training's limit of {MAX_SECONDS} s; split it"
        )
    return wave, hashlib.sha256(path.read_bytes()).digest()
