"""CTC prefix search in Numba, alone or with an n-gram. Its readable twin, `ctc_step.py`, gives the same."""

from itertools import pairwise

import numpy as np

from asrlab.losses.numba_launch import lookup, serial_kernel, with_room
from asrlab.search.ctc_step import CtcPosteriors
from asrlab.search.hypothesis import Array, Hypothesis, Pruning
from asrlab.search.loop import Loop
from asrlab.search.scorer import Weighted
from asrlab.search.word_scorer import WordScorer, WordTables, after_token
from asrlab.stages import Frames

# A prefix is a node in a tree, so equal prefixes are one number. SLOT is its place in the beam, or −1.
PARENT, TOKEN, DEPTH, CHILD, SIBLING, SLOT = range(6)
# The frames of a hypothesis's tokens are a linked list, since two with one prefix may time it differently.
EARLIER, FRAME = range(2)
NODE, TIMES, HISTORY, PLACE = range(4)  # a hypothesis in the beam; the last two are the n-gram's state
BLANK, LABEL, BOTH, LM = range(4)  # the log masses of its paths, and its n-gram score
SIZE, NODES, LINKS, SHOWN, DONE = range(5)  # counts: of the beam, the two tables, tokens shown, frames done

# Tables of the same types, so that one compiled kernel serves with an n-gram and without.
_ROWS = np.zeros((2, 4), np.int32)
_NO_WORDS = WordScorer(
    WordTables(_ROWS, np.zeros((1, 2), np.float32), _ROWS, np.zeros(1), _ROWS, np.zeros(1, bool))
)


class CompiledCtc(Loop):
    def __init__(self, scorers: Weighted, pruning: Pruning) -> None:
        super().__init__(scorers)
        (_, posteriors), (weight, words) = [*self.scorers, (0, _NO_WORDS)][:2]
        assert isinstance(posteriors, CtcPosteriors) and isinstance(words, WordScorer)
        self.posteriors, self.words, self.weight = posteriors, words, float(weight)
        self.pruning, self.tables = pruning, list[_Tables]()

    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        self.hear(frames)
        classes = self.posteriors.heard.shape[2]
        if self.weight and classes != (known := len(self.words.tables.spellings)):
            raise ValueError(f"the frames have {classes} classes, but the n-gram's scorer spells {known}")
        self.tables = self.tables or [_Tables(self.pruning.beam or 1, self.words) for _ in self.lengths]
        return [self._advance(row, tables) for row, tables in enumerate(self.tables)]

    def _advance(self, row: int, own: "_Tables") -> list[Hypothesis]:
        heard, bonus = self.posteriors.heard[row, : self.lengths[row]], float(self.pruning.bonus)
        own.make_room(len(heard))
        tables, words = (own.tree, own.links, own.shown, own.beam, own.masses, own.counts), self.words.tables
        _search(heard, float(self.pruning.margin), bonus, self.weight, words, *tables)

        ctc, lm = own.masses[: own.counts[SIZE], BOTH:].T.copy()
        if self.weight and self.finished and not self.goes_on:
            _add_ends(words, own.beam, lm)
        totals = ctc + self.weight * lm + bonus * own.tree[own.beam[: len(ctc), NODE], DEPTH]
        chosen = (-totals).argsort(kind="stable")[: self.wanted]
        starts, spelled = _spell(own.tree, own.links, own.shown, own.beam[chosen], own.counts)
        tokens, frames, available = map(tuple, spelled.tolist())
        return [
            Hypothesis(
                tokens[a:b],
                frames[a:b],
                totals.item(i),
                {"ctc": ctc.item(i), self.words.name: lm.item(i)} if self.weight else {"ctc": ctc.item(i)},
                available[a:b],
                row,
            )
            for (a, b), i in zip(pairwise(starts.tolist()), chosen.tolist(), strict=True)
        ]


class _Tables:
    """One utterance's search."""

    def __init__(self, width: int, words: WordScorer) -> None:
        self.tree, self.links = np.array([[-1, 0, 0, -1, -1, 0]], np.int32), np.zeros((1, 2), np.int32)
        self.shown = np.zeros((1, 2), np.int32)  # for each depth, the best hypothesis's node and since when
        self.beam, self.masses = np.zeros((width, 4), np.int32), np.zeros((width, 4))
        self.beam[0, HISTORY:], self.masses[0, LABEL] = words.start, -np.inf
        self.counts = np.array([1, 1, 1, 0, 0])

    def make_room(self, frames: int) -> None:
        most = (frames - self.counts[DONE]) * len(self.beam)
        self.tree = with_room(self.tree, self.counts[NODES], most)
        self.links = with_room(self.links, self.counts[LINKS], most)
        self.shown = with_room(self.shown, self.counts[SHOWN] + 1, frames)


@lookup
def _add(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    return high + np.log1p(np.exp(low - high)) if low - high > -40 else high


@lookup
def _offer(scores: Array, choices: Array, count: int, score: float, choice: int) -> int:
    """Insert into a list of the best, of which `count` are filled."""
    place = min(count, len(scores) - 1)
    if count == len(scores) and score <= scores[place]:
        return count
    while place and scores[place - 1] < score:
        scores[place], choices[place] = scores[place - 1], choices[place - 1]
        place -= 1
    scores[place], choices[place] = score, choice
    return min(count + 1, len(scores))


@lookup
def _child(tree: Array, counts: Array, parent: int, token: int) -> int:
    node = tree[parent, CHILD]
    while node >= 0 and tree[node, TOKEN] != token:
        node = tree[node, SIBLING]
    if node < 0:
        node, counts[NODES] = counts[NODES], counts[NODES] + 1
        tree[node, PARENT], tree[node, TOKEN], tree[node, DEPTH] = parent, token, tree[parent, DEPTH] + 1
        tree[node, CHILD], tree[node, SIBLING], tree[parent, CHILD] = -1, tree[parent, CHILD], node
    return node


@lookup
def _after(words: WordTables, beam: Array, slot: int, token: int) -> tuple[float, int, int]:
    return after_token(words, np.int64(beam[slot, HISTORY]), np.int64(beam[slot, PLACE]), np.int64(token))


@serial_kernel
def _add_ends(words: WordTables, beam: Array, scores: Array) -> None:
    for slot in range(len(scores)):
        scores[slot] += _after(words, beam, slot, 0)[0]


@serial_kernel
def _search(
    heard: Array, margin: float, bonus: float, weight: float, words: WordTables,
    tree: Array, links: Array, shown: Array, beam: Array, masses: Array, counts: Array,
) -> None:  # fmt: skip
    width, classes = len(beam), heard.shape[1]
    scores, choices = np.empty(width), np.empty(width, np.int64)
    staying, moved_from = np.empty((width, 3)), np.empty(width, np.int64)
    merged, likely = np.full((width, classes), -1, np.int32), np.empty(classes, np.int64)
    old_beam, old_masses = np.empty_like(beam), np.empty_like(masses)
    ends_word = words.ends_word
    for t in range(counts[DONE], len(heard)):
        frame, size, count, tokens, top = heard[t], counts[SIZE], 0, 0, heard[t, 0]
        for token in range(1, classes):
            top = max(top, frame[token])
        least = np.float64(top) - margin
        for token in range(1, classes):
            if frame[token] >= least:
                likely[tokens], tokens = token, tokens + 1

        # Prefixes already in the beam, joined by the paths from their parents.
        for i in range(size):
            node = beam[i, NODE]
            last, parent = tree[node, TOKEN], tree[tree[node, PARENT], SLOT] if node else -1
            blank, label, moved_from[i] = masses[i, BOTH] + frame[0], masses[i, LABEL] + frame[last], -1
            both = _add(blank, label)
            if parent >= 0 and frame[last] >= least:
                arriving = (
                    frame[last] + masses[parent, BLANK if last == tree[beam[parent, NODE], TOKEN] else BOTH]
                )
                merged[parent, last], moved_from[i] = t, parent if arriving > both else -1
                label = _add(label, arriving)
                both = _add(blank, label)
            staying[i, BLANK], staying[i, LABEL], staying[i, BOTH] = blank, label, both
            score = both + weight * masses[i, LM] + bonus * tree[node, DEPTH]
            count = _offer(scores, choices, count, score, i * classes)
        for i in range(size):
            last = tree[beam[i, NODE], TOKEN]
            extra = weight * masses[i, LM] + bonus * (tree[beam[i, NODE], DEPTH] + 1)
            for token in likely[:tokens]:
                score = frame[token] + masses[i, BLANK if token == last else BOTH] + extra
                floor = max(scores[0] - margin, scores[width - 1] if count == width else -np.inf)
                if weight and (score >= floor or ends_word[token]):  # only a word's end can raise a score
                    score += weight * _after(words, beam, i, token)[0]
                if score >= floor and merged[i, token] != t:
                    count = _offer(scores, choices, count, score, i * classes + token)
        while count > 1 and not (scores[count - 1] >= scores[0] - margin and scores[count - 1] > -np.inf):
            count -= 1

        for i in range(size):
            tree[beam[i, NODE], SLOT] = -1
            for column in range(4):
                old_beam[i, column], old_masses[i, column] = beam[i, column], masses[i, column]
        for slot in range(count):
            i, token = divmod(choices[slot], classes)
            node, times, source = old_beam[i, NODE], old_beam[i, TIMES], i if token else moved_from[i]
            blank, label, both = staying[i, BLANK], staying[i, LABEL], staying[i, BOTH]
            lm, history, place = 0.0, old_beam[i, HISTORY], old_beam[i, PLACE]
            if token and weight:
                lm, history, place = _after(words, old_beam, i, token)
            beam[slot, HISTORY], beam[slot, PLACE], masses[slot, LM] = history, place, old_masses[i, LM] + lm
            if token:
                blank = -np.inf
                label = both = frame[token] + old_masses[i, BLANK if token == tree[node, TOKEN] else BOTH]
                node = _child(tree, counts, node, token)
            if source >= 0:
                times, counts[LINKS] = counts[LINKS], counts[LINKS] + 1
                links[times, EARLIER], links[times, FRAME] = old_beam[source, TIMES], t
            beam[slot, NODE], beam[slot, TIMES], tree[node, SLOT] = node, times, slot
            masses[slot, BLANK], masses[slot, LABEL], masses[slot, BOTH] = blank, label, both

        node = beam[0, NODE]
        while node and (tree[node, DEPTH] > counts[SHOWN] or shown[tree[node, DEPTH], NODE] != node):
            shown[tree[node, DEPTH], NODE], shown[tree[node, DEPTH], FRAME] = node, t
            node = tree[node, PARENT]
        counts[SIZE], counts[SHOWN], counts[DONE] = count, tree[beam[0, NODE], DEPTH], t + 1


@serial_kernel
def _spell(tree: Array, links: Array, shown: Array, beam: Array, counts: Array) -> tuple[Array, Array]:
    """The hypotheses end to end: where each starts [N + 1], and tokens, frames and availability [3, all]."""
    starts = np.zeros(len(beam) + 1, np.int64)
    for i in range(len(beam)):
        starts[i + 1] = starts[i] + tree[beam[i, NODE], DEPTH]
    spelled = np.empty((3, starts[-1]), np.int64)
    for i in range(len(beam)):
        node, times = beam[i, NODE], beam[i, TIMES]
        for depth in range(tree[node, DEPTH], 0, -1):
            at, is_shown = starts[i] + depth - 1, depth <= counts[SHOWN] and shown[depth, NODE] == node
            spelled[0, at], spelled[1, at] = tree[node, TOKEN], links[times, FRAME]
            spelled[2, at] = shown[depth, FRAME] if is_shown else counts[DONE]
            node, times = tree[node, PARENT], links[times, EARLIER]
    return starts, spelled
