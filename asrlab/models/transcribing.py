"""From whole recordings to their ranked transcripts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.masks import Window
from asrlab.models.offline import best_combinations, encode_all, segments_of
from asrlab.models.searches import Search
from asrlab.models.segments import Segment
from asrlab.models.transcript import Speller, Transcript

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser


@torch.inference_mode()
def transcripts(
    model: "Recogniser",
    audios: Sequence[Audio],
    context: Window | None,
    search: Search | str | None,
    count: int | None,
) -> list[list[Transcript]]:
    """Up to `count` for each recording, best first. None is a beam's worth."""
    context, search = model.config.window(context), model.config.searching(search)
    waves, encoder = [as_wave(audio) for audio in audios], model.encoder
    if encoder.config.per_speaker and encoder.one_speaker.chosen is None:
        outputs = map(model.for_speaker, range(encoder.config.branches))
        heard = [output.transcribe_all(waves, context, search) for output in outputs]
        return [[Transcript.of_speakers(each)] for each in zip(*heard, strict=True)]

    seconds, waves = [len(wave) / SAMPLE_RATE for wave in waves], [model.with_tail(wave) for wave in waves]
    spellers = _spellers(model, waves, context)
    if search.method == "greedy":
        paths = zip(spellers, _greedy_paths(model, waves, context), seconds, strict=True)
        return [[speller.fork().extend(path, end)] for speller, path, end in paths]

    whole_words = search.restarts or not model.streams(context)  # pieces encoded apart have no space between
    found = zip(spellers, segments_of(model, waves, context, search, count), seconds, strict=True)
    return [_spelled(*each, count or search.beam, whole_words) for each in found]


def _spellers(model: "Recogniser", waves: Sequence[Tensor], context: Window) -> list[Speller]:
    if not model.encoder.scouts(context):
        return [model.speller(context)] * len(waves)
    ends = (model.encoder.scouted(model.place(wave), context).ends.nonzero()[:, 0] for wave in waves)
    return [model.speller(context, each.tolist()) for each in ends]


def _greedy_paths(model: "Recogniser", waves: Sequence[Tensor], context: Window) -> list[list[int]]:
    most = model.config.longest * model.encoder.stride
    short = iter(encode_all(model, [wave for wave in waves if len(wave) <= most], context))
    logits = (model.ctc(next(short)) if len(wave) <= most else model.logits(wave, context) for wave in waves)
    return [each.argmax(-1).tolist() for each in logits]


def _spelled(
    empty: Speller, segments: Sequence[Segment], seconds: float, count: int, whole_words: bool
) -> list[Transcript]:
    by_text: dict[str, Transcript] = {}  # stray spaces, or other subwords, can spell a text again
    for chosen in best_combinations(segments, count):
        speller = empty.fork()
        for segment, one in zip(segments, chosen, strict=True):
            speller.add(one, segment.start, seconds, whole_words)
        by_text.setdefault(speller.text, speller.transcript())
    return list(by_text.values())
