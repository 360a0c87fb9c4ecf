"""Operations on graphs. kaldifst, which wraps OpenFst, does the work."""

from dataclasses import replace
from io import StringIO
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from asrlab.extras import import_extra
from asrlab.graphs.graph import Graph

_DELTA = 1e-5  # costs this close count as equal
_CONVERTED: "WeakKeyDictionary[Graph, Any]" = WeakKeyDictionary()


def compose(*graphs: Graph) -> Graph:
    """Each one's outputs are the next one's inputs, and the costs add up."""
    *rest, fst = map(to_fst, graphs)
    for left in reversed(rest):
        fst = _kaldifst().compose(_sorted(left, "olabel"), _sorted(fst, "ilabel"))
    return from_fst(fst)


def determinise(graph: Graph) -> Graph:
    """The same paths with no ε inputs, and at most one arc for each input out of a state.

    Each input sequence must have one output, which is what disambiguation symbols are for.
    """
    return from_fst(_determinised(graph))


def minimise(graph: Graph) -> Graph:
    """Merge the states whose futures are the same. No cost moves."""
    fst = to_fst(graph).copy()
    _kaldifst().minimize_encoded(fst, _DELTA)
    return from_fst(fst)


def optimise(graph: Graph) -> Graph:
    """`determinise`, then `minimise`."""
    fst = _determinised(graph)
    _kaldifst().minimize_encoded(fst, _DELTA)
    return from_fst(fst)


def without_epsilons(graph: Graph) -> Graph:
    """The inputs alone, with every arc taking a frame, as `forward_backward` needs."""
    fst = to_fst(replace(graph, outputs=0 * graph.outputs))
    _kaldifst().rmepsilon(fst)
    return from_fst(fst)


def shortest_path(graph: Graph) -> tuple[float, list[int]]:
    """Its cost and outputs; infinite and empty if there is no path."""
    path, state, outputs = from_fst(_kaldifst().shortest_path(to_fst(graph))), 0, []
    while path.firsts[state] < path.firsts[state + 1]:
        outputs.append(int(path.outputs[path.firsts[state]]))
        state = path.targets[path.firsts[state]]
    return float(path.costs.sum() + path.finals[state]), [label for label in outputs if label]


def to_fst(graph: Graph) -> Any:
    """A `kaldifst.StdVectorFst`. It is shared, so copy it before changing it."""
    if graph not in _CONVERTED:
        ends = [f"{state} {cost:.8g}" for state, cost in enumerate(graph.finals.tolist()) if cost < np.inf]
        # The first line names the start.
        lines = ["0 Infinity", *("%d %d %d %d %.8g" % arc for arc in graph.arcs), *ends]  # noqa: UP031
        _CONVERTED[graph] = _kaldifst().compile("\n".join(lines), keep_state_numbering=True)
    return _CONVERTED[graph]


def from_fst(fst: Any) -> Graph:
    import pandas as pd

    if fst.start < 0:
        return Graph.of([], {})
    text = fst.to_str(show_weight_one=True, fst_field_separator=" ")
    rows = pd.read_csv(StringIO(text), sep=" ", names=range(5), dtype=float).to_numpy()
    arcs, ends = rows[~np.isnan(rows[:, 4])].T, rows[np.isnan(rows[:, 4])]
    number, finals = np.arange(fst.num_states), np.full(fst.num_states, np.inf)
    number[[0, fst.start]] = fst.start, 0
    finals[number[ends[:, 0].astype(int)]] = ends[:, 1]
    graph = Graph(number[arcs[0].astype(int)], number[arcs[1].astype(int)], arcs[2], arcs[3], arcs[4], finals)
    _CONVERTED[graph] = fst
    return graph


def _determinised(graph: Graph) -> Any:
    fst, most = _sorted(to_fst(graph).copy(), "ilabel"), 100_000 + 20 * len(graph.costs)
    try:
        _kaldifst().determinize_star(fst, _DELTA, most, use_log=True)
    except RuntimeError:
        raise ValueError(
            "this graph cannot be determinised: one input sequence has two outputs, or two costs that "
            "drift apart. Homophones need disambiguation symbols"
        ) from None
    return fst


def _sorted(fst: Any, side: str) -> Any:
    if not getattr(fst, f"is_{side}_sorted"):
        _kaldifst().arcsort(fst, side)
    return fst


def _kaldifst() -> Any:
    return import_extra("kaldifst", "building a graph")
