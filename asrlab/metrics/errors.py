"""Word and character error rates, and the alignment behind them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Levenshtein

from asrlab.corpora.text import split_words

Unit = Literal["word", "char", "mixed"]
Kind = Literal["correct", "substitution", "insertion", "deletion"]
_NAMES = {"word": ("WER", "words"), "char": ("CER", "characters"), "mixed": ("MER", "tokens")}


@dataclass(frozen=True, repr=False)
class ErrorRate:
    """Errors pooled over utterances. `float(rate)` is 0.1 for 10%, and `f"{rate:.1%}"` works."""

    unit: Unit
    substitutions: int
    deletions: int
    insertions: int
    utterance_errors: tuple[int, ...]
    utterance_lengths: tuple[int, ...]

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def reference_length(self) -> int:
        return sum(self.utterance_lengths)

    def __float__(self) -> float:
        # Where nothing at all was said, each insertion counts as 100%, as in jiwer.
        return self.errors / max(self.reference_length, 1)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else repr(self)

    def __repr__(self) -> str:
        name, units = _NAMES[self.unit]
        counts = (
            f"{self.substitutions:,} substituted, {self.deletions:,} deleted, {self.insertions:,} inserted"
        )
        return f"{name} {self:.1%} ({counts}; {self.reference_length:,} {units})"


@dataclass(frozen=True)
class MarkedWord:
    """One column of an alignment. An insertion's `reference` and a deletion's `hypothesis` are empty."""

    kind: Kind
    reference: str
    hypothesis: str


def error_rate(
    references: str | Iterable[str], hypotheses: str | Iterable[str], unit: Unit = "word"
) -> ErrorRate:
    """The fewest edits that turn each reference into its hypothesis, over the references' total length.

    Takes two strings, or two sequences with a string an utterance. Composed and decomposed accents match
    and runs of white space count as one space; case and punctuation count, so `normalise` raw text first.
    The unit "mixed" is a word, or a character of Chinese or Japanese.
    """
    if unit not in _NAMES:
        raise ValueError(f'unit is {unit!r}, not "word", "char" or "mixed"')
    edits: Counter[str] = Counter()
    errors, lengths = [], []
    for reference, hypothesis in _pairs(references, hypotheses):
        said = _units(reference, unit)
        operations = Levenshtein.editops(said, _units(hypothesis, unit))
        edits.update(operation.tag for operation in operations)
        errors.append(len(operations))
        lengths.append(len(said))
    return ErrorRate(unit, edits["replace"], edits["delete"], edits["insert"], tuple(errors), tuple(lengths))


def mark_errors(reference: str, hypothesis: str) -> list[MarkedWord]:
    """The word alignment that `error_rate` counts, from left to right."""
    said, heard = _words(reference), _words(hypothesis)
    marks = []
    for span in Levenshtein.opcodes(said, heard):
        old, new = said[span.src_start : span.src_end], heard[span.dest_start : span.dest_end]
        if span.tag == "delete":
            marks += [MarkedWord("deletion", word, "") for word in old]
        elif span.tag == "insert":
            marks += [MarkedWord("insertion", "", word) for word in new]
        else:
            kind: Kind = "correct" if span.tag == "equal" else "substitution"
            marks += [MarkedWord(kind, *pair) for pair in zip(old, new, strict=True)]
    return marks


def _pairs(references: str | Iterable[str], hypotheses: str | Iterable[str]) -> list[tuple[str, str]]:
    # A string is one utterance, never a sequence of one-letter utterances.
    said = [references] if isinstance(references, str) else list(references)
    heard = [hypotheses] if isinstance(hypotheses, str) else list(hypotheses)
    if len(said) != len(heard):
        raise ValueError(f"the counts of references ({len(said)}) and hypotheses ({len(heard)}) differ")
    if not said:
        raise ValueError("there are no references to score")
    return list(zip(said, heard, strict=True))


def _words(text: str) -> list[str]:
    if not isinstance(text, str):
        raise ValueError(f"a transcript must be a string, not {type(text).__name__}")
    return unicodedata.normalize("NFC", text).split()


def _units(text: str, unit: Unit) -> list[str] | str:
    if unit == "word":
        return _words(text)
    return (split_words if unit == "mixed" else str)(" ".join(_words(text)))
