"""The parts put together: what a decoder searches, and what one utterance is trained on."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asrlab.graphs.algebra import compose, optimise, without_epsilons
from asrlab.graphs.graph import Graph
from asrlab.graphs.lexicon import Lexicon
from asrlab.graphs.ngram import NGram
from asrlab.graphs.parts import context_graph, ctc_topology, grammar, hmm_graph, lexicon_graph
from asrlab.search.hypothesis import Array


@dataclass(frozen=True, eq=False)
class Network:
    """A graph from frames to words. With a `grammar`, the decoder composes the two as it goes."""

    graph: Graph
    vocabulary: Sequence[str] = ()  # the word of each output label
    grammar: Graph | None = None


class CtcUnits:
    """Each unit is a CTC class, after the blank."""

    def __init__(self, units: int) -> None:
        self.units = units

    def expand(self, lg: Graph) -> Graph:
        """T ∘ LG."""
        return compose(ctc_topology(self.units + 1), lg.reading_only(self.units))


class HmmUnits:
    """Each unit is a left-to-right HMM, whose states may depend on its neighbours.

    `tying[left, phone, right]`, [P + 1, P + 1, P + 1, 3], has their columns of scores. Phone 0 is an edge.
    """

    def __init__(self, tying: Array) -> None:
        self.tying, self.units = tying, len(tying) - 1
        self.chains, hmms = np.unique(tying[:, 1:].reshape(-1, tying.shape[3]), axis=0, return_inverse=True)
        self.hmms = np.pad(1 + hmms.reshape(tying[:, 1:].shape[:3]), [(0, 0), (1, 0), (0, 0)])
        self.has_context = len(self.chains) > self.units

    def expand(self, lg: Graph) -> Graph:
        """H ∘ C ∘ LG, optimised after each step. The marks go, and the self-loops come, last."""
        marks = max(0, lg.classes - self.units)
        clg = optimise(compose(context_graph(self.hmms, max(marks, 1)), lg)) if self.has_context else lg
        hclg = optimise(compose(hmm_graph(self.chains, marks + 2), clg))
        return hclg.reading_only(int(self.chains.max()) + 1).with_self_loops()

    def transcript_graph(self, lexicon: Lexicon, words: Sequence[str]) -> Graph:
        """Every way to say these words, with or without silences, for `forward_backward`."""
        labels = {word: label for label, word in enumerate(dict.fromkeys(words), start=1)}
        sentence = Graph.chain(labels[word] for word in words)
        return without_epsilons(
            compose(*self._plain, lexicon_graph(lexicon, labels), sentence)
        ).with_self_loops()

    def phones(self, path: Array) -> tuple[Array, Array]:
        """The phones along a column for each frame [T], and the frame at which each begins."""
        phone, position = self.owners[:, path]
        (starts,) = np.nonzero((position == 0) & (np.diff(path, prepend=-1) != 0))
        return phone[starts], starts

    @cached_property
    def owners(self) -> Array:
        """[2, columns]: the phone that each belongs to, and its position there."""
        owners, places = np.zeros((2, self.chains.max() + 1), int), np.indices(self.tying.shape)
        owners[:, self.tying[:, 1:]] = places[1::2, :, 1:]
        return owners

    @cached_property
    def _plain(self) -> list[Graph]:
        return [hmm_graph(self.chains), *([context_graph(self.hmms)] if self.has_context else [])]


def build_network(
    units: CtcUnits | HmmUnits,
    lexicon: Lexicon,
    lm: NGram,
    static: bool = True,
    only: Container[str] | None = None,
) -> Network:
    """TLG or HCLG, for all of the model's words or `only` some.

    Unless it is `static`, just the unigrams are compiled in, and G holds the difference. They let a search
    see what a word will cost from its first sounds on.
    """
    words = {word: label for word, label in lm.spelled.items() if only is None or word in only}
    labels, mark = np.array(sorted(words.values())), len(lm.vocabulary)
    spelled = {label: word for word, label in words.items()}
    vocabulary = [spelled.get(label, "") for label in range(mark)]
    if static:
        inner, outer = grammar(lm, labels, mark), None
    else:
        unigrams, whole = -lm.scores[1 : mark + 1].astype(float), grammar(lm, labels)
        inner = Graph(0 * labels, 0 * labels, labels, labels, unigrams[labels], np.zeros(1))
        outer = replace(whole, costs=whole.costs - unigrams[whole.inputs] * (whole.inputs > 0))
    return Network(
        units.expand(optimise(compose(lexicon_graph(lexicon, words, mark), inner))), vocabulary, outer
    )
