"""How long after a word is spoken a stream shows it."""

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
    spoken, shown = iter(said), iter(available)
    for mark in mark_errors(" ".join(word.text for word in said), " ".join(split_words(text))):
        end, time = next(spoken).end if mark.reference else 0, next(shown) if mark.hypothesis else 0
        if mark.kind == "correct":
            yield time - end
