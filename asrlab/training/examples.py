"""Utterances as log-mel features and labels."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from asrlab.corpora import Characters, Subwords, Utterance, load_unlabelled, timed_words
from asrlab.corpora.sounds import by_recording, hash_clips
from asrlab.training.features import Features

_SILENCES = 0.02  # added for each utterance


class Origin(IntEnum):
    """Where a transcript comes from. Joined examples take the later of theirs."""

    GIVEN = 0
    MODEL = 1
    MISSING = 2


class Examples:
    """What batches are drawn from.

    Attributes:
        frames: [N], each example's length in 10 ms frames.
        labels: each example's token indices.
        words: if `timed`, [U, 2] for each: the start and end of each label's word, in 10 ms frames.
        speakers, origins: [N], each one's speaker as a number or −1, and its transcript's `Origin`.
        languages: [N], each one's place among the sorted codes.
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
        timed: bool = False,
        unlabelled: Sequence[Utterance] = (),
    ) -> None:
        """`nemo` chooses the kind of features, as in `LogMel`. `noises` are added for each utterance.

        The features are kept in `folder`, or else in a temporary one. No text of the `unlabelled` is read.
        """
        if not utterances:
            raise ValueError("there are no utterances to train on")
        origins = [Origin.MODEL if one.labelled_by else Origin.GIVEN for one in utterances]
        utterances = [*utterances, *load_unlabelled(unlabelled)] if unlabelled else utterances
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
        self.origins = np.array(
            [*origins, *[Origin.MISSING] * len(unlabelled), *[Origin.GIVEN] * sum(wordless)]
        )
        numbers = {"": -1} | {
            name: n for n, name in enumerate(sorted({one.speaker for one in utterances} - {""}))
        }
        self.speakers = np.array([*(numbers[one.speaker] for one in utterances), *[-1] * sum(wordless)])
        codes = sorted({one.language for one in utterances})
        spoken = np.array([codes.index(one.language) for one in utterances])
        self.languages = np.resize(spoken, len(self.speakers))  # sounds with no words go to all of them
        self.space = tokens.encode(" ") if " " in tokens.symbols else []
        self.words: list[np.ndarray] | None = None
        if timed:
            spans = [
                _word_spans(one, labels, tokens) for one, labels in zip(utterances, self.labels, strict=False)
            ]
            self.words = spans + [np.zeros((0, 2))] * sum(wordless)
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

    def joined_words(self, indices: Iterable[int]) -> np.ndarray:
        """[U, 2]: the `words` of the labels that `joined` gives."""
        assert self.words is not None
        spans, start = np.zeros((0, 2)), 0
        for index in indices:
            own = np.where(self.words[index] < 0, -1, self.words[index] + start)
            space = own[:1].repeat(len(self.space) if len(spans) else 0, axis=0)
            spans, start = np.concatenate([spans, space, own]), start + self.frames[index]
        return spans


def _word_spans(utterance: Utterance, labels: list[int], tokens: Characters | Subwords) -> np.ndarray:
    """A space goes with the word after it. An end is moved half a frame in, so as to lie within its word."""
    if not (words := timed_words(utterance)):
        return np.full((len(labels), 2), -1.0)
    letters = np.array([len(tokens.decode([label]).strip()) for label in labels])
    owners = np.searchsorted(
        np.cumsum([len(word.text) for word in words]), letters.cumsum() - letters, "right"
    )
    return np.array([(100 * word.start, max(100 * word.start, 100 * word.end - 0.5)) for word in words])[
        owners
    ]


def fingerprint(utterances: Sequence[Utterance]) -> str:
    """A hash of the texts and the audio files, in order."""
    sounds = hash_clips(list(dict.fromkeys(one.clip for one in utterances)))
    return hashlib.sha256(b"".join([repr([one.text for one in utterances]).encode(), *sounds])).hexdigest()[
        :16
    ]
