"""How many live streams this machine can serve."""

import gc
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import load_corpus
from asrlab.masks import Window
from asrlab.models.live_batch import LiveBatch
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search, decoder_look_ahead

MOST_STREAMS = 4096
_WARM_UP = 3  # rounds


@dataclass(frozen=True, repr=False)
class Capacity:
    """In a round, every stream delivers a tick of audio at once: the worst case.

    Attributes:
        allowed_ms: what a round may take, at the 99th percentile. It is the budget less the worst
            look-ahead, and at most a tick, or the work would pile up.
        rounds: each round's time in ms, for each number of streams that was tried.
    """

    tick_ms: float
    allowed_ms: float
    rounds: dict[int, np.ndarray]

    @property
    def streams(self) -> int:
        """The most that were tried and kept within the budget."""
        return max((n for n in self.rounds if self.percentile(n, 99) <= self.allowed_ms), default=0)

    @property
    def real_time_factor(self) -> float:
        """Of a single stream."""
        return float(self.rounds[1].mean() / self.tick_ms)

    def percentile(self, streams: int, percent: float) -> float:
        return float(np.percentile(self.rounds[streams], percent))

    def __repr__(self) -> str:
        lines = [
            f"{self.streams:,} streams, with {self.allowed_ms:.0f} ms to hear each {self.tick_ms:.0f} ms",
            f"real-time factor of one stream: {self.real_time_factor:.2g}",
            "streams   ms a round: median    90%    99%",
        ]
        rows = ((n, *(self.percentile(n, percent) for percent in (50, 90, 99))) for n in sorted(self.rounds))
        return "\n".join(lines + ["{:7,} {:20.1f} {:6.1f} {:6.1f}".format(*row) for row in rows])


def capacity(
    model: Recogniser,
    context: Window | None = None,
    search: Search | str | None = None,
    budget_ms: float | None = None,
    batched: bool = True,
    rounds: int = 30,
) -> Capacity:
    """Try more and more streams of the `demos` sentences, each replaced by a new one when it ends.

    `budget_ms` is the most that a frame may wait, for future audio and for compute together. By default
    the machine need only keep up. Without `batched`, the streams take turns as `model.stream` objects.
    """
    batch = model.stream_batch(context, search)
    tick_ms, later = 1000 * batch.tick / SAMPLE_RATE, decoder_look_ahead(model.config, batch.search)
    wait = model.encoder.look_ahead(batch.context, later, batch.tick // model.encoder.stride).worst_ms
    if budget_ms is not None and not budget_ms > wait:
        raise ValueError(f"the look-ahead alone is {wait:g} ms, so the budget must be more than that")
    if rounds < 1:
        raise ValueError(f"it takes a round or more, not {rounds}")
    found = Capacity(tick_ms, min(tick_ms, math.inf if budget_ms is None else budget_ms - wait), {})
    waves, streams = [one.load() for one in load_corpus("demos").utterances], 1
    while streams not in found.rounds and len(found.rounds) < 8:
        serve = _serve(model.stream_batch(context, search), batched, waves, streams)
        gc.freeze()  # as a server should: a collection that visits all of torch's objects takes 130 ms
        try:
            found.rounds[streams] = np.array(list(islice(serve, _WARM_UP, _WARM_UP + rounds)))
        finally:
            gc.unfreeze()
        # Aim just under the limit, since time grows no faster than the streams do.
        room = 0.97 * found.allowed_ms / found.percentile(streams, 99)
        if found.streams and 0.97 <= room <= 1.05:
            break
        streams = int(np.clip(streams * room, max(1, found.streams), MOST_STREAMS))
    return found


def _serve(batch: LiveBatch, batched: bool, waves: Sequence[Tensor], streams: int) -> Iterator[float]:
    """Each round's time in ms."""
    start: Callable = batch.open if batched else lambda: batch.model.stream(batch.context, batch.search)
    sentences = (list(waves[n % len(waves)].split(batch.tick)) for n in count())
    # The first sentences are joined part of the way through, so that they do not end together.
    calls = [
        (start(), pieces[n % len(pieces) :]) for n, pieces in zip(range(streams), sentences, strict=False)
    ]
    while True:
        began = time.perf_counter()
        for index, (caller, pieces) in enumerate(calls):
            caller.push(pieces.pop(0))
            if not pieces:
                caller.finish()
                calls[index] = start(), next(sentences)
        batch.step()
        yield 1000 * (time.perf_counter() - began)
