"""Who spoke when, and what they said."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rapidfuzz.distance import LCSseq

from asrlab.corpora import Word, split_words

_REPEATED = 0.5  # the share of a turn's words that another must hold, for it to be a duplicate


@dataclass(frozen=True)
class Turn:
    """Speakers count from 0. Its times, and its words', are seconds of the meeting."""

    speaker: int
    start: float
    end: float
    text: str = ""
    words: tuple[Word, ...] = ()

    def __str__(self) -> str:
        return f"{timedelta(seconds=int(self.start))}  speaker {self.speaker + 1}: {self.text}"


def without_duplicates(turns: Sequence[Turn]) -> list[Turn]:
    """Of two speakers' turns that say nearly the same at the same time, the longer stays.

    Where a turn was found but its speaker was silent, the recogniser hears someone else.
    """
    kept: list[Turn] = []
    for turn in sorted(turns, key=lambda one: -len(one.text)):
        rivals = (
            one
            for one in kept
            if one.speaker != turn.speaker and one.start < turn.end and turn.start < one.end
        )
        words = split_words(turn.text)
        if all(LCSseq.similarity(words, _said_during(one, turn)) <= _REPEATED * len(words) for one in rivals):
            kept.append(turn)
    return sorted(kept, key=lambda one: one.start)


def _said_during(rival: Turn, turn: Turn) -> list[str]:
    if not rival.words:
        return split_words(rival.text)
    return [word.text for word in rival.words if turn.start < word.end and word.start < turn.end]
