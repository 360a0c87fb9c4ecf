"""Decoding recordings that are already whole: cut, sorted by length, and searched in batches."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrlab.audio import SAMPLE_RATE
from asrlab.masks import Window
from asrlab.models.long_audio import at_pauses, in_pieces
from asrlab.models.searches import Search, start_search
from asrlab.models.segments import Cutter, Segment, SegmentedSearch
from asrlab.search import Hypothesis
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

_BATCH_SECONDS = 60


def encode_all(model: "Recogniser", waves: Sequence[Tensor], context: Window) -> list[Tensor]:
    """Each clip's frames [T, width]."""
    encoded = [torch.zeros(0)] * len(waves)
    for rows, batch in _batches(waves, per_second=SAMPLE_RATE):
        frames = model.encoder.encode(model.place(batch.values), batch.lengths, context)
        for row, values, length in zip(rows, frames.values, frames.lengths.tolist(), strict=True):
            encoded[row] = values[:length]
    return encoded


def search_all(
    model: "Recogniser", clips: Sequence[Tensor], search: Search, wanted: int | None = None
) -> list[list[Hypothesis]]:
    """The hypotheses for each clip's frames [T, width], or as many as are `wanted`."""
    found = [[Hypothesis()] for _ in clips]
    # A wide beam fills a batch sooner.
    for rows, batch in _batches(clips, per_second=1000 / model.encoder.frame_ms / max(1, search.beam / 16)):
        if batch.values.shape[1]:
            loop = start_search(model, search)
            loop.wanted = wanted
            for row, hypotheses in zip(rows, loop.push(batch), strict=True):
                if len(clips[row]):  # the states are dropped, or every batch's caches would be kept
                    found[row] = [one._replace(states={}) for one in hypotheses]
    return found


def segments_of(
    model: "Recogniser", waves: Sequence[Tensor], context: Window, search: Search, wanted: int | None = None
) -> list[list[Segment]]:
    """Each recording's segments. Under a window that streams, they are the ones a stream would find."""
    found: list[list[Segment]] = [[] for _ in waves]
    stride, longest = model.encoder.stride, model.config.longest
    if model.streams(context):
        short = {row: wave for row, wave in enumerate(waves) if len(wave) <= longest * stride}
        encoded, pieces = dict(zip(short, encode_all(model, list(short.values()), context), strict=True)), []
        for row, wave in enumerate(waves):
            frames = encoded[row] if row in short else torch.cat(list(in_pieces(model, wave, context)))
            if search.method == "transducer" and row not in short:  # each segment needs the one before
                found[row] = SegmentedSearch(model, search, wanted).push(frames, last=True)
            pieces.append(() if found[row] else frames.tensor_split(Cutter(model, search)(frames)))
        clips, per_frame = [piece for each in pieces for piece in each], 1
    else:
        pieces, per_frame = [at_pauses(wave, stride, longest) for wave in waves], stride
        clips = encode_all(model, [piece for each in pieces for piece in each], context)

    lists = iter(search_all(model, clips, search, wanted))
    for segments, each in zip(found, pieces, strict=True):
        starts = accumulate((len(piece) // per_frame for piece in each), initial=0)
        segments += [Segment(start, next(lists)) for start, _ in zip(starts, each, strict=False)]
    return found


def best_combinations(segments: Sequence[Segment], count: int) -> Iterator[list[Hypothesis]]:
    """The `count` best ways to take one hypothesis from each segment."""
    ways: list[tuple[float, tuple]] = [(0.0, ())]  # each a linked list, so that none is ever copied
    for segment in segments:
        longer = (
            (score + one.score, (way, one)) for score, way in ways for one in segment.hypotheses[:count]
        )
        ways = heapq.nlargest(count, longer, key=lambda pair: pair[0])
    for _, way in ways:
        chosen = []
        while way:
            way, one = way
            chosen.append(one)
        yield chosen[::-1]


def _batches(items: Sequence[Tensor], per_second: float) -> Iterator[tuple[list[int], Frames]]:
    order, first = sorted(range(len(items)), key=lambda row: -len(items[row])), 0
    while first < len(order):
        size = max(1, int(_BATCH_SECONDS * per_second / max(len(items[order[first]]), per_second, 1)))
        rows, first = order[first : first + size], first + size
        values = pad_sequence([items[row] for row in rows], batch_first=True)
        yield rows, Frames(values, torch.tensor([len(items[row]) for row in rows], device=values.device))
