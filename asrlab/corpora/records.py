"""What a corpus is made of: words, utterances and parts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

MAX_SECONDS = 60  # of an utterance to train on


@dataclass(frozen=True)
class Word:
    """A word and when it is spoken, in seconds from the start of the utterance."""

    text: str
    start: float
    end: float


class Clip(NamedTuple):
    """Which samples an utterance is."""

    audio: Path
    start: float
    end: float | None

    @property
    def is_segment(self) -> bool:
        return bool(self.start) or self.end is not None

    def __str__(self) -> str:
        end = "its end" if self.end is None else f"{self.end:g} s"
        return f"{self.audio} from {self.start:g} to {end}" if self.is_segment else str(self.audio)


@dataclass(frozen=True, slots=True)
class Utterance:
    """Speech and its transcript. `speaker` and `words` are empty where the corpus has none.

    It lasts from `start` to `end` seconds into the file `audio`; by default it is the whole file.
    `labelled_by` names the model that wrote the text, if one did. `language` is a code such as "de".
    """

    audio: Path
    text: str
    speaker: str
    words: tuple[Word, ...] = ()
    start: float = 0.0
    end: float | None = None
    labelled_by: str = ""
    language: str = ""

    @property
    def clip(self) -> Clip:
        return Clip(self.audio, self.start, self.end)

    def load(self) -> "Tensor":
        """Its samples [N]. For many segments of long recordings, `read_sounds` is far quicker."""
        from asrlab.corpora.sounds import read_sounds

        return next(read_sounds([self.clip]))[1]


@dataclass(frozen=True, repr=False)
class Corpus:
    """Utterances in parts (`train`, `dev`, `test`), or in no parts at all (`unsplit`).

    `left_out` names what its folder holds that is no utterance: audio with no text, or text with no audio.
    """

    name: str
    train: tuple[Utterance, ...] = ()
    dev: tuple[Utterance, ...] = ()
    test: tuple[Utterance, ...] = ()
    unsplit: tuple[Utterance, ...] = ()
    left_out: tuple[str, ...] = ()
    dictionary: Path | None = None  # of pronunciations, if it comes with one

    def __post_init__(self) -> None:
        if self.unsplit and (self.train or self.dev or self.test):
            raise ValueError(f"{self.name}: some utterances have a part and some have none")

    @property
    def parts(self) -> dict[str, tuple[Utterance, ...]]:
        """The parts that hold anything, by name."""
        parts = {"train": self.train, "dev": self.dev, "test": self.test, "unsplit": self.unsplit}
        return {name: part for name, part in parts.items() if part}

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        """Every utterance, part after part."""
        return self.train + self.dev + self.test + self.unsplit

    @property
    def for_training(self) -> tuple[Utterance, ...]:
        """The train part, or all of a corpus that has no parts."""
        return self._part_or_whole("train")

    @property
    def for_scoring(self) -> tuple[Utterance, ...]:
        """The test part, or all of a corpus that has no parts."""
        return self._part_or_whole("test")

    def with_parts(self, parts: Mapping[str, Iterable[Utterance]]) -> "Corpus":
        """Under the same name, but with these parts alone."""
        train, dev, test, unsplit = (
            tuple(parts.get(name, ())) for name in ("train", "dev", "test", "unsplit")
        )
        return Corpus(self.name, train, dev, test, unsplit, self.left_out, self.dictionary)

    def _part_or_whole(self, part: str) -> tuple[Utterance, ...]:
        # Another part never stands in: that would train on the test set, or score the training set.
        utterances = self.unsplit or self.parts.get(part)
        if not utterances:
            raise ValueError(f"{self.name}: the corpus has no {part} part")
        return utterances

    def __repr__(self) -> str:
        counts = "".join(f", {name}: {len(part):,} utterances" for name, part in self.parts.items())
        return f"Corpus({self.name!r}{counts})"
