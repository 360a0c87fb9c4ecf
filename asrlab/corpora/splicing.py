"""Sentences that change language, spliced from two that do not. The voice changes too, unlike in life."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from asrlab.audio import SAMPLE_RATE, write_wav
from asrlab.corpora.records import Utterance
from asrlab.corpora.text import join_words
from asrlab.corpora.word_times import timed_words

_FADE = np.linspace(0, 1, SAMPLE_RATE // 100)  # or a click would mark each change
_MOST_INSERTED = 3  # words


def commonest_languages(utterances: Sequence[Utterance]) -> tuple[str, str]:
    """The two with the most text. A code such as "en+zh" marks a sentence that has both."""
    sizes = Counter[str]()
    for one in utterances:
        sizes[one.language] += len(one.text)
    found = [code for code, _ in sizes.most_common() if code and "+" not in code]
    if len(found) < 2:
        raise ValueError("this needs speech in two languages, named in the manifest's language column")
    return found[0], found[1]


def spliced(
    utterances: Sequence[Utterance], languages: tuple[str, str], folder: Path, most: int, seed: int = 0
) -> list[Utterance]:
    """Up to `most` sentences, into each of which go one to three words of the other language.

    It takes the utterances that have word times, from each language in turn. The new audio goes in `folder`.
    """
    timed = [one for one in utterances if len(timed_words(one)) > 1]
    groups = [[one for one in timed if one.language == code] for code in languages]
    if not all(groups):
        raise ValueError(f"both {' and '.join(languages)} need sentences with word times, to be spliced")
    hosts = [one for pair in zip_longest(*groups) for one in pair if one][:most]
    random, made = np.random.default_rng(seed), list[Utterance]()
    for host in hosts:
        guests = groups[host.language == languages[0]]
        samples, text = _insert(guests[random.integers(len(guests))], host, random)
        write_wav(path := folder / f"{len(made)}.wav", samples)
        made.append(Utterance(path, text, "", language="+".join(sorted(languages))))
    return made


def _insert(guest: Utterance, host: Utterance, random: np.random.Generator) -> tuple[np.ndarray, str]:
    own, other, outer, inner = (
        timed_words(host),
        timed_words(guest),
        host.load().numpy(),
        guest.load().numpy(),
    )
    at, count = random.integers(1, len(own)), random.integers(1, min(_MOST_INSERTED, len(other)) + 1)
    inserted = other[random.integers(len(other) - count + 1) :][:count]
    cut = round(SAMPLE_RATE * (own[at - 1].end + own[at].start) / 2)
    middle = inner[round(SAMPLE_RATE * inserted[0].start) : round(SAMPLE_RATE * inserted[-1].end)]
    pieces = [outer[:cut], middle * outer.std() / max(inner.std(), 1e-6), outer[cut:]]
    text = join_words(word.text for word in (*own[:at], *inserted, *own[at:]))
    return np.concatenate([_faded(piece) for piece in pieces]), text


def _faded(samples: np.ndarray) -> np.ndarray:
    ramp = np.pad(_FADE, (0, len(samples)), constant_values=1)[: len(samples)]
    return samples * ramp * ramp[::-1]
