"""People talking at once, made by adding single utterances (Kanda 2020)."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asrlab.audio import SAMPLE_RATE, write_wav
from asrlab.corpora.records import Utterance
from asrlab.corpora.sounds import read_sounds
from asrlab.corpora.text import serialised

_MOST_MIXTURES = 200  # for each number of speakers
_MOST_DRAWS = 1000


def draw_voices(
    speakers: np.ndarray, firsts: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """[len(firsts), count]: each of those utterances, then others, all by different `speakers` [N]."""
    if len(np.unique(speakers)) < count:
        raise ValueError(f"mixtures of {count} need as many speakers, named in the corpus")
    rows = firsts[:, None]
    for _ in range(1, count):
        others = firsts.copy()
        for _ in range(_MOST_DRAWS):
            if not (again := (speakers[rows] == speakers[others, None]).any(1)).any():
                break
            others[again] = random.integers(len(speakers), size=again.sum())
        else:
            raise ValueError(f"too nearly all of this speech is by fewer than {count} speakers to mix it")
        rows = np.column_stack([rows, others])
    return rows


def draw_starts(lengths: np.ndarray, gap: int, random: np.random.Generator) -> np.ndarray:
    """For lengths [N, S]. Each starts `gap` or more after the last start, and before all have ended."""
    starts = np.zeros_like(lengths)
    for n in range(1, lengths.shape[1]):
        end = (starts + lengths)[:, :n].max(1)
        starts[:, n] = random.integers(np.minimum(starts[:, n - 1] + gap, end - 1), end)
    return starts


def overlapped(
    utterances: Sequence[Utterance], folder: Path, most: int = 3, seed: int = 0
) -> list[Utterance]:
    """Up to 200 recordings for each number of speakers from 1 to `most`, at their original volumes.

    A text has the speakers in the order that they start. The new audio goes in `folder`.
    """
    alone = list(utterances[:: math.ceil(len(utterances) / _MOST_MIXTURES)])
    waves = {index: wave.numpy() for index, wave in read_sounds([one.clip for one in alone])}
    lengths, random = np.array([len(waves[n]) for n in range(len(alone))]), np.random.default_rng(seed)
    speakers, mixtures = np.array([one.speaker for one in alone]), []
    for count in range(2, most + 1):
        rows = draw_voices(speakers, np.arange(len(alone)), count, random)
        for row, starts in zip(rows, draw_starts(lengths[rows], SAMPLE_RATE // 100, random), strict=True):
            mixed = np.zeros((starts + lengths[row]).max(), np.float32)
            for index, start in zip(row, starts, strict=True):
                mixed[start : start + lengths[index]] += waves[index]
            write_wav(path := folder / f"{count}-{row[0]}.wav", mixed / max(1, np.abs(mixed).max()))
            mixtures.append(Utterance(path, serialised(alone[index].text for index in row), ""))
    return alone + mixtures
