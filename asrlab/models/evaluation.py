"""Scoring a model on transcribed speech."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, load_audio, log_mel
from asrlab.audio.signatures import among, signature
from asrlab.corpora import Corpus, Utterance, Word, load_corpus, normalise
from asrlab.masks import Window
from asrlab.metrics import Delays, ErrorRate, MarkedWord, error_rate, mark_errors, word_delays
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

_HELD_SAMPLES = 900 * SAMPLE_RATE  # enough to sort into good batches


@dataclass(frozen=True, repr=False)
class Evaluation:
    wer: ErrorRate
    cer: ErrorRate
    references: tuple[str, ...]
    hypotheses: tuple[str, ...]
    seconds: float  # of audio
    compute_seconds: float  # spent transcribing it in batches, with reading the files left out
    delay: Delays | None  # for a model that streams, where there are reference times
    trained_on: tuple[Path, ...] | None  # recordings that the model learned from; None if it keeps no record

    @property
    def real_time_factor(self) -> float:
        return self.compute_seconds / max(self.seconds, 1 / SAMPLE_RATE)

    @property
    def alignments(self) -> list[list[MarkedWord]]:
        return [mark_errors(*pair) for pair in zip(self.references, self.hypotheses, strict=True)]

    @property
    def mistakes(self) -> Counter[MarkedWord]:
        """How often each word was replaced by each other, lost or added."""
        return Counter(mark for marks in self.alignments for mark in marks if mark.kind != "correct")

    def __repr__(self) -> str:
        size = f"{len(self.references):,} utterances, {self.seconds / 60:.1f} minutes"
        leak = f"; the model was trained on {len(self.trained_on):,} of them" if self.trained_on else ""
        return f"WER {self.wer:.2%}, CER {self.cer:.2%} on {size}{leak}"


def evaluate(
    model: Recogniser,
    corpus: str | os.PathLike[str] | Corpus | Sequence[Utterance],
    context: Window | None = None,
    search: Search | str | None = None,
    times: Recogniser | None = None,
) -> Evaluation:
    """Score transcripts of a corpus's test part, or of the utterances given.

    Delays count from the corpus's word times, or from those that the model `times` aligns.
    """
    if isinstance(corpus, str | os.PathLike):
        corpus = load_corpus(corpus)
    utterances = corpus.for_scoring if isinstance(corpus, Corpus) else corpus
    hypotheses, delays, samples, spent = [], list[float](), 0, 0.0
    streams, signatures = model.streams(context), []
    for group in _read_in_groups(utterances):
        began = time.perf_counter()
        transcripts = model.transcribe_all([wave for _, wave in group], context, search)
        spent += time.perf_counter() - began
        for (utterance, wave), heard in zip(group, transcripts, strict=True):
            hypotheses.append(heard.text)
            samples += len(wave)
            if model.trained_on is not None:
                signatures.append(signature(log_mel(wave)))
            if streams:
                delays += word_delays(_spoken(utterance, wave, times), heard.text, heard.available)
    references = [normalise(utterance.text) for utterance in utterances]
    wer, cer = error_rate(references, hypotheses), error_rate(references, hypotheses, unit="char")
    source = (
        f"the alignments of {times.card.get('preset', 'another model')}" if times else "the corpus's times"
    )
    delay = Delays(tuple(delays), source) if delays else None
    known = None
    if model.trained_on is not None:
        known = tuple(
            compress((one.audio for one in utterances), among(np.stack(signatures), model.trained_on))
        )
    texts = tuple(references), tuple(hypotheses)
    return Evaluation(wer, cer, *texts, samples / SAMPLE_RATE, spent, delay, known)


def _spoken(utterance: Utterance, wave: Tensor, times: Recogniser | None) -> Sequence[Word]:
    if times is None:
        return [
            Word(text, word.start, word.end)
            for word in utterance.words
            for text in normalise(word.text).split()
        ]
    try:
        return times.align(wave, utterance.text).words
    except ValueError as error:
        raise ValueError(f"{utterance.audio}: no reference times: {error}") from None


def _read_in_groups(utterances: Sequence[Utterance]) -> Iterator[list[tuple[Utterance, Tensor]]]:
    group, held = [], 0
    for count, utterance in enumerate(utterances, start=1):
        group.append((utterance, load_audio(utterance.audio)))
        held += len(group[-1][1])
        if held > _HELD_SAMPLES or count == len(utterances):
            yield group
            group, held = [], 0
