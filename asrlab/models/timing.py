"""How late a model writes its words. A model that cannot see ahead learns to wait until it is sure."""

import statistics
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from asrlab.corpora import Utterance, split_words, timed_words
from asrlab.masks import Context, Window
from asrlab.metrics import BoundaryErrors, boundary_errors
from asrlab.models.config import ModelConfig
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search, decoder_look_ahead


def _lags(model: Recogniser, utterances: Iterable[Utterance]) -> Iterator[float]:
    """For each word with known times, the seconds by which the model's alignment puts its middle later."""
    told = cache(model.for_language)
    for utterance in utterances:
        if utterance.words and [word.text for word in utterance.words] == split_words(utterance.text):
            try:
                timed = told(utterance.language).align(utterance.load(), utterance.text).words
            except ValueError:  # more letters than frames, which training has already reported
                continue
            for ours, true in zip(timed, utterance.words, strict=True):
                yield (ours.start + ours.end - true.start - true.end) / 2


def measure_lag(model: Recogniser, utterances: Iterable[Utterance]) -> float:
    """The `lag` that centres its word times on the first 500 known ones; without any, the old one."""
    return round(model.config.lag + statistics.median(list(islice(_lags(model, utterances), 500)) or [0]), 2)


def score_boundaries(
    model: Recogniser, utterances: Iterable[Utterance], context: Window | None = None, tolerance: int = 0
) -> BoundaryErrors:
    """A scout's own boundaries against the frames where words end, in the utterances that have times."""
    window, true, found = model.encoder.blocks.contexts(model.config.window(context))[0], [], []
    for utterance in utterances:
        if words := timed_words(utterance):
            chances = model.boundaries(utterance.load(), window).logits.sigmoid()
            true.append([int((1000 * word.end - 5) // model.encoder.frame_ms) for word in words])
            found.append((chances >= (window.scout or 0)).nonzero()[:, 0].tolist())
    if not true:
        raise ValueError("none of these utterances has word times; `asrlab.presets.force_aligned` adds them")
    return boundary_errors(true, found, tolerance)


def triggered_delay_ms(
    config: ModelConfig, context: Window | None = None, search: Search | None = None
) -> float | None:
    """The delay as Moritz 2020 counts it, for a triggered search under sliding windows; otherwise None.

    That is 30 ms for the front end, and 40 ms for each frame that a layer or the decoder looks ahead.
    """
    search, window = config.searching(search), config.window(context)
    layers = [window] * config.encoder.layers if isinstance(window, Context) else window
    if search.method != "triggered" or any(layer.chunk != 1 or layer.peek for layer in layers):
        return None
    return 30 + 40 * (sum(layer.right for layer in layers) + decoder_look_ahead(config, search))
