"""The five transducers of a recogniser. From the audio's side: H or T, then C, L and G.

Determinising needs each input sequence to have one output, so G marks backing off with a symbol, #0, and L
ends homophones and prefixes with #1, #2 and so on. These *marks* are numbered after a graph's real labels.
"""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import count

import numpy as np

from asrlab.graphs.graph import EPSILON, Arc, Graph
from asrlab.graphs.lexicon import Lexicon
from asrlab.graphs.ngram import NGram
from asrlab.search.hypothesis import Array
from asrlab.search.word_scorer import AFTER, END, SHORTER, START

MOST_CLASSES = 2000  # T has an arc for each pair


def grammar(lm: NGram, words: Array, back_off: int = EPSILON) -> Graph:
    """G: a state for each history, with an arc for each n-gram that ends in one of `words` [N].

    An arc that reads `back_off` leads to the next shorter history. A listed n-gram can go that way too,
    so G's best path may cost a little less than the model's score.
    """
    grams, scores = lm.tables[0][:-1], lm.scores.astype(float)
    ending = np.full(len(grams), np.inf)
    (ends,) = np.nonzero(lm.words == END)
    ending[lm.parents[ends]] = -scores[ends]
    for level in lm.levels:
        ending[level] = np.minimum(ending[level], ending[grams[level, SHORTER]] - lm.back_offs[level])

    start = grams[1 + START, AFTER]
    (histories,) = np.nonzero(grams[:, AFTER] == np.arange(len(grams)))
    number = np.zeros(len(grams), int)
    number[histories] = np.arange(len(histories))
    number[[0, start]] = number[start], 0
    (listed,) = np.nonzero(np.isin(lm.words, words))
    backing, finals = histories[1:], np.empty(len(histories))
    finals[number[histories]] = ending[histories]
    return Graph(
        number[np.concatenate([lm.parents[listed], backing])],
        number[grams[np.concatenate([listed, grams[backing, SHORTER]]), AFTER]],
        np.concatenate([lm.words[listed], np.full(len(backing), back_off)]),
        np.concatenate([lm.words[listed], 0 * backing]),
        -np.concatenate([scores[listed], lm.back_offs[backing]]),
        finals,
    )


def lexicon_graph(lexicon: Lexicon, words: Mapping[str, int], back_off: int | None = None) -> Graph:
    """L: from units to the labels of `words`. Given G's label for `back_off`, it has marks."""
    lexicon.require(words)
    label = {unit: number for number, unit in enumerate(lexicon.units, start=1)}
    ways = [(word, tuple(label[unit] for unit in way)) for word in words for way in lexicon.words[word]]
    shared, seen = Counter(way for _, way in ways), Counter[tuple[int, ...]]()
    prefixes, mark = {way[:length] for _, way in ways for length in range(len(way))}, len(label) + 1

    before_gap, before_word, after_word = range(3)
    gap = math.log(2) * bool(lexicon.gap and not lexicon.needs_gap)  # silence is as likely as not
    arcs: list[Arc] = [(before_gap, before_word, EPSILON, EPSILON, gap)]
    if lexicon.gap is not None:
        arcs.append((before_gap, before_word, label[lexicon.gap], EPSILON, gap))
    if lexicon.gap is not None and lexicon.needs_gap:
        arcs.append((after_word, before_word, label[lexicon.gap], EPSILON, 0))
    else:
        after_word = before_gap
    if back_off is not None:
        arcs.append((before_word, before_word, mark, back_off, 0))
    fresh = count(3)
    for word, way in ways:
        if back_off is not None and (shared[way] > 1 or (way in prefixes and not lexicon.needs_gap)):
            seen[way] += 1
            way = (*way, mark + seen[way])
        states = [before_word, *(next(fresh) for _ in way[1:]), after_word]
        arcs.append((states[0], states[1], way[0], words[word], math.log(len(lexicon.words[word]))))
        arcs += [(states[n], states[n + 1], way[n], EPSILON, 0) for n in range(1, len(way))]
    return Graph.of(arcs, {before_word: 0} | ({after_word: 0} if after_word != before_gap else {}))


def context_graph(hmms: Array, marks: int = 0) -> Graph:
    """C: from HMMs to phones. `hmms[left, phone, right]`, [P + 1] * 3, is an HMM's label; 0 is an edge.

    A phone's HMM is known only once the next phone is, so the inputs trail the outputs by one.
    """
    size, top = len(hmms), int(hmms.max())
    left, phone, right = (index.ravel() for index in np.indices(hmms.shape)[:, :, 1:])
    first, end = np.arange(1, size), size * size
    # State left · size + phone has that phone's HMM to come. The first arc has a mark of its own.
    moves = [
        (left * size + phone, np.where(right, phone * size + right, end), hmms[left, phone, right], right),
        (0 * first, first, np.full(size - 1, top + 1 + marks if marks else EPSILON), first),
    ]
    states = np.arange(end)
    moves += [(states, states, np.full(end, top + 1 + k), np.full(end, size + k)) for k in range(marks)]
    sources, targets, inputs, outputs = map(np.concatenate, zip(*moves, strict=True))
    finals = np.where(np.arange(end + 1) % end == 0, 0, np.inf)
    return Graph(sources, targets, inputs, outputs, np.zeros(len(sources)), finals)


def hmm_graph(states: Array, marks: int = 0) -> Graph:
    """H without its self-loops: HMM k + 1 is the chain `states[k]`, [HMMs, length] of columns of scores.

    Staying and moving on are equally likely, which costs every path the same and so is left out.
    """
    fresh, top = count(1), int(states.max()) + 1
    arcs: list[Arc] = [(0, 0, top + 1 + k, len(states) + 1 + k, 0) for k in range(marks)]
    for hmm, chain in enumerate(states.tolist(), start=1):
        stops = [0, *(next(fresh) for _ in chain[1:]), 0]
        arcs += [(stops[n], stops[n + 1], column + 1, hmm * (n == 0), 0) for n, column in enumerate(chain)]
    return Graph.of(arcs, {0: 0})


def ctc_topology(classes: int) -> Graph:
    """T: from a class for each frame to labels. The state is the last frame's class; class 0 is the blank."""
    if classes > MOST_CLASSES:
        raise ValueError(f"a graph takes at most {MOST_CLASSES:,} tokens, not {classes:,}; use prefix search")
    last, now = (index.ravel() for index in np.indices((classes, classes)))
    return Graph(last, now, now + 1, np.where(now == last, EPSILON, now), 0.0 * now, np.zeros(classes))
