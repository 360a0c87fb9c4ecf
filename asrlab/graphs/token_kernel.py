"""One frame of token passing, in Numba. `decoder.py` owns the tables."""

from typing import Any, NamedTuple

import numpy as np

from asrlab.graphs.graph import Graph
from asrlab.losses.numba_launch import lookup, serial_kernel
from asrlab.search.hypothesis import Array
from asrlab.search.word_scorer import find

INPUT, OUTPUT, TARGET = range(3)  # of an arc
EPSILONS, OTHERS = range(2)  # where a state's two kinds of arc begin
# A token is the best way so far to a state of the graph and a HISTORY, the grammar's state. A link is any
# way to a token: from the one BEFORE, along an arc with a LABEL and a WORD.
BEFORE, LABEL, WORD, STATE, HISTORY, STEP = range(6)
TO = 3
ACOUSTIC, GRAPH, TOTAL = range(3)  # a token's are its whole path's, and a link's its own


class Arcs(NamedTuple):
    labels: Array  # [arcs, 3]
    costs: Array  # [arcs]
    firsts: Array  # [states + 1, 2]

    @classmethod
    def of(cls, graph: Graph) -> "Arcs":
        epsilons = np.bincount(graph.sources[graph.inputs == 0], minlength=graph.states + 1)
        firsts = np.stack([graph.firsts, graph.firsts + epsilons], 1).astype(np.int32)
        return cls(np.stack([graph.inputs, graph.outputs, graph.targets], 1), graph.costs, firsts)


@serial_kernel
def pass_tokens(
    frame: Array, graph: Arcs, grammar: Arcs, settings: Array, queue: Array, slots: Array,
    tokens: Array, costs: Array, links: Array, link_costs: Array, counts: Array,
) -> tuple[int, int]:  # fmt: skip
    """Move the tokens in `queue` along the arcs that take this frame, and the new ones along ε arcs.

    Returns how many tokens and links there then are, or −1 if a table is too small.
    """
    labels, arc_costs, firsts = graph
    weight, bonus, margin, lattice_margin = settings[0], settings[1], settings[2], settings[3]
    step, waiting, first, count, link_count = counts[0], counts[1], counts[2], counts[3], counts[4]
    has_grammar, cutoff, done = len(grammar.firsts) > 0, np.inf, 0
    while done < waiting:
        token, done = queue[done], done + 1
        state, is_new = tokens[token, STATE], token >= first
        low = firsts[state, EPSILONS if is_new else OTHERS]
        for arc in range(low, firsts[state, OTHERS] if is_new else firsts[state + 1, EPSILONS]):
            label, word, target = labels[arc, INPUT], labels[arc, OUTPUT], labels[arc, TARGET]
            acoustic = -frame[label - 1] if label else 0.0
            source = tokens[token, HISTORY]
            backed = 0.0
            while source >= 0:  # once, or for a word, from each history that the grammar can back off to
                history, cost = source, arc_costs[arc]
                if word and has_grammar:
                    history, listed, source, back_off = _read(grammar, source, word)
                    cost, backed = cost + backed + listed, backed + back_off
                else:
                    source = -1
                total = costs[token, TOTAL] + acoustic + weight * cost - (bonus if word else 0.0)
                if history < 0 or total > cutoff or total == np.inf:
                    continue
                if count == len(tokens) or 2 * (count - first) >= len(slots):
                    return -1, -1
                if link_count == len(links) or waiting == len(queue):
                    return -1, -1
                cutoff, slot = min(cutoff, total + margin), _slot(slots, tokens, first, target, history)
                if slots[slot] < first:
                    slots[slot], costs[count, TOTAL] = count, np.inf
                    tokens[count, STATE], tokens[count, HISTORY], tokens[count, STEP] = target, history, step
                    count += 1
                to = slots[slot]
                if lattice_margin >= 0 and total <= costs[to, TOTAL] + lattice_margin:
                    links[link_count, BEFORE], links[link_count, TO] = token, to
                    links[link_count, LABEL], links[link_count, WORD] = label, word
                    link_costs[link_count, ACOUSTIC], link_costs[link_count, GRAPH] = acoustic, cost
                    link_count += 1
                if total < costs[to, TOTAL]:
                    tokens[to, BEFORE], tokens[to, LABEL], tokens[to, WORD] = token, label, word
                    costs[to, ACOUSTIC] = costs[token, ACOUSTIC] + acoustic
                    costs[to, GRAPH] = costs[token, GRAPH] + cost
                    costs[to, TOTAL] = total
                    if firsts[target, EPSILONS] < firsts[target, OTHERS]:
                        queue[waiting], waiting = to, waiting + 1
    return count, link_count


@lookup
def _slot(slots: Array, tokens: Array, first: int, state: int, history: int) -> int:
    """A hash table's place for a token. Earlier frames' tokens count as empty, so it is never cleared."""
    slot = ((state + 1_000_003 * history) * 2_654_435_761 >> 16) & (len(slots) - 1)
    while slots[slot] >= first:
        if tokens[slots[slot], STATE] == state and tokens[slots[slot], HISTORY] == history:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@lookup
def _read(grammar: Arcs, state: int, word: int) -> tuple[int, Any, int, Any]:
    """The target and cost of the arc for `word`, then those of the back-off arc. −1 if there is none."""
    labels, costs, firsts = grammar
    arc = find(labels, firsts[state, OTHERS], firsts[state + 1, EPSILONS], word)
    back = firsts[state, EPSILONS]
    target, cost = (labels[arc, TARGET], costs[arc]) if arc >= 0 else (-1, 0.0)
    if back == firsts[state, OTHERS]:
        return target, cost, -1, 0.0
    return target, cost, labels[back, TARGET], costs[back]
