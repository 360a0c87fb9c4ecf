"""From tokens and frames to words with times."""

import math
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

from asrlab.corpora import Characters, Subwords, Word
from asrlab.corpora.text import by_speaker, serialised, stands_alone
from asrlab.search import Hypothesis, collapse


@dataclass(frozen=True)
class TimedToken:
    """A character or subword. Both times are seconds of audio."""

    text: str
    time: float  # where it lies, less the model's lag
    available: float  # how much a stream had heard when it was written to stay; compute time is not counted


@dataclass(frozen=True)
class Transcript:
    """What was said. A word lasts from its first letter's frame to its last one's, less the model's lag.

    In Chinese and Japanese, each character is a word.

    Attributes:
        available: for each word, that of its last token.
        score, scores: after a beam search, what ranked it, and each scorer's log-probability.
    """

    text: str
    words: tuple[Word, ...]
    available: tuple[float, ...] = ()
    tokens: tuple[TimedToken, ...] = ()
    score: float = field(default=0.0, compare=False)
    scores: Mapping[str, float] = field(default_factory=dict, compare=False)

    @property
    def by_speaker(self) -> list[str]:
        """From a model of overlapped speech, each speaker's text."""
        return by_speaker(self.text)

    @classmethod
    def of_speakers(cls, outputs: Iterable["Transcript"]) -> Self:
        """As serialised output has them, in the order that they start."""
        spoken = sorted((one for one in outputs if one.words), key=lambda one: one.words[0].start)
        words = tuple(word for one in spoken for word in one.words)
        return cls(serialised(one.text for one in spoken), words, score=sum(one.score for one in spoken))

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Transcript({self.text!r})"


class Speller:
    """Spells what arrives in pieces; a piece may end inside a word or inside a letter's run."""

    def __init__(
        self,
        tokens: Characters | Subwords,
        frame_ms: float,
        lag: float = 0.0,
        arrival: Callable[[int], float] = lambda frame: math.inf,
    ) -> None:
        """`arrival` gives the seconds of audio that a frame needs."""
        self.tokens, self.frame_ms, self.lag, self.arrival = tokens, frame_ms, lag, arrival
        self.words, self.available, self.written = list[Word](), list[float](), list[TimedToken]()
        self.text, self.score, self.scores = "", 0.0, dict[str, float]()
        self.frames = self.last_label = 0
        self.in_word = False

    def extend(self, path: list[int], seconds: float = math.inf) -> Transcript:
        """Add a label or blank for each new frame, and return the transcript of the `seconds` so far."""
        for token in collapse(path, start=self.frames):
            if token.start > self.frames or token.label != self.last_label:
                self._write(token.label, range(token.start, token.stop), token.start, seconds)
            elif self.in_word and self.tokens.decode([token.label]):  # the last piece's token goes on
                self.words[-1] = replace(self.words[-1], end=self._time(token.stop, seconds))
        self.frames += len(path)
        self.last_label = path[-1] if path else self.last_label
        return self.transcript()

    def add(self, found: Hypothesis, start: int, seconds: float, whole_words: bool) -> Self:
        """Add a hypothesis whose frames count from `start`. With `whole_words` it begins a new word."""
        self.in_word &= not whole_words
        stops, before = found.stops or [frame + 1 for frame in found.frames], len(self.words)
        for label, frame, stop, available in zip(
            found.tokens, found.frames, stops, found.available, strict=True
        ):
            self._write(label, range(start + frame, start + stop), start + available, seconds)
        for n in range(max(before, 1), len(self.words)) if found.stops else ():
            earlier, start_time = self.words[n - 1], self.words[n].start
            if (
                earlier.start < start_time < earlier.end
            ):  # neighbours may both point at the frame between them
                self.words[n - 1] = replace(earlier, end=start_time)
        self.score += found.score
        self.scores = {
            name: self.scores.get(name, 0.0) + found.scores.get(name, 0.0)
            for name in {**self.scores, **found.scores}
        }
        return self

    def fork(self) -> Self:
        """A speller to try an ending on, which leaves this one as it is."""
        twin = copy(self)
        twin.words, twin.available, twin.written = self.words[:], self.available[:], self.written[:]
        return twin

    def transcript(self) -> Transcript:
        timed = tuple(self.words), tuple(self.available), tuple(self.written)
        return Transcript(self.text, *timed, self.score, self.scores)

    def _time(self, frame: int, seconds: float) -> float:
        return min(max(0.0, round(frame * self.frame_ms / 1000 - self.lag, 3)), seconds)

    def _write(self, label: int, frames: range, needed: int, seconds: float) -> None:
        start, end = self._time(frames.start, seconds), self._time(frames.stop, seconds)
        piece, available = self.tokens.decode([label]), min(self.arrival(needed), seconds)
        self.written.append(TimedToken(piece, start, available))
        for letter in piece:
            if letter == " ":
                self.in_word = False
            elif self.in_word and not stands_alone(letter) and not stands_alone(self.text[-1]):
                self.words[-1] = Word(self.words[-1].text + letter, self.words[-1].start, end)
                self.text, self.available[-1] = self.text + letter, available
            else:
                self.text += " " + letter if self.words and not self.in_word else letter
                self.words.append(Word(letter, start, end))
                self.available.append(available)
                self.in_word = True
