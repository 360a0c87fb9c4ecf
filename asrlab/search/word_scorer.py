"""A word n-gram as a scorer of letters or subwords. `graphs/ngram.py` builds the tables that it reads.

A word's probability is known only at its end, which would favour hypotheses in mid-word. So each letter
pays ahead for the likeliest word that it can still become, and the word's end settles the difference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrlab.losses.numba_launch import lookup, serial_kernel
from asrlab.search.hypothesis import Array, Hypothesis
from asrlab.search.scorer import Scorer, Scores

START, END, UNKNOWN = range(3)  # the first words of every vocabulary
SPACE, ROOT, OFF_TREE = ord(" "), 0, -1
LETTER = -1.5  # nats for each letter of an unknown word, beyond that of <unk>

# Both trees have a row for each node. A node's children stand together from row FIRST on, sorted by LABEL.
LABEL, FIRST = range(2)
SHORTER, AFTER = 2, 3  # of an n-gram: its longest suffix, and the history that it leaves
WORD, DEPTH = 2, 3  # of a word's beginning: the word that it spells, or UNKNOWN, and its length
SCORE, BACK_OFF = range(2)


class WordTables(NamedTuple):
    grams: Array  # [n-grams + 2, 4]; row 0 is the empty history
    gram_scores: Array  # [n-grams + 1, 2] in nats
    letters: Array  # [beginnings + 2, 4]
    ahead: Array  # [beginnings + 1]: what has been paid ahead on reaching each
    spellings: Array  # [V, longest]: each token's code points, then zeros
    ends_word: Array  # [V]: whether there is a space among them


@lookup
def find(table: Array, low: int, high: int, label: int) -> int:
    """The row in [low, high) that has this LABEL, or −1."""
    while low < high:
        middle = (low + high) >> 1
        if table[middle, LABEL] == label:
            return middle
        low, high = (middle + 1, high) if table[middle, LABEL] < label else (low, middle)
    return -1


@lookup
def after_word(grams: Array, scores: Array, history: int, word: int) -> tuple[float, int]:
    """log P(word | history), backing off until it is listed, and the history after it."""
    total, gram = 0.0, 1 + word
    while history:
        listed = find(grams, grams[history, FIRST], grams[history + 1, FIRST], word)
        if listed >= 0:
            gram = listed
            break
        total, history = total + scores[history, BACK_OFF], grams[history, SHORTER]
    return total + scores[gram, SCORE], grams[gram, AFTER]


@lookup
def after_token(tables: WordTables, history: int, place: int, token: int) -> tuple[float, int, int]:
    """A token's score, and the history and the place among the letters after it. Token 0 is the end."""
    grams, scores, letters, ahead, spellings, _ = tables
    total, unknown = 0.0, scores[1 + UNKNOWN, SCORE]
    for index in range(spellings.shape[1]):
        letter = spellings[token, index]
        if not letter:
            break
        if letter != SPACE and place == OFF_TREE:
            total += LETTER
        elif letter != SPACE:
            child = find(letters, letters[place, FIRST], letters[place + 1, FIRST], letter)
            due = ahead[child] if child >= 0 else unknown + LETTER * (letters[place, DEPTH] + 1)
            total, place = total + due - ahead[place], child
        elif place != ROOT:
            word, paid = UNKNOWN, unknown
            if place != OFF_TREE:
                word = letters[place, WORD]
                paid = ahead[place] - LETTER * letters[place, DEPTH] * (word == UNKNOWN)
            score, history = after_word(grams, scores, history, word)
            total, place = total + score - paid, ROOT
    if token == 0:
        total += after_word(grams, scores, history, END)[0]
    return total, history, place


@serial_kernel
def _next_tokens(tables: WordTables, states: Array, lasts: Array, values: Array) -> None:
    """Move `states` [N, 2] past the tokens `lasts` [N], and fill `values` [N, V]."""
    for row in range(len(states)):
        history, place = states[row, 0], states[row, 1]
        if lasts[row]:
            _, history, place = after_token(tables, history, place, lasts[row])
        states[row, 0], states[row, 1] = history, place
        for token in range(values.shape[1]):
            values[row, token] = after_token(tables, history, place, token)[0]


@serial_kernel
def _sentence(tables: WordTables, history: int, tokens: Array) -> float:
    total, place = 0.0, np.int64(ROOT)
    for token in tokens:
        score, history, place = after_token(tables, history, place, token)
        total += score
    return total


@serial_kernel
def next_word(grams: Array, scores: Array, history: int, word: int) -> tuple[float, int]:
    """`after_word`, to be called from Python."""
    return after_word(grams, scores, history, word)


class WordScorer(Scorer):
    """A sentence's scores add up to its n-gram log-probability, plus `LETTER` for unknown words' letters."""

    name = "lm"

    def __init__(self, tables: WordTables) -> None:
        self.tables, self.start = tables, (int(tables.grams[1 + START, AFTER]), ROOT)

    def score(self, hypotheses: Sequence[Hypothesis], frame: int | None = None) -> Scores:
        states = np.array([one.states.get(self.name, self.start) for one in hypotheses])
        values = np.empty((len(states), len(self.tables.spellings)))
        _next_tokens(self.tables, states, np.array([one.last for one in hypotheses]), values)
        return Scores(values, states.tolist())

    def totals(self, hypotheses: Sequence[Hypothesis]) -> Array:
        return np.array(
            [_sentence(self.tables, self.start[0], np.array([*one.tokens, 0])) for one in hypotheses]
        )
