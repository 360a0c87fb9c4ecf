"""A back-off n-gram as a tree: an n-gram's parent is itself without its last word."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from asrlab.corpora import Characters, Subwords, normalise, split_words
from asrlab.corpora.text import stands_alone
from asrlab.search.hypothesis import Array
from asrlab.search.word_scorer import END, LETTER, SPACE, START, UNKNOWN, WordScorer, WordTables, next_word

MARKERS = ("<s>", "</s>", "<unk>")
MOST_NGRAMS = 50_000_000
MOST_ORDER = 20
_LONGEST_WORD = 64  # letters; a search treats a longer one as unknown


@dataclass(frozen=True, eq=False, repr=False)
class NGram:
    """Entry 0 is the empty history. The rest are sorted by parent and then word, so shorter ones come first.

    Attributes:
        vocabulary: `MARKERS`, then the words. Word w's unigram is entry w + 1.
        parents, words: [entries].
        scores, back_offs: [entries], as natural logarithms.
    """

    vocabulary: tuple[str, ...]
    parents: Array
    words: Array
    scores: Array
    back_offs: Array

    def __post_init__(self) -> None:
        # The kernels check no index, so a damaged file must not get past here.
        size, entries = len(self.vocabulary), np.arange(len(self.words))
        columns = (self.parents, self.words, self.scores, self.back_offs)
        if not (
            self.vocabulary[:3] == MARKERS
            and all(column.shape == entries.shape for column in columns)
            and np.array_equal(self.keys[1 : size + 1], np.arange(size))
            and (np.diff(self.keys[1:]) > 0).all()
            and ((self.parents < entries) & (self.words >= 0) & (self.words < size))[1:].all()
            and np.isfinite(self.scores + self.back_offs).all()
            and self.order <= MOST_ORDER
        ):
            raise ValueError("these arrays are not an n-gram tree")

    @cached_property
    def levels(self) -> list[slice]:
        """The entries of the unigrams, the bigrams and so on."""
        levels = [slice(0, 1)]
        while levels[-1].stop < len(self.words) and len(levels) <= MOST_ORDER + 1:
            levels.append(slice(levels[-1].stop, int(self.parents.searchsorted(levels[-1].stop))))
        return levels[1:]

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def counts(self) -> list[int]:
        """How many n-grams there are of each length."""
        return [level.stop - level.start for level in self.levels]

    def word_scores(self, sentence: str | Sequence[str]) -> Array:
        """The log-probability of each word and then of the end. Words must be spelled as the model's are."""
        words = split_words(sentence) if isinstance(sentence, str) else sentence
        scores, history = np.empty(len(words) + 1), self.step(0, START)[1]
        for place, word in enumerate([*(self.indices.get(one, UNKNOWN) for one in words), END]):
            scores[place], history = self.step(history, word)
        return scores

    def step(self, history: int, word: int) -> tuple[float, int]:
        """log P(word | history), and the history after it. A history is an entry."""
        return next_word(*self.tables, history, word)

    def score(self, sentence: str | Sequence[str]) -> float:
        return float(self.word_scores(sentence).sum())

    def perplexity(self, sentences: Iterable[str]) -> float:
        """For each word and sentence end, unknown words included."""
        return math.exp(-np.concatenate([self.word_scores(one) for one in sentences]).mean())

    def scorer(self, tokens: Characters | Subwords) -> WordScorer:
        """For a search that writes these tokens."""
        spellings = _spellings(tokens)
        return WordScorer(WordTables(*self.tables, *self._letters, spellings, (spellings == SPACE).any(1)))

    @cached_property
    def indices(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.vocabulary)}

    @cached_property
    def spelled(self) -> dict[str, int]:
        """The words as transcripts spell them. Of two that come out alike, the likelier stands for both."""
        ranked = (3 + self.scores[4 : len(self.vocabulary) + 1].argsort(kind="stable")).tolist()
        found = {}
        for index in ranked:
            word = self.vocabulary[index]
            is_plain = word.isascii() and word.isalpha()  # most are, and this runs before a first transcript
            if is_plain or len(split_words(word := normalise(word))) == 1:
                found[word.lower()] = index
        return found

    @cached_property
    def keys(self) -> Array:
        """[entries], rising: parent · len(vocabulary) + word."""
        return self.parents.astype(np.int64) * len(self.vocabulary) + self.words

    def find(self, histories: Array, words: Array) -> Array:
        """The entries that are these followed by these words; −1 where there is none."""
        return find_keys(self.keys, histories.astype(np.int64) * len(self.vocabulary) + words)

    @cached_property
    def tables(self) -> tuple[Array, Array]:
        """`grams` and `gram_scores`, as `WordTables` has them."""
        firsts = first_children(self.parents)
        shorter, after = np.zeros((2, len(self.words)), np.int32)
        is_history = (np.diff(firsts) > 0) | (self.back_offs != 0)
        for level in self.levels:
            entries = np.arange(level.start, level.stop)
            lost, histories = entries[self.parents[level] > 0], self.parents[level]
            while len(lost):  # a pruned model may lack the next shorter suffix
                histories = shorter[histories]
                shorter[lost] = found = self.find(histories, self.words[lost])
                lost, histories = lost[found < 0], histories[found < 0]
            after[level] = np.where(is_history[level], entries, after[shorter[level]])
        scores = np.stack([self.scores, self.back_offs], 1).astype(np.float32)
        return _rows(self.words, firsts, shorter, after), scores

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join(self.vocabulary).encode())
        digest.update(self.keys.tobytes() + self.tables[1].tobytes())
        return digest.hexdigest()[:12]

    @cached_property
    def _letters(self) -> tuple[Array, Array]:
        """`letters` and `ahead`: the tree of the words' beginnings, grown a letter at a time."""
        spelled = {word: index for word, index in self.spelled.items() if len(word) <= _LONGEST_WORD}
        codes, words = _code_points(list(spelled)), np.array(list(spelled.values()), np.int64)
        places, levels = np.zeros(len(words), np.int64), [np.zeros(1, np.int64)]
        ahead = [np.zeros(1)]
        for letters in codes.T:
            (going,) = letters.nonzero()
            keys, nodes = np.unique(places[going] << 21 | letters[going], return_inverse=True)
            places[going] = sum(map(len, levels)) + nodes
            levels.append(keys)
            ahead.append(np.full(len(keys), -np.inf))
            np.maximum.at(ahead[-1], nodes, self.scores[1 + words[going]].astype(float))
        keys, depths = np.concatenate(levels), np.repeat(np.arange(len(levels)), list(map(len, levels)))
        ends = np.full(len(keys), UNKNOWN)
        ends[places] = words
        # Any beginning can still become an unknown word. Counting that, no letter ever raises a score.
        ahead_of_all = np.maximum(np.concatenate(ahead), self.scores[1 + UNKNOWN] + LETTER * depths)
        return _rows(keys % 2**21, first_children(keys >> 21), ends, depths), ahead_of_all

    def __repr__(self) -> str:
        counts = " + ".join(f"{count:,}" for count in self.counts)
        return f"NGram(order {self.order}, {counts} n-grams)"


def find_keys(keys: Array, wanted: Array) -> Array:
    """Where `wanted` are among a tree's `keys`, or −1. The root's key is never found."""
    places = np.minimum(1 + keys[1:].searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


def first_children(parents: Array) -> Array:
    """[nodes + 1]: node n's children run from this[n] to this[n + 1]."""
    return np.concatenate([[1], 1 + np.bincount(parents[1:], minlength=len(parents)).cumsum()])


def _rows(*columns: Array) -> Array:
    table = np.zeros((max(map(len, columns)), len(columns)), np.int32)
    for index, column in enumerate(columns):
        table[: len(column), index] = column
    return table


def _code_points(texts: Sequence[str]) -> Array:
    """[N, longest], padded with zeros."""
    padded = np.array(texts, str)
    return padded.view(np.int32).reshape(len(texts), padded.itemsize // 4)


@lru_cache(8)
def _spellings(tokens: Characters | Subwords) -> Array:
    """The end, token 0, ends a word as a space does. A Chinese character is a word, so it gets spaces."""
    pieces = (tokens.decode([token]) for token in range(1, len(tokens)))
    spaced = ("".join(f" {one} " if stands_alone(one) else one for one in piece) for piece in pieces)
    return _code_points([chr(SPACE), *spaced])
