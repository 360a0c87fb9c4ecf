"""Choosing a language model's weight, and the bonus that offsets it, on development data."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import torch

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Source, Utterance, join_words, load_corpus, normalise, read_sounds
from asrlab.masks import Window
from asrlab.metrics import error_rate
from asrlab.models.long_audio import at_pauses
from asrlab.models.offline import encode_all, search_all
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import MOST_WEIGHT, Search

_MOST_UTTERANCES = 400
_MOST_SECONDS = 3600
_MOST_MOVES = 8  # at each step size


@torch.inference_mode()
def tune(
    model: Recogniser,
    corpus: "Source | Sequence[Utterance]",
    search: Search | str | None = None,
    context: Window | None = None,
) -> Search:
    """`search` with the `lm_weight` and `bonus` that make the fewest errors on a corpus's development part.

    The encoder runs once. From the values given, it moves to the best neighbour while there is a better one.
    """
    start, context = model.config.searching(search), model.config.window(context)
    if start.lm is None:
        raise ValueError("there is nothing to tune: this search has no language model")
    utterances = corpus if isinstance(corpus, list | tuple) else load_corpus(corpus).dev
    if not utterances:
        raise ValueError("tuning needs a development part; `asrlab corpus --split` makes one")
    utterances, seconds = utterances[:: math.ceil(len(utterances) / _MOST_UTTERANCES)], 0.0
    references, counts, clips = [], [], []
    for index, wave in read_sounds([one.clip for one in utterances]):
        pieces = at_pauses(model.with_tail(wave), model.encoder.stride, model.config.longest)
        references.append(normalise(utterances[index].text))
        counts.append(len(pieces))
        clips += encode_all(model, pieces, context)
        if (seconds := seconds + len(wave) / SAMPLE_RATE) > _MOST_SECONDS:
            break
    unit = start.lm_weight or 0.5  # an HMM's weight is twenty times CTC's, and its bonus with it

    def at(up: int, along: int) -> Search:
        weight = min(unit * 2 ** (up / 4), MOST_WEIGHT)
        return replace(start, lm_weight=round(weight, 3), bonus=round(start.bonus + along * unit / 4, 3))

    @cache
    def errors(place: tuple[int, int]) -> tuple[int, int]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no path survives")  # a bad setting shows in its errors
            found = search_all(model, clips, at(*place), 1)
        texts = (model.tokens.decode(best.tokens) for best, *_ in found)
        heard = [join_words(islice(texts, count)) for count in counts]
        return error_rate(references, heard).errors, error_rate(references, heard, unit="char").errors

    best = (0, 0)
    for size in (2, 1):
        for _ in range(_MOST_MOVES):
            # A heavier model drops more words unless the bonus rises too, hence the diagonal.
            moves = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)]
            before, best = best, min(((best[0] + size * a, best[1] + size * b) for a, b in moves), key=errors)
            if best == before:
                break
    return at(*best)
