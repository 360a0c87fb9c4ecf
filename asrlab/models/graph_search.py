"""A recogniser's frames through token passing: HCLG for an HMM, and TLG for a CTC head."""

import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from asrlab.corpora import Characters, Subwords, join_words
from asrlab.graphs import (
    CtcUnits,
    Lexicon,
    Network,
    NGram,
    NoPathError,
    Path,
    TokenPassing,
    build_network,
)
from asrlab.models.hmm_head import HmmHead
from asrlab.search import Hypothesis, Pruning, collapse
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_LISTED = 16  # the most hypotheses that are read from a lattice
_TOO_SHORT = 10  # frames; that nothing fits so few is no news


class GraphSearch:
    """Like a `Loop`, it takes a batch's frames in pieces and returns each utterance's hypotheses."""

    wanted: int | None = None
    goes_on = False

    def __init__(self, model: "Recogniser", lm: NGram, weight: float, pruning: Pruning, static: bool) -> None:
        self.model, self.weight, self.pruning = model, weight, pruning
        self.network, self.lexicon = network_for(model.hmm or model.tokens, lm, static, model.tokens)
        self.decoders: dict[int, TokenPassing] = {}

    @torch.no_grad()
    def push(self, frames: Frames) -> list[list[Hypothesis]]:
        lists = []
        for row, (values, length) in enumerate(zip(frames.values, frames.lengths.tolist(), strict=True)):
            lattice = None if self.wanted == 1 else self.pruning.margin / 2
            decoder = self.decoders.pop(row, None) or TokenPassing(
                self.network, self.pruning, self.weight, lattice
            )
            decoder.push(frame_scores(self.model, values[: max(0, length - decoder.frames)]))
            lists.append([self._hypothesis(path, row) for path in self._paths(decoder, frames.last)])
            if not frames.last:
                self.decoders[row] = decoder
        return lists

    def _paths(self, decoder: TokenPassing, last: bool) -> list[Path]:
        try:
            best = decoder.best(last)
        except NoPathError as error:  # one bad stretch must not cost a whole recording its transcript
            if decoder.frames >= _TOO_SHORT:
                warnings.warn(f"{error}. The best unfinished path is given instead", stacklevel=2)
            return [decoder.best(finished=False)]
        others = (
            decoder.lattice().n_best(min(self.wanted or _LISTED, _LISTED))
            if last and self.wanted != 1
            else []
        )
        return [best, *(path for path in others if path.words != best.words)]

    def _hypothesis(self, path: Path, row: int) -> Hypothesis:
        if self.model.hmm is None:
            tokens = list(collapse(path.columns.tolist()))
            found = Hypothesis(tuple(one.label for one in tokens), tuple(one.start for one in tokens))
            known = found.frames
        else:
            words = [self.network.vocabulary[word] for word in path.words]
            found = lettered(self.model, words, self.model.hmm.word_frames(path.columns, words, self.lexicon))
            known = tuple(stop - 1 for stop in found.stops)
        return found._replace(
            score=-path.cost,
            scores={"acoustic": -path.acoustic, "graph": -path.graph},
            available=tuple(path.settled[list(known)].tolist()),
            row=row,
        )


def frame_scores(model: "Recogniser", frames: Tensor) -> np.ndarray:
    """[T, V]: what a graph's arcs read."""
    scores = model.ctc(frames).log_softmax(-1) if model.hmm is None else model.hmm(frames)
    return scores.double().numpy(force=True)


@lru_cache(4)
def network_for(
    head: HmmHead | Characters | Subwords, lm: NGram, static: bool, tokens: Characters | Subwords
) -> tuple[Network, Lexicon]:
    """Compiling takes a while, so the last few are kept."""
    alphabet = set(tokens.symbols)
    words = dict.fromkeys(word for word in lm.spelled if alphabet.issuperset(word))
    lexicon = head.lexicon(words) if isinstance(head, HmmHead) else Lexicon.for_ctc(tokens, words)
    try:
        lexicon.require(lm.spelled)
    except ValueError as error:
        if not lexicon.words:
            raise
        warnings.warn(f"{error}. Words without a pronunciation are left out of the graph", stacklevel=2)
    units = head.units if isinstance(head, HmmHead) else CtcUnits(len(tokens.symbols))
    return build_network(units, lexicon, lm, static, only=lexicon.words), lexicon


def lettered(model: "Recogniser", words: Sequence[str], spans: Iterable[range]) -> Hypothesis:
    """An HMM knows when words are said, not letters, so every letter gets its word's frames."""
    letters = []
    for before, word, span in zip(["", *words], words, spans, strict=False):
        spelled = join_words([before, word])[len(before) :] if before else word
        letters += [(token, int(span.start), int(span.stop)) for token in model.tokens.encode(spelled)]
    tokens, frames, stops = zip(*letters, strict=True) if letters else ((), (), ())
    return Hypothesis(tokens, frames, stops=stops)
