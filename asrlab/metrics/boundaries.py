"""How well word boundaries were found: the edit distance between lists of frames (Wang 2020)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class BoundaryErrors(NamedTuple):
    """Each as a share of the true boundaries. A substituted one was put on another frame."""

    substituted: float
    deleted: float
    inserted: float


def boundary_errors(
    references: Iterable[Sequence[int]], hypotheses: Iterable[Sequence[int]], tolerance: int = 0
) -> BoundaryErrors:
    """Pooled over utterances. A boundary within `tolerance` frames of a true one counts as on it."""
    edits, total = Counter[str](), 0
    for true, found in zip(references, hypotheses, strict=True):
        # The nearest comes last, and so wins.
        homes = {
            frame + side * away: frame
            for away in range(tolerance, -1, -1)
            for side in (-1, 1)
            for frame in true
        }
        edits.update(
            edit.tag for edit in Levenshtein.editops(list(true), [homes.get(frame, frame) for frame in found])
        )
        total += len(true)
    return BoundaryErrors(*(edits[kind] / max(total, 1) for kind in ("replace", "delete", "insert")))
