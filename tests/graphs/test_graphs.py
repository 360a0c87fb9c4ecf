"""The parts, the decoder and its lattices, against enumeration and OpenFst's shortest path."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from asrlab.graphs import (
    CtcUnits,
    Graph,
    HmmUnits,
    Lexicon,
    NoPathError,
    TokenPassing,
    build_network,
    compose,
    ctc_topology,
    determinise,
    forward_backward,
    grammar,
    kneser_ney,
    lexicon_graph,
    minimise,
    shortest_path,
)
from asrlab.graphs.tying import untied
from asrlab.search import Pruning, collapse

TEXT = ["a ab", "ab ba a", "b", "ba b ab", "a a b", "ab"]
# Two homophones, a prefix of them, and a word with two pronunciations.
PHONES = Lexicon.of([("a", "A"), ("a", "B", "B"), ("ab", "A", "B"), ("ba", "A", "B"), ("b", "B")])
LETTERS = Lexicon((" ", "a", "b"), {word: [tuple(word)] for word in PHONES.words}, " ", needs_gap=True)


def noise(seed, frames, classes):
    return np.log(np.random.default_rng(seed).dirichlet(np.full(classes, 0.4), frames))


def as_graph(scores):
    arcs = [(t, t + 1, k + 1, k + 1, -score) for t, row in enumerate(scores) for k, score in enumerate(row)]
    return Graph.of(arcs, {len(scores): 0})


def triphones():
    """Some states depend on the left neighbour, and some on the right."""
    tying = untied(3)
    tying[3, 2, :, 0], tying[:, 3, 2, 2], tying[0, 3, :, 0], tying[:, 2, 0, 2] = 9, 10, 11, 12
    return HmmUnits(tying)


SYSTEMS = {
    "ctc": (CtcUnits(3), LETTERS, 4, 9),
    "monophone": (HmmUnits(untied(3)), PHONES, 9, 16),
    "triphone": (triphones(), PHONES, 13, 16),
}


def random_graph(seed):
    random = np.random.default_rng(seed)
    arcs = [(*random.integers(4, size=2), random.integers(1, 4), 0, random.normal()) for _ in range(11)]
    return Graph.of(arcs, {0: 0.3, 3: 1.0})


@pytest.mark.parametrize("seed", range(8))
def test_forward_backward_equals_enumeration(seed):
    graph, scores = random_graph(seed), noise(seed, 4, 3) * (300 if seed > 5 else 1)
    paths = [((), 0, 0.0)]
    for frame in scores:
        paths = [
            ((*columns, label - 1), target, score - cost + frame[label - 1])
            for columns, state, score in paths
            for source, target, label, _, cost in graph.arcs
            if source == state
        ]
    totals = np.array([score - graph.finals[state] for _, state, score in paths] or [-math.inf])
    passed, best = forward_backward(graph, scores), forward_backward(graph, scores, best=True)
    assert (passed.total, best.total) == pytest.approx((np.logaddexp.reduce(totals), totals.max()))
    if passed.total > -math.inf:
        used = np.array([np.eye(3)[list(columns)] for columns, _, _ in paths])
        np.testing.assert_allclose(
            passed.occupancy, np.tensordot(np.exp(totals - passed.total), used, 1), atol=1e-12
        )
        np.testing.assert_array_equal(best.occupancy, used[totals.argmax()])


def test_t_is_the_collapse_rule():
    for path in itertools.product(range(3), repeat=4):
        _, labels = shortest_path(compose(Graph.chain(k + 1 for k in path), ctc_topology(3)))
        assert labels == [token.label for token in collapse(path)]


def test_g_is_the_bigram():
    lm = kneser_ney(TEXT, 2)
    g = grammar(lm, np.array(list(lm.spelled.values())))
    for words in [(), *itertools.product(lm.spelled, repeat=3)]:
        cost, _ = shortest_path(compose(Graph.chain(lm.indices[word] for word in words), g))
        assert cost == pytest.approx(-lm.score(words), abs=1e-4)


def test_homophones_need_marks_and_minimising_shrinks():
    lm = kneser_ney(TEXT, 2)
    labels, mark = np.array(list(lm.spelled.values())), len(lm.vocabulary)
    with pytest.raises(ValueError, match="disambiguation"):
        determinise(compose(lexicon_graph(PHONES, lm.spelled), grammar(lm, labels)))
    lg = determinise(compose(lexicon_graph(PHONES, lm.spelled, mark), grammar(lm, labels, mark)))
    assert len({arc[::2][:2] for arc in lg.arcs}) == len(lg.arcs)
    twins = Graph.of([(0, 1, 1, 1, 0), (0, 2, 2, 2, 1), (1, 3, 3, 0, 0), (2, 4, 3, 0, 0)], {3: 0, 4: 0})
    assert minimise(twins).states == 3


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("system", SYSTEMS)
def test_static_dynamic_streamed_and_shortest_path_agree(system, order):
    (units, lexicon, classes, frames), lm = SYSTEMS[system], kneser_ney(TEXT, order)
    static, dynamic = (build_network(units, lexicon, lm, static) for static in (True, False))
    for seed in range(4):
        scores = noise(seed, frames, classes)
        cost, words = shortest_path(compose(as_graph(scores), static.graph))
        whole, pieces = TokenPassing(static).push(scores).best(), TokenPassing(dynamic)
        for piece in np.split(scores, [1, 1, 6]):
            pieces.push(piece).best(finished=False)
        for path in (whole, pieces.best()):
            assert path.cost == pytest.approx(cost, abs=1e-3)
            assert path.acoustic == pytest.approx(-scores[range(frames), path.columns].sum())
            assert path.acoustic + path.graph == pytest.approx(path.cost)
        assert whole.columns.tolist() == pieces.best().columns.tolist()
        assert len(whole.words) == len(words)  # homophones may tie


def sentence_costs(system, lm, scores):
    """Each short sentence's best alignment and n-gram cost, without the compiled graph."""
    units, lexicon, *_ = SYSTEMS[system]
    costs = {}
    for words in (each for n in range(6) for each in itertools.product(lm.spelled, repeat=n)):
        if system == "ctc":
            ways = [
                f"{start}{' '.join(words)}{end}"
                for start in ("", " ")
                for end in ("", " ")[: 1 + bool(words)]
            ]
            graphs = [
                compose(ctc_topology(4), Graph.chain(" ab".index(c) + 1 for c in way))
                for way in ways
                if len(way) <= len(scores)
            ]
        else:
            graphs = [units.transcript_graph(lexicon, words)] if 3 * len(words) <= len(scores) else []
        best = max((forward_backward(graph, scores, best=True).total for graph in graphs), default=-math.inf)
        if best > -math.inf:
            costs[tuple(lm.indices[word] for word in words)] = -best - lm.score(words)
    return costs


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_lattice_lists_the_best_sentences_and_can_be_rescored(system, static):
    units, lexicon, classes, _ = SYSTEMS[system]
    old, new, scores = (
        kneser_ney(TEXT, 2),
        kneser_ney(TEXT, 3),
        noise(1, 5 if system == "ctc" else 10, classes),
    )
    lattice = (
        TokenPassing(build_network(units, lexicon, old, static), lattice=math.inf).push(scores).lattice()
    )
    for lm, each in [(old, lattice), (new, lattice.rescored(old, new))]:
        found = {path.words: path.cost for path in each.n_best(1000)}
        assert found == pytest.approx(sentence_costs(system, lm, scores), abs=1e-3)
        assert (np.diff(list(found.values())) > -1e-5).all()


def test_a_lattice_is_reweighed_without_decoding_again():
    network, scores = build_network(CtcUnits(3), LETTERS, kneser_ney(TEXT)), noise(3, 30, 4)
    lattice = TokenPassing(network, lattice=math.inf).push(scores).lattice()
    for weight, bonus in [(0, 0), (0.3, 0), (4, 0), (4, 5)]:
        again = TokenPassing(network, Pruning(None, math.inf, bonus), weight).push(scores).best()
        assert replace(lattice, weight=weight, bonus=bonus).n_best(1)[0].cost == pytest.approx(again.cost)
    near, best = lattice.pruned(2.0), lattice.n_best(1)[0].cost
    assert len(near.words) < len(lattice.words)
    within = [path.words for path in lattice.n_best(200) if path.cost <= best + 2]
    assert [path.words for path in near.n_best(len(within))] == within


def test_settled_is_when_the_leader_last_disagreed():
    network, scores = build_network(CtcUnits(3), LETTERS, kneser_ney(TEXT)), noise(5, 40, 4)
    search = TokenPassing(network)
    leaders = [search.push(frame[None]).best(finished=False).columns.tolist() for frame in scores]
    final = search.best()
    for frame, settled in enumerate(final.settled.tolist()):
        assert settled >= frame
        assert all(leader[: frame + 1] == final.columns[: frame + 1].tolist() for leader in leaders[settled:])
    assert final.settled[0] < 20


def test_a_beam_that_no_path_survives_is_named():
    graph = Graph.of([(0, 1, 1, 1, 0), (1, 1, 1, 0, 0), (0, 2, 2, 2, 0), (2, 2, 2, 0, 0)], {2: 0})
    scores = np.log([[0.9, 0.1]] * 3)
    assert TokenPassing(graph).push(scores).best().words == (2,)
    with pytest.raises(NoPathError, match=r"no path survives the beam of 1 .* Widen"):
        TokenPassing(graph, Pruning(1)).push(scores).best()
    with pytest.raises(NoPathError, match=r"no path through the graph fits.*frame 2"):
        TokenPassing(Graph.chain([1, 2])).push(scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build_network(CtcUnits(3), LETTERS, kneser_ney(["a baba"])), "'baba' is not in the lexicon"),
        (lambda: triphones().transcript_graph(PHONES, ["a", "zebra"]), "'zebra' is not in the lexicon"),
        (lambda: TokenPassing(Graph.chain([5])).push(np.zeros((1, 2))), r"needs scores \[T, 5\]"),
        (lambda: TokenPassing(Graph.chain([1])).push(np.full((1, 1), np.nan)), "NaN"),
        (lambda: TokenPassing(Graph.of([(0, 1, 0, 0, -1), (1, 0, 0, 0, 0)], {0: 0})), "loop of ε arcs"),
        (lambda: forward_backward(Graph.chain([0]), np.zeros((1, 1))), "without_epsilons"),
        (lambda: Graph([0], [3], [1], [1], [0], [0]), "entry for every state"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_dictionaries_as_they_come(tmp_path):
    lines = [";;; a comment", "A  AH0", "A(1)  EY1", "", "don't\tD OW1 N T # note", "<sil> SIL", "ma m a3"]
    (tmp_path / "d").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    assert Lexicon.read(tmp_path / "d").entries == [
        ("a", "AH"),
        ("a", "EY"),
        ("don't", "D", "OW", "N", "T"),
        ("ma", "m", "a3"),
    ]
    (tmp_path / "d").write_text("A AH\nB\n")
    with pytest.raises(ValueError, match="line 2: the word 'B' has no phones"):
        Lexicon.read(tmp_path / "d")
