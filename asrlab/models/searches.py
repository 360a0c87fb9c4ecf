"""A way to decode as a value, and the loop and scorers that it stands for."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from asrlab.graphs import NGram
from asrlab.models.decoders import scorer_for
from asrlab.models.graph_search import GraphSearch
from asrlab.models.lm_files import LanguageModel, load_lm
from asrlab.models.transducer_scorer import TransducerScorer
from asrlab.models.warping import AttentionSearch, TimedRescoring
from asrlab.search import ByLabel, CtcPosteriors, Hypothesis, Pruning, Rescored, StablePrefix, by_frame
from asrlab.search.ctc_prefix_score import CtcPrefixScorer
from asrlab.search.loop import Loop
from asrlab.search.scorer import Weighted
from asrlab.settings import check_fields

if TYPE_CHECKING:
    from asrlab.models.config import ModelConfig
    from asrlab.models.recogniser import Recogniser

Method = Literal[
    "greedy", "prefix", "attention", "joint", "triggered", "incremental", "rescore", "transducer", "graph"
]
MOST_WEIGHT = 1000
_TRUNCATE = 0.01  # the share of a prefix's CTC paths that a monotonic decoder does not wait for
_GRACE = 2  # frames that it may take to find an end point, once CTC is sure that a token has passed
_SETTLED = 0.95  # the share of a token's attention that marks its end point (Nguyen 2020)
_UNSETTLED = 4  # frames at the end of the audio so far, in which an end point may still move


@dataclass(frozen=True)
class Search:
    """How to decode; docs/search.md describes each method.

    Attributes:
        beam, margin, bonus: as in `Pruning`.
        ctc: CTC's weight where it is combined with a decoder, which has the rest of 1. In rescoring it
            is the first pass's, which is the transducer if there is one.
        length_penalty: as in `ByLabel`.
        look_ahead: the frames that a triggered decoder reads past a trigger, if not as in training.
            In an incremental search, those that must follow a token's end point before it is shown.
        lm: a language model, or what `load_lm` takes.
        route: how it is used: during the search, on the finished list, or as part of a static graph.
        every: an incremental search starts again after this many frames.
    """

    method: Method = "greedy"
    beam: int = 8
    margin: float = 10.0
    bonus: float = 0.0
    ctc: float = 0.5
    length_penalty: float = 0.0
    look_ahead: int | None = None
    lm: str | LanguageModel | None = None
    lm_weight: float = 0.5
    route: Literal["fusion", "rescore", "compiled"] = "fusion"
    every: int = 8

    def __post_init__(self) -> None:
        check_fields(self, may_be_zero=["look_ahead"])
        Pruning(self.beam, self.margin, self.bonus)
        if not 0 <= self.ctc <= 1 or not 0 <= self.length_penalty <= 10:
            raise ValueError(f"ctc runs from 0 to 1 and length_penalty from 0 to 10, not as in {self}")
        if isinstance(self.lm, os.PathLike):
            object.__setattr__(self, "lm", os.path.abspath(self.lm))  # noqa: PTH100, which gives no str
        if not isinstance(self.lm, str | LanguageModel | None) or not 0 <= self.lm_weight <= MOST_WEIGHT:
            raise ValueError(
                f"lm is a model, a name or a file, and its weight runs from 0 to {MOST_WEIGHT:,}"
            )
        if self.method == "greedy" and self.lm is not None:
            raise ValueError("greedy decoding cannot use a language model; use the search prefix")
        if self.route == ("rescore" if self.method == "graph" else "compiled"):
            raise ValueError(
                "the search graph takes the route fusion or compiled, and the others fusion or rescore"
            )

    def by(self, method: str) -> "Search":
        """Another method, with as many of these settings as suit it."""
        if method == "greedy":
            return replace(self.with_lm(None), method="greedy")
        if method == self.method:
            return self
        if method == "graph":  # its beam counts states, and its bonus words
            return replace(self, method="graph", beam=1000, margin=12, bonus=0, route="fusion")
        if self.method == "graph":
            return replace(self, method=method, beam=8, bonus=0, route="fusion")  # type: ignore[arg-type]
        return replace(self, method=method)  # type: ignore[arg-type]

    def with_lm(self, lm: "str | os.PathLike[str] | LanguageModel | None", **settings: Any) -> "Search":
        """With this language model, or with none. Greedy decoding becomes prefix search, to use it."""
        if lm is None:
            return self if self.lm is None else replace(self, lm=None, bonus=0)
        start = replace(self, method="prefix", beam=32) if self.method == "greedy" else self
        return replace(start, lm=lm, **settings)  # type: ignore[arg-type]

    def named(self) -> "Search":
        """With a description in place of a model in memory, so that it can be printed or stored."""
        return self if self.lm is None or isinstance(self.lm, str) else replace(self, lm=repr(self.lm))

    def with_a_beam(self) -> "Search":
        """Itself, unless it is greedy and so keeps no hypotheses: then prefix search."""
        return replace(self, method="prefix") if self.method == "greedy" else self

    @property
    def restarts(self) -> bool:
        """Whether each segment of a stream is a new sentence, with no space before it."""
        return self.method not in ("greedy", "prefix", "transducer")


def methods(config: "ModelConfig") -> list[Method]:
    """The methods that a model has the heads for. Any CTC head can also take graph, if given an n-gram."""
    both = config.ctc and config.decoder is not None
    possible = {
        "attention": config.decoder is not None,
        "joint": both,
        "triggered": both and config.decoder is not None and config.decoder.triggered,
        "incremental": both
        and config.decoder is not None
        and config.decoder.attention == "full"
        and config.decoder.kind != "parallel",
        "rescore": both,
        "transducer": config.transducer is not None,
        "graph": config.hmm is not None or (config.ctc and config.search.method == "graph"),
    }
    return [method for method in get_args(Method) if possible.get(method, config.ctc)]


def decoder_look_ahead(config: "ModelConfig", search: Search) -> int:
    """Frames that the search waits for beyond the encoder's look-ahead, where that is a fixed number."""
    if search.method == "incremental":
        return _UNSETTLED if search.look_ahead is None else search.look_ahead
    if search.method != "triggered" or config.decoder is None:
        return 0
    return config.decoder.look_ahead if search.look_ahead is None else search.look_ahead


def start_search(
    model: "Recogniser", search: Search, start: Hypothesis | None = None
) -> Loop | Rescored | GraphSearch:
    """A fresh loop, to push the encoder's frames to. One by frame may go on from the hypothesis `start`."""
    pruning, lm = Pruning(search.beam, search.margin, search.bonus), search.lm and load_lm(search.lm)
    if search.method == "graph":
        if not isinstance(lm, NGram):
            raise ValueError("the search graph takes its words from an n-gram; give it one as lm")
        return GraphSearch(model, lm, search.lm_weight, pruning, static=search.route == "compiled")
    weighted = [(search.lm_weight, lm.scorer(model.tokens))] if lm else []
    if weighted and search.route == "rescore":
        # The bonus offsets the language model, so the first pass has neither.
        first = _by_scorers(model, search, replace(pruning, bonus=0), [], start)
        return Rescored(first, weighted, bonus=search.bonus)
    return _by_scorers(model, search, pruning, weighted, start)


def _by_scorers(
    model: "Recogniser", search: Search, pruning: Pruning, lm: Weighted, start: Hypothesis | None
) -> Loop | Rescored:
    if search.method == "transducer":
        assert model.transducer is not None
        return by_frame([(1.0, TransducerScorer(model.transducer)), *lm], pruning, start)
    if search.method == "prefix":
        return by_frame([(1.0, CtcPosteriors(model.head)), *lm], pruning, start)

    assert model.decoder is not None and model.config.decoder is not None
    config, wait = model.config.decoder, decoder_look_ahead(model.config, search)
    decoder = scorer_for(model.decoder, alone=search.method == "attention" or not search.ctc)
    if search.method == "attention":
        return AttentionSearch(decoder, lm, pruning, search.length_penalty)
    if search.method == "rescore":
        first = _by_scorers(
            model, search.by("transducer" if model.transducer else "prefix"), pruning, lm, start
        )
        return (TimedRescoring if config.timing else Rescored)(first, [(1 - search.ctc, decoder)], search.ctc)
    if search.method == "triggered":
        decoder.look_ahead = wait
        return by_frame([(search.ctc, CtcPosteriors(model.head)), (1 - search.ctc, decoder), *lm], pruning)

    ctc = CtcPrefixScorer(model.head, _TRUNCATE if config.online else 0.0)
    scorers = [(1 - search.ctc, decoder), (search.ctc, ctc), *lm]
    if search.method == "incremental":
        decoder.settled = _SETTLED
        return StablePrefix(scorers, pruning, search.every, wait)
    if config.scans and search.ctc:  # or one hypothesis with no end point would hold up the beam
        decoder.deadline = lambda hypotheses: np.add(ctc.score(hypotheses).needs, _GRACE)
    return ByLabel(scorers, pruning, search.length_penalty)
