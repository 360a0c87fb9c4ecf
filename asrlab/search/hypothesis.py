"""What every search keeps, and how many of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from asrlab.settings import check_fields

Array = NDArray[Any]
MAX_BEAM = 10_000


class Hypothesis(NamedTuple):
    """A sentence, or the start of one. A frame number equal to the audio's length stands for its end."""

    tokens: tuple[int, ...] = ()
    frames: tuple[int, ...] = ()  # where each token lies in the audio
    score: float = 0.0  # the weighted sum that ranks it
    scores: Mapping[str, float] = {}  # each scorer's log-probability, unweighted
    available: tuple[
        int, ...
    ] = ()  # the frame since whose arrival each token has stood in the best hypothesis
    row: int = 0  # its utterance in the batch
    states: Mapping[str, Any] = {}  # what each scorer returned for it without its last token
    stops: tuple[int, ...] = ()  # the frame after each token, if it is not just the next

    @property
    def last(self) -> int:
        """Its last token; 0 at the start."""
        return self.tokens[-1] if self.tokens else 0

    def __repr__(self) -> str:
        return f"Hypothesis({self.tokens}, score={self.score:.3f})"


@dataclass(frozen=True)
class Pruning:
    """`Pruning(None, math.inf)` keeps everything, which is exact and takes exponential time.

    Attributes:
        beam: the most hypotheses kept for each utterance.
        margin: those more than this many nats behind the best are dropped.
        bonus: nats added for each token, to offset a scorer's taste for short sentences.
    """

    beam: int | None = 8
    margin: float = 10.0
    bonus: float = 0.0

    def __post_init__(self) -> None:
        check_fields(self)
        if (self.beam or 0) > MAX_BEAM:
            raise ValueError(f"the beam is limited to {MAX_BEAM:,}, not {self.beam:,}")
        if not self.margin >= 0 or not math.isfinite(self.bonus):
            raise ValueError(f"margin must be 0 or more and bonus finite, not {self.margin} and {self.bonus}")

    def best(self, totals: Array, floor: float = -math.inf) -> list[tuple[int, int]]:
        """The (hypothesis, token) pairs to keep of totals [N, V], best first and all above `floor`."""
        flat = totals.ravel()
        if not (top := flat.item(flat.argmax())) > floor:
            return []
        least = top - self.margin
        (kept,) = (flat >= least if least > floor else flat > floor).nonzero()
        ranked = kept[(-flat[kept]).argsort(kind="stable")[: self.beam]]
        return [divmod(index, totals.shape[1]) for index in ranked.tolist()]


def ranked(hypotheses: Any) -> list[Hypothesis]:
    """Best first."""
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
