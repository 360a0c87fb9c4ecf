"""Word times for a known text, from whichever head a model has."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import join_words, split_words
from asrlab.corpora.tokens import frames_needed
from asrlab.graphs import forward_backward
from asrlab.losses import transducer_align
from asrlab.masks import Window
from asrlab.metrics import mark_errors
from asrlab.models.decoder import after_start
from asrlab.models.decoders import scorer_for
from asrlab.models.graph_search import frame_scores, lettered
from asrlab.models.long_alignment import best_path
from asrlab.models.long_audio import at_pauses
from asrlab.models.offline import encode_all, search_all
from asrlab.models.transcript import Transcript
from asrlab.models.warping import timed_by_attention
from asrlab.search import Hypothesis
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser


def align(model: "Recogniser", wave: Tensor, text: str, context: Window) -> Transcript:
    labels, speller, seconds = model.tokens.encode(text), model.speller(None), len(wave) / SAMPLE_RATE
    wave = model.with_tail(wave)
    if not labels:
        return speller.transcript()
    if model.head is not None and not _has_timing(model):
        logits = model.logits(wave, context)
        check_fit(model, labels, len(logits))
        return speller.extend(best_path(logits, labels), seconds)

    pieces = at_pauses(wave, model.encoder.stride, model.config.longest)
    clips = encode_all(model, pieces, context)
    starts = accumulate((len(piece) // model.encoder.stride for piece in pieces), initial=0)
    for start, frames, part in zip(starts, clips, _share_out(model, clips, text), strict=False):
        if part and model.hmm is not None:
            speller.add(_forced_words(model, frames, split_words(part)), start, seconds, whole_words=True)
        elif labels := model.tokens.encode(part):
            timed = _timed(model, frames, labels)
            speller.add(timed._replace(available=timed.frames), start, seconds, whole_words=True)
    return speller.transcript()


def _share_out(model: "Recogniser", clips: list[Tensor], text: str) -> list[str]:
    """The part of `text` in each clip: a word goes where the word that it lines up with was heard."""
    if len(clips) == 1:
        return [text]
    search = model.config.search
    found = search_all(model, clips, search if search.method == "graph" else replace(search, beam=2), 1)
    heard = [
        (n, word) for n, each in enumerate(found) for word in split_words(model.tokens.decode(each[0].tokens))
    ]
    if not heard:
        raise ValueError("the text cannot be aligned: the model hears no words in this long recording")
    parts, homes, home = [list[str]() for _ in clips], iter(heard), heard[0][0]
    for mark in mark_errors(" ".join(split_words(text)), " ".join(word for _, word in heard)):
        home = next(homes)[0] if mark.hypothesis else home
        parts[home] += mark.reference.split()
    return [join_words(words) for words in parts]


def _forced_words(model: "Recogniser", frames: Tensor, words: Sequence[str]) -> Hypothesis:
    """An HMM's alignment of known words."""
    assert model.hmm is not None
    lexicon = model.hmm.lexicon(dict.fromkeys(words))
    graph = model.hmm.units.transcript_graph(lexicon, words)
    total, occupancy = forward_backward(graph, frame_scores(model, frames), best=True)
    if total == -math.inf:
        raise ValueError(
            f"the text is too long for the audio: its {len(frames)} frames allow three to a sound"
        )
    found = lettered(model, words, model.hmm.word_frames(occupancy.argmax(1), words, lexicon))
    return found._replace(available=found.frames)


def _has_timing(model: "Recogniser") -> bool:
    return model.config.decoder is not None and model.config.decoder.timing


def _timed(model: "Recogniser", frames: Tensor, labels: list[int]) -> Hypothesis:
    check_fit(model, labels, len(frames))
    clip = Frames.of_one(frames)
    if model.transducer is None or _has_timing(model):
        assert model.decoder is not None
        scorer = scorer_for(model.decoder)
        scorer.hear(clip)
        return timed_by_attention(scorer, [Hypothesis(tuple(labels))])[0]
    config, targets = model.transducer.config, torch.tensor([labels], device=frames.device)
    logits = model.transducer.logits(clip, after_start(targets))
    steps = transducer_align(
        logits.values, targets, logits.lengths, [len(labels)], monotonic=config.monotonic
    )
    return Hypothesis(tuple(labels), tuple(((steps[0] + 1) * config.block - 1).tolist()))


def check_fit(model: "Recogniser", labels: list[int], frames: int) -> None:
    needed = len(labels)
    if model.head is not None:
        needed = frames_needed(labels)[-1]
    elif model.transducer is not None and not model.transducer.config.monotonic:
        needed = math.ceil(needed / 4)  # any number would fit a frame, but nobody speaks faster
    if needed > frames:
        raise ValueError(
            f"the text is too long for the audio: it needs {needed} frames, and there are {frames}"
        )
