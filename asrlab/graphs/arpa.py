"""The ARPA text format, which every toolkit reads. Its numbers are logarithms to base 10."""

import math
import os
import re
from array import array
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

import numpy as np

from asrlab.files import compressed, text_lines, write_atomically
from asrlab.graphs.ngram import MARKERS, MOST_NGRAMS, MOST_ORDER, NGram, find_keys
from asrlab.search.hypothesis import Array

_NATS = math.log(10)
_UNLISTED = -100.0  # as KenLM scores an unknown word, when a model has no <unk>
_COUNT = re.compile(r"ngram\s+(\d+)\s*=\s*(\d{1,18})")
_FIELDS = re.compile(r"[ \t]+")  # a word may hold a no-break space


class _Fault(Exception):
    """A line number and a cause."""


class _Section:
    """The n-grams of one length."""

    def __init__(self, length: int) -> None:
        self.length, self.words, self.logs, self.lines = length, array("i"), array("f"), array("q")

    def add(self, number: int, line: str, indices: dict[str, int]) -> None:
        fields, length = line.split() if line.isascii() else _FIELDS.split(line), self.length
        if not length < len(fields) <= length + 2:
            raise _Fault(number, f"expected a log-probability, {length} word(s) and perhaps a back-off")
        try:
            score, back_off = float(fields[0]), float(fields[-1]) if len(fields) > length + 1 else 0.0
        except ValueError:
            raise _Fault(number, f"expected a number before its {length} word(s), or after") from None
        if not (score <= 0 and back_off < 100):
            raise _Fault(number, f"{score} and {back_off} cannot be a log-probability and a back-off")
        if length == 1:
            indices.setdefault(fields[1], len(indices) - 1)
        try:
            self.words.extend([indices[word] for word in fields[1 : length + 1]])
        except KeyError as error:
            raise _Fault(number, f"the word {error.args[0]!r} is not among the 1-grams") from None
        self.logs.extend((max(score, _UNLISTED), max(back_off, _UNLISTED)))
        self.lines.append(number)


def read_arpa(path: str | os.PathLike[str]) -> NGram:
    """From a file that may end in .gz, .xz or .bz2. Anything before `\\data\\` is a comment."""
    indices = {word: index for index, word in enumerate(MARKERS)} | {"<UNK>": MARKERS.index("<unk>")}
    try:
        sections = _read_sections(text_lines(Path(path)), indices)
        return _as_tree(sections, tuple(word for word in indices if word != "<UNK>"))
    except _Fault as fault:
        line, cause = fault.args
        raise ValueError(f"{path}{f', line {line}' if line else ''}: {cause}") from None


def _read_sections(lines: Iterator[tuple[int, str]], indices: dict[str, int]) -> list[_Section]:
    lines = dropwhile(lambda pair: pair[1] != "\\data\\", lines)
    promised = list[int]()
    sections = list[_Section]()
    if next(lines, None) is None:
        raise _Fault(0, "not an ARPA file: there is no line \\data\\")
    for number, line in lines:
        if sections and line[0] != "\\":
            sections[-1].add(number, line, indices)
        elif not sections and (count := _COUNT.fullmatch(line)) and count[1] == str(len(promised) + 1):
            promised.append(int(count[2]))
            if sum(promised) > MOST_NGRAMS or len(promised) > MOST_ORDER:
                raise _Fault(
                    number, f"past the limit of {MOST_NGRAMS:,} n-grams, of up to {MOST_ORDER} words"
                )
        else:
            if sections and (found := len(sections[-1].lines)) != (due := promised[len(sections) - 1]):
                raise _Fault(number, f"the header promises {due:,} {len(sections)}-grams, not {found:,}")
            expected = f"\\{len(sections) + 1}-grams:" if len(sections) < len(promised) else "\\end\\"
            if line != expected or not promised:
                raise _Fault(number, f"expected {expected if promised else 'ngram 1=COUNT'}")
            if line == "\\end\\":
                return sections
            sections.append(_Section(len(sections) + 1))
    raise _Fault(0, "the file is cut short: there is no line \\end\\")


def _as_tree(sections: list[_Section], vocabulary: tuple[str, ...]) -> NGram:
    for word in set(range(len(MARKERS))) - set(sections[0].words):
        if MARKERS[word] != "<unk>":
            raise _Fault(0, f"{MARKERS[word]} is not among the 1-grams")
        sections[0].add(0, f"{_UNLISTED} <unk>", {"<unk>": word})
    keys, logs, size = np.zeros(1, np.int64), [np.zeros((1, 2), np.float32)], len(vocabulary)
    for section in sections:
        grams = np.asarray(section.words).reshape(-1, section.length)
        parents = np.zeros(len(grams), np.int64)
        for words in grams.T[:-1]:
            parents = find_keys(keys, parents * size + words)
            _refuse(
                section, np.flatnonzero(parents < 0), "this n-gram's first words are not listed themselves"
            )
        own = parents * size + grams[:, -1]
        order = own.argsort(kind="stable")
        _refuse(section, order[1:][np.diff(own[order]) == 0], "this n-gram is listed twice")
        keys = np.concatenate([keys, own[order]])
        logs.append(np.asarray(section.logs).reshape(-1, 2)[order])
    logs[-1][:, 1] = 0  # the longest are never a history
    numbers = (each.astype(np.int32) for each in np.divmod(keys, size))
    return NGram(vocabulary, *numbers, *(np.concatenate(logs) * _NATS).T)


def _refuse(section: _Section, rows: Array, cause: str) -> None:
    if len(rows):
        raise _Fault(section.lines[rows.min()], cause)


def write_arpa(model: NGram, path: str | os.PathLike[str]) -> None:
    """Compressed, if the name ends in .gz, .xz or .bz2."""
    lines = ["\\data\\", *(f"ngram {n}={count}" for n, count in enumerate(model.counts, start=1))]
    texts = [""]
    for length, level in enumerate(model.levels, start=1):
        pairs = zip(model.parents[level].tolist(), model.words[level].tolist(), strict=True)
        texts += [f"{texts[parent]} {model.vocabulary[word]}" for parent, word in pairs]
        logs = ((column[level].astype(float) / _NATS).tolist() for column in (model.scores, model.back_offs))
        lines += ["", f"\\{length}-grams:"]
        lines += [
            f"{min(score, 0):.7g}\t{text[1:]}" + (f"\t{back_off:.7g}" if back_off else "")
            for text, score, back_off in zip(texts[level], *logs, strict=True)
        ]
    write_atomically(Path(path), compressed("\n".join([*lines, "", "\\end\\", ""]).encode(), Path(path)))
