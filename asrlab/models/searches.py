"""A way to decode as a value, and the loop and scorers that it stands for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.models.transducer_scorer import TransducerScorer
from asrlab.models.warping import AttentionSearch
from asrlab.search import ByLabel, CtcPosteriors, Hypothesis, Pruning, Rescored, by_frame
from asrlab.search.loop import Loop
from asrlab.settings import check_fields

if TYPE_CHECKING:
    from asrlab.models.config import ModelConfig
    from asrlab.models.recogniser import Recogniser

Method = Literal["greedy", "prefix", "attention", "joint", "triggered", "rescore", "transducer"]
_TRUNCATE = 0.01  # the share of a prefix's CTC paths that a monotonic decoder does not wait for
_GRACE = 2  # frames that it may take to find an end point, once CTC is sure that a token has passed


@dataclass(frozen=True)
class Search:
    """How to decode; docs/search.md describes each method.

    Attributes:
        beam, margin, bonus: as in `Pruning`.
        ctc: CTC's weight where it is combined with a decoder, which has the rest of 1.
        length_penalty: as in `ByLabel`.
        look_ahead: the frames that a triggered decoder reads past a trigger, if not as in training.
    """

    method: Method = "greedy"
    beam: int = 8
    margin: float = 10.0
    bonus: float = 0.0
    ctc: float = 0.5
    length_penalty: float = 0.0
    look_ahead: int | None = None

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["look_ahead"])
        Pruning(self.beam, self.margin, self.bonus)
        if not 0 <= self.ctc <= 1 or not 0 <= self.length_penalty <= 10:
            raise ValueError(f"ctc runs from 0 to 1 and length_penalty from 0 to 10, not as in {self}")

    def with_a_beam(self) -> "Search":
        """Itself, unless it is greedy and so keeps no hypotheses: then prefix search."""
        return replace(self, method="prefix") if self.method == "greedy" else self

    @property
    def restarts(self) -> bool:
        """Whether each segment of a stream is a new sentence, with no space before it."""
        return self.method not in ("greedy", "prefix", "transducer")


def methods(config: "ModelConfig") -> list[Method]:
    """The methods that a model has the heads for."""
    both = config.ctc and config.decoder is not None
    possible = {
        "attention": config.decoder is not None,
        "joint": both,
        "triggered": both and config.decoder is not None and config.decoder.attention == "triggered",
        "rescore": both,
        "transducer": config.transducer is not None,
    }
    return [method for method in get_args(Method) if possible.get(method, config.ctc)]


def decoder_look_ahead(config: "ModelConfig", search: Search) -> int:
    """Frames that the search waits for beyond the encoder's look-ahead, where that is a fixed number."""
    if search.method != "triggered" or config.decoder is None:
        return 0
    return config.decoder.look_ahead if search.look_ahead is None else search.look_ahead


def start_search(model: "Recogniser", search: Search, start: Hypothesis | None = None) -> Loop | Rescored:
    """A fresh loop, to push the encoder's frames to. One by frame may go on from the hypothesis `start`."""
    pruning = Pruning(search.beam, search.margin, search.bonus)
    if search.method == "transducer":
        assert model.transducer is not None
        return by_frame([(1.0, TransducerScorer(model.transducer))], pruning, start)
    if search.method == "prefix":
        return by_frame([(1.0, CtcPosteriors(model.head))], pruning, start)

    assert model.decoder is not None
    decoder = DecoderScorer(model.decoder, decoder_look_ahead(model.config, search))
    if search.method == "attention":
        return AttentionSearch(decoder, pruning, search.length_penalty)
    if search.method == "rescore":
        first = by_frame([(1.0, CtcPosteriors(model.head))], pruning, start)
        return Rescored(first, [(1 - search.ctc, decoder)], keep=search.ctc)
    if search.method == "triggered":
        return by_frame([(search.ctc, CtcPosteriors(model.head)), (1 - search.ctc, decoder)], pruning)

    from asrlab.search.ctc_prefix_score import CtcPrefixScorer  # Numba takes a while to import

    ctc = CtcPrefixScorer(model.head, _TRUNCATE if model.decoder.monotonic else 0.0)
    if model.decoder.monotonic and search.ctc:  # or one hypothesis with no end point would hold up the beam
        decoder.deadline = lambda hypotheses: np.add(ctc.score(hypotheses).needs, _GRACE)
    return ByLabel([(1 - search.ctc, decoder), (search.ctc, ctc)], pruning, search.length_penalty)
