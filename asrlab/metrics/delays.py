"""How long after a word is spoken a stream shows it, and how far off its times are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from asrlab.corpora import Word, split_words
from asrlab.metrics.errors import mark_errors


@dataclass(frozen=True, repr=False)
class Delays:
    """Word emission delays in seconds, of one word or more. `reference` names whose times they count from."""

    seconds: tuple[float, ...]
    reference: str

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def p90(self) -> float:
        return float(np.percentile(self.seconds, 90))

    def __repr__(self) -> str:
        figures = (
            f"{1000 * self.median:.0f} ms in the median, {1000 * self.p90:.0f} ms at the 90th percentile"
        )
        return f"{figures} ({len(self.seconds):,} words, against {self.reference})"


def word_delays(said: Sequence[Word], text: str, available: Sequence[float]) -> Iterator[float]:
    """For each word that `text` has right: when it became `available`, less when it ended."""
    for true, heard in _correct([word.text for word in said], split_words(text)):
        yield available[heard] - said[true].end


def word_offsets(said: Sequence[Word], heard: Sequence[Word]) -> Iterator[tuple[float, float]]:
    """For each word that was `heard` right: the seconds by which its start and its end are late."""
    for true, ours in _correct(*([word.text for word in words] for words in (said, heard))):
        yield heard[ours].start - said[true].start, heard[ours].end - said[true].end


def _correct(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each correct word's place in both lists."""
    true = ours = 0
    for mark in mark_errors(" ".join(said), " ".join(heard)) if said else ():
        if mark.kind == "correct":
            yield true, ours
        true, ours = true + bool(mark.reference), ours + bool(mark.hypothesis)
