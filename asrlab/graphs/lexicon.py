"""How words are made of units: phones from a dictionary, or letters."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from asrlab.corpora import Characters, Subwords, normalise, split_words
from asrlab.corpora.files import numbered_lines
from asrlab.corpora.text import stands_alone

SILENCE = "<sil>"
_VARIANT = re.compile(r"\(\d+\)$")
_STRESS = re.compile(r"(?<=^[AEIOU][A-Z])[012]$")
_COMMENT = re.compile(r"^(;;;|##).*|\s#\s.*")


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    """In a graph, `units[k]` has the label k + 1.

    Attributes:
        words: each word's pronunciations.
        gap: the unit between words, if there is one.
        needs_gap: whether it must stand there, as a space does, or only may, as silence does.
    """

    units: tuple[str, ...]
    words: Mapping[str, Sequence[tuple[str, ...]]]
    gap: str | None = SILENCE
    needs_gap: bool = False

    @classmethod
    def of(cls, entries: Iterable[Sequence[str]]) -> Self:
        """From rows of a word and then its units."""
        words: dict[str, dict[tuple[str, ...], None]] = defaultdict(dict)
        for word, *units in entries:
            if not units or SILENCE in units:
                raise ValueError(f"the word {word!r} needs a pronunciation, without {SILENCE}")
            words[word][tuple(units)] = None
        used = {unit for ways in words.values() for way in ways for unit in way}
        return cls((SILENCE, *sorted(used)), {word: list(ways) for word, ways in words.items()})

    @classmethod
    def spelled(cls, words: Iterable[str]) -> Self:
        """Each word is its letters."""
        return cls.of((word, *word) for word in words)

    @classmethod
    def for_ctc(cls, tokens: Characters | Subwords, words: Iterable[str]) -> Self:
        """Each word is its tokens, and the units are a CTC head's classes."""
        ways = {word: [tuple(tokens.symbols[token - 1] for token in tokens.encode(word))] for word in words}
        gap = " " if " " in tokens.symbols else None
        return cls(tokens.symbols, ways, gap, bool(gap) and not any(map(stands_alone, tokens.symbols)))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """A dictionary like AN4's or CMUdict: a word and its phones a line. Stress marks are dropped."""
        entries = []
        for number, line in numbered_lines(Path(path)):
            if fields := _COMMENT.sub("", line).split():
                if len(fields) < 2:
                    raise ValueError(f"{path}, line {number}: the word {fields[0]!r} has no phones")
                word, phones = normalise(_VARIANT.sub("", fields[0])), fields[1:]
                if len(split_words(word)) == 1 and SILENCE not in phones and fields[0][0] != "<":
                    entries.append((word, *(_STRESS.sub("", phone) for phone in phones)))
        if not entries:
            raise ValueError(f"{path}: the dictionary has no words")
        return cls.of(entries)

    @property
    def entries(self) -> list[tuple[str, ...]]:
        return [(word, *way) for word, ways in self.words.items() for way in ways]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.entries).encode()).hexdigest()[:12]

    def require(self, words: Iterable[str]) -> None:
        if missing := [word for word in dict.fromkeys(words) if word not in self.words]:
            others = f", nor are {len(missing) - 1:,} more such as {missing[-1]!r}" * (len(missing) > 1)
            raise ValueError(f"the word {missing[0]!r} is not in the lexicon{others}")

    def __repr__(self) -> str:
        return f"Lexicon({len(self.words):,} words in {len(self.units)} units)"
