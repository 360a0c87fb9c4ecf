"""Noisy student (Park 2020): each generation labels the speech that the next, fresh one learns from."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asrlab.corpora import Corpus, Source, Utterance, load_corpus, load_unlabelled, normalise, read_sounds
from asrlab.models import Recogniser, Search, Transcript, tune
from asrlab.presets.run import train
from asrlab.presets.values import Preset

_AT_ONCE = 200  # utterances


def noisy_student(
    preset: Preset,
    corpus: Source,
    unlabelled: "Source | Sequence[Utterance]",
    out: str | os.PathLike[str] | None = None,
    *,
    cut_offs: Sequence[float] = (0.5, -0.5, -math.inf),
    balance: bool = False,
    search: Search | None = None,
    **options: Any,
) -> list[Recogniser]:
    """The first teacher, and a student for each of the `cut_offs`. Each resumes from a folder in `out`.

    A teacher labels by `search`, or by its own; a language model there is first weighed on the development
    part. Labels whose `filter_scores` are below the cut-off are dropped. Time masks grow by half with each
    generation. `options` go to `train`.
    """
    corpus, unlabelled = load_corpus(corpus), load_unlabelled(unlabelled)
    if len(corpus.dev) < 3:
        raise ValueError("noisy student needs a development part; `asrlab corpus --split` makes one")

    def generation(number: int, *guessed: Corpus) -> Recogniser:
        masks = preset.recipe.augmentation
        noisier = preset.with_recipe(
            augmentation=replace(masks, mask_frames=round(masks.mask_frames * (1 + number / 2)))
        )
        return train(noisier, [corpus, *guessed], out and Path(out) / f"generation-{number}", **options)

    models = [generation(0)]
    for number, cut_off in enumerate(cut_offs, start=1):
        teacher, name = models[-1], f"{preset.name}, generation {number - 1}"
        own = teacher.config.searching(search).with_a_beam()
        own = own if own.lm is None else tune(teacher, corpus, own)
        heard = _transcripts(teacher, unlabelled, own)
        scores = filter_scores(heard, _transcripts(teacher, corpus.dev, own))
        kept = [
            replace(one, text=text, words=transcript.words, labelled_by=name)
            for one, transcript, score in zip(unlabelled, heard, scores, strict=True)
            if score >= cut_off and (text := normalise(transcript.text))
        ]
        if balance and kept:
            guessed, given = (_token_counts(teacher, each) for each in (kept, corpus.for_training))
            kept = [kept[index] for index in balanced(guessed, given.sum(0))]
        models.append(generation(number, *[Corpus(name, tuple(kept))] * bool(kept)))
    return models


def filter_scores(heard: Sequence[Transcript], dev: Sequence[Transcript]) -> NDArray[np.float64]:
    """(score − μ · tokens − β) / (σ · √tokens), with μ, β and σ fitted so that `dev` has a deviation of 1.

    A transcript with no tokens gets −inf.
    """
    counts, scores = np.array([(len(one.tokens), one.score) for one in dev if one.tokens]).reshape(-1, 2).T
    if len(counts) < 3:
        raise ValueError("the teacher hears no words in the development part; train it for longer")
    line = np.linalg.lstsq(np.vander(counts, 2), scores)[0]
    deviation = max(1e-9, float(np.std((scores - np.polyval(line, counts)) / np.sqrt(counts))))
    counts, scores = np.array([(len(one.tokens), one.score) for one in heard]).T
    return np.where(
        counts > 0, (scores - np.polyval(line, counts)) / (deviation * np.sqrt(counts.clip(1))), -np.inf
    )


def balanced(counts: NDArray[Any], wanted: NDArray[Any], rounds: int = 50) -> list[int]:
    """N sentences, each at most twice, whose token `counts` [N, V] add up most like `wanted` [V].

    Each round takes those that would lower KL(wanted ‖ chosen) most for each token that they add.
    """
    shares, total, uses = wanted / wanted.sum(), np.ones(len(wanted)), np.zeros(len(counts), int)

    def cross_entropy(totals: NDArray[Any]) -> NDArray[Any]:
        return np.log(totals.sum(-1)) - np.log(totals) @ shares

    while left := len(counts) - uses.sum():
        gains = np.where(
            uses < 2, (cross_entropy(total) - cross_entropy(total + counts)) / counts.sum(1), -np.inf
        )
        best = (-gains).argsort(kind="stable")[: min(left, math.ceil(len(counts) / rounds))]
        uses[best] += 1
        total += counts[best].sum(0)
    return np.repeat(np.arange(len(counts)), uses).tolist()


def _transcripts(model: Recogniser, utterances: Sequence[Utterance], search: Search) -> list[Transcript]:
    heard = []
    for first in range(0, len(utterances), _AT_ONCE):
        waves = dict(read_sounds([one.clip for one in utterances[first : first + _AT_ONCE]]))
        heard += model.transcribe_all([waves[index] for index in sorted(waves)], search=search)
    return heard


def _token_counts(model: Recogniser, utterances: Sequence[Utterance]) -> NDArray[Any]:
    labels = (np.array(model.tokens.encode(normalise(one.text)), int) for one in utterances)
    return np.stack([np.bincount(each, minlength=len(model.tokens)) for each in labels])
