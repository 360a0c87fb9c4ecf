"""CTC prefix search in Numba. `ctc_step.py` is its readable twin, and gives the same results."""

from itertools import pairwise

import numpy as np

from asrlab.losses.numba_launch import helper, serial_kernel
from asrlab.search.ctc_step import CtcPosteriors
from asrlab.search.hypothesis import Array, Hypothesis, Pruning
from asrlab.search.loop import Loop
from asrlab.stages import Frames

# A prefix is a node in a tree, so equal prefixes are one number. SLOT is its place in the beam, or −1.
PARENT, TOKEN, DEPTH, CHILD, SIBLING, SLOT = range(6)
# The frames of a hypothesis's tokens are a linked list, since two with one prefix may time it differently.
EARLIER, FRAME = range(2)
NODE, TIMES = range(2)  # a hypothesis in the beam
BLANK, LABEL, BOTH = range(3)  # the log masses of its paths
SIZE, NODES, LINKS, SHOWN, DONE = range(5)  # counts: of the beam, the two tables, tokens shown, frames done


class CompiledCtc(Loop):
    def __init__(self, posteriors: CtcPosteriors, pruning: Pruning) -> None:
        super().__init__([(1.0, posteriors)])
        self.posteriors, self.pruning, self.tables = posteriors, pruning, list[_Tables]()

    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        self.hear(frames)
        self.tables = self.tables or [_Tables(self.pruning.beam or 1) for _ in self.lengths]
        return [
            tables.advance(self.posteriors.heard[row, : self.lengths[row]], self.pruning, row)
            for row, tables in enumerate(self.tables)
        ]


class _Tables:
    """One utterance's search."""

    def __init__(self, width: int) -> None:
        self.tree, self.links = np.array([[-1, 0, 0, -1, -1, 0]], np.int32), np.zeros((1, 2), np.int32)
        self.shown = np.zeros((1, 2), np.int32)  # for each depth, the best hypothesis's node and since when
        self.beam, self.masses = np.zeros((width, 2), np.int32), np.zeros((width, 3))
        self.masses[0, LABEL], self.counts = -np.inf, np.array([1, 1, 1, 0, 0])

    def advance(self, heard: Array, pruning: Pruning, row: int) -> list[Hypothesis]:
        most = (len(heard) - self.counts[DONE]) * len(self.beam)
        self.tree = _with_room(self.tree, self.counts[NODES], most)
        self.links = _with_room(self.links, self.counts[LINKS], most)
        self.shown = _with_room(self.shown, self.counts[SHOWN] + 1, len(heard))
        tables = self.tree, self.links, self.shown, self.beam, self.masses, self.counts
        _search(heard, float(pruning.margin), float(pruning.bonus), *tables)
        starts, spelled = _spell(self.tree, self.links, self.shown, self.beam, self.counts)
        tokens, frames, available = map(tuple, spelled.tolist())
        return [
            Hypothesis(
                tokens[a:b], frames[a:b], mass + pruning.bonus * (b - a), {"ctc": mass}, available[a:b], row
            )
            for (a, b), mass in zip(pairwise(starts.tolist()), self.masses[:, BOTH].tolist(), strict=False)
        ]


def _with_room(table: Array, used: int, more: int) -> Array:
    if used + more <= len(table):
        return table
    larger = np.empty((max(used + more, 2 * len(table)), table.shape[1]), table.dtype)
    larger[:used] = table[:used]
    return larger


@helper
def _add(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    return high + np.log1p(np.exp(low - high)) if low - high > -40 else high


@helper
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


@helper
def _child(tree: Array, counts: Array, parent: int, token: int) -> int:
    node = tree[parent, CHILD]
    while node >= 0 and tree[node, TOKEN] != token:
        node = tree[node, SIBLING]
    if node < 0:
        node, counts[NODES] = counts[NODES], counts[NODES] + 1
        tree[node, PARENT], tree[node, TOKEN], tree[node, DEPTH] = parent, token, tree[parent, DEPTH] + 1
        tree[node, CHILD], tree[node, SIBLING], tree[parent, CHILD] = -1, tree[parent, CHILD], node
    return node


@serial_kernel
def _search(
    heard: Array, margin: float, bonus: float,
    tree: Array, links: Array, shown: Array, beam: Array, masses: Array, counts: Array,
) -> None:  # fmt: skip
    width, classes = len(beam), heard.shape[1]
    scores, choices = np.empty(width), np.empty(width, np.int64)
    staying, moved_from = np.empty((width, 3)), np.empty(width, np.int64)
    merged, likely = np.full((width, classes), -1, np.int32), np.empty(classes, np.int64)
    old_beam, old_masses = np.empty_like(beam), np.empty_like(masses)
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
            count = _offer(scores, choices, count, both + bonus * tree[node, DEPTH], i * classes)
        for i in range(size):
            last, extra = tree[beam[i, NODE], TOKEN], bonus * (tree[beam[i, NODE], DEPTH] + 1)
            for token in likely[:tokens]:
                score = frame[token] + masses[i, BLANK if token == last else BOTH] + extra
                if score >= scores[0] - margin and merged[i, token] != t:
                    count = _offer(scores, choices, count, score, i * classes + token)
        while count > 1 and not (scores[count - 1] >= scores[0] - margin and scores[count - 1] > -np.inf):
            count -= 1

        for i in range(size):
            old_beam[i, NODE], old_beam[i, TIMES], tree[beam[i, NODE], SLOT] = (
                beam[i, NODE],
                beam[i, TIMES],
                -1,
            )
            old_masses[i, BLANK], old_masses[i, BOTH] = masses[i, BLANK], masses[i, BOTH]
        for slot in range(count):
            i, token = divmod(choices[slot], classes)
            node, times, source = old_beam[i, NODE], old_beam[i, TIMES], i if token else moved_from[i]
            blank, label, both = staying[i, BLANK], staying[i, LABEL], staying[i, BOTH]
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
    starts = np.zeros(counts[SIZE] + 1, np.int64)
    for i in range(counts[SIZE]):
        starts[i + 1] = starts[i] + tree[beam[i, NODE], DEPTH]
    spelled = np.empty((3, starts[-1]), np.int64)
    for i in range(counts[SIZE]):
        node, times = beam[i, NODE], beam[i, TIMES]
        for depth in range(tree[node, DEPTH], 0, -1):
            at, is_shown = starts[i] + depth - 1, depth <= counts[SHOWN] and shown[depth, NODE] == node
            spelled[0, at], spelled[1, at] = tree[node, TOKEN], links[times, FRAME]
            spelled[2, at] = shown[depth, FRAME] if is_shown else counts[DONE]
            node, times = tree[node, PARENT], links[times, EARLIER]
    return starts, spelled
