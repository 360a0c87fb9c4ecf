"""Which triphone states share their Gaussians: a decision tree for each state of each phone (Young 1994)."""

import heapq
from collections.abc import Iterable
from itertools import count

import numpy as np

from asrlab.search.hypothesis import Array

POSITIONS = 3  # states in a phone
MOST_PHONES = 120  # the table and C grow with its cube
SILENCE = 1  # the phone, which takes no context
_LEAST_FRAMES = 100  # in a leaf


def untied(phones: int) -> Array:
    """Monophones: the table [P + 1, P + 1, P + 1, 3] in which neighbours make no difference."""
    own = np.arange(-POSITIONS, POSITIONS * phones, dtype=np.int32).clip(min=0).reshape(1, -1, 1, POSITIONS)
    return np.tile(own, (phones + 1, 1, phones + 1, 1))


def gather_contexts(utterances: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Each (left, phone, right, position) among the frames' [T, 4], with the sum of its frames' moments."""
    sums: dict[tuple[int, ...], Array] = {}
    for contexts, values in utterances:
        starts = np.flatnonzero(np.diff(contexts, axis=0, prepend=-1).any(1))
        for context, run in zip(
            contexts[starts].tolist(), np.add.reduceat(values, starts, dtype=float), strict=True
        ):
            sums[tuple(context)] = sums.get(tuple(context), 0) + run
    return np.array(list(sums)), np.array(list(sums.values()))


def log_likelihood(sums: Array, floor: Array) -> Array:
    """Of frames with the summed moments [..., 1 + 2D] under their own Gaussian, less a constant."""
    means, squares = np.split(sums[..., 1:] / sums[..., :1].clip(min=1e-10), 2, -1)
    return -sums[..., 0] / 2 * np.log(np.maximum(squares - means**2, floor)).sum(-1)


def questions(phones: int, contexts: Array, sums: Array) -> Array:
    """[Q, P + 1]: sets of phones to ask about. They are found by clustering, so any alphabet will do."""
    from scipy.cluster.hierarchy import linkage  # slow to import

    pooled = np.zeros((phones + 1, sums.shape[1]))
    np.add.at(pooled, contexts[:, 1], sums)
    pooled[0] = pooled[SILENCE]  # the edge of an utterance is like silence
    means = np.split(pooled[:, 1:] / pooled[:, :1].clip(min=1), 2, 1)[0]
    sets = list(np.eye(phones + 1, dtype=bool))
    for one, other, *_ in linkage(means, "ward"):
        sets.append(sets[int(one)] | sets[int(other)])
    return np.array(sets[:-1])


def tie_states(phones: int, contexts: Array, sums: Array, states: int, floor: Array) -> Array:
    """A table like `untied`'s, with up to `states` states. Triphones that were never seen reach a leaf too.

    Of all leaves and questions, each step takes the split that raises the likelihood most.
    """
    tying, asked = untied(phones), questions(phones, contexts, sums)
    heap: list[tuple[float, int, int, int, Array]] = []

    def consider(state: int, rows: Array) -> None:
        answers = np.concatenate([asked[:, contexts[rows, 0]], asked[:, contexts[rows, 2]]])
        yes, whole = answers @ sums[rows], sums[rows].sum(0)
        gains = log_likelihood(yes, floor) + log_likelihood(whole - yes, floor) - log_likelihood(whole, floor)
        gains[np.minimum(yes[:, 0], whole[0] - yes[:, 0]) < _LEAST_FRAMES] = 0
        if gains.max() > 0:
            heapq.heappush(heap, (-gains.max(), state, *divmod(int(gains.argmax()), len(asked)), rows))

    roots = tying[tuple(contexts.T)]
    for state in np.unique(roots[contexts[:, 1] != SILENCE]).tolist():
        consider(state, np.flatnonzero(roots == state))
    for new in count(POSITIONS * phones):
        if new >= states or not heap:
            break
        _, state, on_right, question, rows = heapq.heappop(heap)
        _, phone, _, position = contexts[rows[0]]
        leaves = tying[:, phone, :, position]
        leaves[(leaves == state) & (asked[question] if on_right else asked[question, :, None])] = new
        moved = leaves[contexts[rows, 0], contexts[rows, 2]] == new
        consider(state, rows[~moved])
        consider(new, rows[moved])
    return tying
