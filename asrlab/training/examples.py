"""Utterances as log-mel features and labels."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from asrlab.corpora import Characters, Subwords, Utterance
from asrlab.corpora.sounds import by_recording, hash_clips
from asrlab.training.features import Features

_SILENCES = 0.02  # added for each utterance


class Examples:
    """What batches are drawn from.

    Attributes:
        frames: [N], each example's length in 10 ms frames.
        labels: each example's token indices.
        space: the labels that part two sentences, if any do.
        mean, deviation: [80], over the frames of speech.
        seconds: of speech, counting a repeated utterance once.
        signatures: [recordings, 34], by which a recording is known again.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        tokens: Characters | Subwords,
        nemo: bool = False,
        noises: float = 0.0,
        folder: Path | None = None,
    ) -> None:
        """`nemo` chooses the kind of features, as in `LogMel`. `noises` are added for each utterance.

        The features are kept in `folder`, or else in a temporary one.
        """
        if not utterances:
            raise ValueError("there are no utterances to train on")
        if folder is None:
            folder = Path(tempfile.mkdtemp(prefix="asrlab-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        clips = list(dict.fromkeys(one.clip for one in utterances))
        places = {clips[index]: n for n, index in enumerate(chain(*by_recording(clips).values()))}
        wordless = int(_SILENCES * len(utterances)) + 1, int(noises * len(utterances))
        self._features = features = Features(list(places), nemo, *wordless, folder)
        self._places = [*(places[one.clip] for one in utterances), *range(len(places), len(features.frames))]

        self.frames, self.signatures = features.frames[self._places], features.signatures
        self.labels = [tokens.encode(one.text) for one in utterances] + [[] for _ in range(sum(wordless))]
        self.space = tokens.encode(" ") if " " in tokens.symbols else []
        mean, square = torch.tensor(features.moments)
        # A band that is empty in training, as above 4 kHz in telephone speech, must not blow up later.
        self.mean, self.deviation = mean.float(), (square - mean**2).clamp(min=1).sqrt().float()
        self.seconds = int(features.frames[: len(places)].sum()) / 100

    def __len__(self) -> int:
        return len(self.labels)

    def joined(self, indices: Iterable[int]) -> tuple[np.ndarray, list[int]]:
        """These examples end to end: their features [frames, 80] in float16, and their labels."""
        sounds, labels = [], list[int]()
        for index in indices:
            sounds.append(self._features[self._places[index]])
            labels += (self.space if labels and self.labels[index] else []) + self.labels[index]
        return np.concatenate(sounds), labels


def fingerprint(utterances: Sequence[Utterance]) -> str:
    """A hash of the texts and the audio files, in order."""
    sounds = hash_clips(list(dict.fromkeys(one.clip for one in utterances)))
    return hashlib.sha256(b"".join([repr([one.text for one in utterances]).encode(), *sounds])).hexdigest()[
        :16
    ]
