"""Estimating an n-gram from text, by interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998)."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from asrlab.corpora import split_words
from asrlab.graphs.ngram import MARKERS, MOST_NGRAMS, MOST_ORDER, NGram
from asrlab.search.hypothesis import Array
from asrlab.search.word_scorer import END, START

NEVER = -99 * np.log(10)  # what ARPA files give <s>, which is never predicted


class Level(NamedTuple):
    """The distinct n-grams of one length. Parents and suffixes are places in the level below."""

    parents: Array
    words: Array
    suffixes: Array
    counts: Array
    opens: Array  # whether it begins with <s>


def kneser_ney(sentences: Iterable[str], order: int = 3, prune: int = 0) -> NGram:
    """A model of sentences that are already normalised.

    Trigrams and longer that occur `prune` times or fewer are left out, and their share goes to backing off.
    """
    if not 1 <= order <= MOST_ORDER or prune < 0:
        raise ValueError(f"the order runs from 1 to {MOST_ORDER} and prune from 0, not {order} and {prune}")
    vocabulary, text = _as_numbers(sentences)
    levels = list(count_ngrams(text, len(vocabulary), order))
    below, places = np.array([1 / (len(vocabulary) - 1)]), np.zeros(1, np.int64)
    parents, words, scores, back_offs = [places], [places], [np.zeros(1)], [np.zeros(1)]
    for length, level in enumerate(levels, start=1):
        counts = level.counts
        if length < len(levels):
            # A short n-gram is used after backing off, so what counts is how many words it has followed.
            followed = np.bincount(levels[length].suffixes, minlength=len(counts))
            counts = np.where(level.opens, counts, followed)
        counts = counts * (level.words != START)
        kept = level.counts > prune if length > 2 else np.full(len(counts), True)
        totals = np.bincount(level.parents, counts, len(below))
        own = (counts - discounts(counts)[counts.clip(max=3)]) * kept / totals[level.parents]
        spare = 1 - np.bincount(level.parents, own, len(below))
        below = own + spare[level.parents] * below[level.suffixes]

        if length > 1:
            back_offs.append(np.log(spare[places >= 0]))
        parents.append(places[level.parents[kept]])
        places = np.where(kept, sum(map(len, words)) + kept.cumsum() - 1, -1)
        words.append(level.words[kept])
        scores.append(np.where(level.words == START, NEVER, np.log(below))[kept])
    back_offs.append(np.zeros(len(words[-1])))
    numbers = (np.concatenate(each).astype(np.int32) for each in (parents, words))
    logs = (np.concatenate(each).astype(np.float32) for each in (scores, back_offs))
    return NGram(vocabulary, *numbers, *logs)


def discounts(counts: Array) -> Array:
    """What is taken from a count of 0, 1, 2, and 3 or more. A text too small to tell gets fixed ones."""
    n = np.bincount(counts.clip(max=5), minlength=5)[1:5]
    if n[:3].all():
        found = np.arange(1, 4) - np.arange(2, 5) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]
        if (found > 0).all():
            return np.array([0, *found])
    return np.array([0, 0.5, 1, 1.5])


def count_ngrams(text: Array, size: int, order: int) -> Iterator[Level]:
    """Each length in turn, for `text` [N]: sentences from START to END, in words numbered below `size`."""
    every = np.arange(size)
    level = Level(0 * every, every, 0 * every, np.bincount(text, minlength=size), every == START)
    ending_at, total = text, size  # for each position, the n-gram that ends there, or −1
    yield level
    for _ in range(order - 1):
        (ends,) = np.nonzero((np.roll(ending_at, 1) >= 0) & (text != START))
        if not len(ends):
            return
        keys = ending_at[ends - 1] * size + text[ends]
        keys, firsts, inverse, counts = np.unique(keys, True, True, True)
        if (total := total + len(keys)) > MOST_NGRAMS:
            raise ValueError(f"the text has more than {MOST_NGRAMS:,} n-grams; lower the order")
        level = Level(keys // size, keys % size, ending_at[ends[firsts]], counts, level.opens[keys // size])
        ending_at = np.full(len(text), -1)
        ending_at[ends] = inverse
        yield level


def _as_numbers(sentences: Iterable[str]) -> tuple[tuple[str, ...], Array]:
    """The vocabulary, commonest first, and the text."""
    lines = list(sentences)
    counts = Counter(chain.from_iterable(map(split_words, lines)))
    if not counts:
        raise ValueError("there are no words to make a language model from")
    if {"<s>", "</s>"} & set(counts):
        raise ValueError("the text must not hold <s> or </s>; each line is a sentence")
    vocabulary = (*MARKERS, *(word for word, _ in counts.most_common() if word not in MARKERS))
    number = {word: index for index, word in enumerate(vocabulary)}.__getitem__
    marked = ((START, *map(number, split_words(line)), END) for line in lines)
    return vocabulary, np.fromiter(chain.from_iterable(marked), np.int64)
