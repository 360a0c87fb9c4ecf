"""Noisy student (Park 2020): each generation labels the speech that the next, fresh one learns from."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asrlab.corpora import Corpus, Source, Utterance, load_corpus, load_unlabelled, normalise, read_sounds
from asrlab.files import read_json, write_atomically
from asrlab.models import Recogniser, Search, Transcript, tune
from asrlab.presets.run import train
from asrlab.presets.transfer import hash_weights
from asrlab.presets.values import Preset
from asrlab.training.examples import fingerprint

CUT_OFFS = (0.5, -0.5, -math.inf)
_AT_ONCE = 200  # utterances


@dataclass(frozen=True)
class Selection:
    """Labels whose `filter_scores` are below `cut_off` are dropped, and the rest may be `balanced`."""

    cut_off: float = -math.inf
    balance: bool = False


def noisy_student(
    preset: Preset,
    corpus: Source,
    unlabelled: "Source | Sequence[Utterance]",
    out: str | os.PathLike[str] | None = None,
    *,
    cut_offs: Sequence[float] = CUT_OFFS,
    balance: bool = False,
    search: Search | None = None,
    **options: Any,
) -> list[Recogniser]:
    """The first teacher, and a student for each of the `cut_offs`. Each resumes from a folder in `out`.

    A teacher labels by `search`, or by its own; a language model there is first weighed on the development
    part. `Selection` explains the cut-offs. Time masks grow by half with each generation. `options` go to
    `train`.
    """
    corpus, unlabelled = load_corpus(corpus), load_unlabelled(unlabelled)
    if len(corpus.dev) < 3:
        raise ValueError("noisy student needs a development part; `asrlab corpus --split` makes one")

    def folder(number: int) -> Path | None:
        return None if out is None else Path(out).expanduser() / f"generation-{number}"

    models = [train(preset, corpus, folder(0), **options)]
    for number, cut_off in enumerate(cut_offs, start=1):
        own = models[-1].config.searching(search)
        teacher = models[-1].with_search(own if own.lm is None else tune(models[-1], corpus, own))
        name = f"{preset.name}, generation {number - 1}"
        guessed = guess_labels(teacher, corpus, unlabelled, Selection(cut_off, balance), name, folder(number))
        models.append(train(noisier(preset, number), [corpus, *guessed], folder(number), **options))
    return models


def noisier(preset: Preset, generation: int) -> Preset:
    masks = preset.recipe.augmentation
    frames = round(masks.mask_frames * (1 + generation / 2))
    return preset.with_recipe(augmentation=replace(masks, mask_frames=frames))


def guess_labels(
    teacher: Recogniser,
    corpus: Corpus,
    unlabelled: Sequence[Utterance],
    selection: Selection,
    name: str,
    folder: Path | None = None,
) -> list[Corpus]:
    """The speech that passes the `selection`, as one corpus labelled by `name`, or as none.

    The labels are noted in `folder`, so that a resumed student gets the very same on any device.
    """
    search = teacher.config.search.with_a_beam()
    about = [hash_weights(teacher), search.named(), selection, fingerprint([*unlabelled, *corpus.utterances])]
    note = folder and folder / f"labels-{hashlib.sha256(repr(about).encode()).hexdigest()[:12]}.json"
    if note and note.exists():
        labels = read_json(note)["labels"]
    else:
        labels = _selected(teacher.with_search(search), corpus, unlabelled, selection)
    if note and not note.exists():
        note.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(note, json.dumps({"labelled_by": name, "labels": labels}).encode())
    kept = tuple(replace(unlabelled[index], text=text, labelled_by=name) for index, text in labels)
    return [Corpus(name, kept)] * bool(kept)


def _selected(
    teacher: Recogniser, corpus: Corpus, unlabelled: Sequence[Utterance], selection: Selection
) -> list[tuple[int, str]]:
    heard = _transcripts(teacher, unlabelled)
    labels = [(index, text) for index, one in enumerate(heard) if (text := normalise(one.text))]
    if labels and selection.cut_off > -math.inf:
        scores = filter_scores(heard, _transcripts(teacher, corpus.dev))
        labels = [(index, text) for index, text in labels if scores[index] >= selection.cut_off]
    if labels and selection.balance:
        given = _token_counts(teacher, [normalise(one.text) for one in corpus.for_training]).sum(0)
        labels = [labels[n] for n in balanced(_token_counts(teacher, [text for _, text in labels]), given)]
    return labels


def filter_scores(heard: Sequence[Transcript], dev: Sequence[Transcript]) -> NDArray[np.float64]:
    """(score − μ · tokens − β) / (σ · √tokens), with μ, β and σ fitted so that `dev` has a deviation of 1.

    A transcript with no tokens gets −inf, as all do if the teacher heard next to nothing in `dev`.
    """
    counts, scores = np.array([(len(one.tokens), one.score) for one in dev if one.tokens]).reshape(-1, 2).T
    if len(counts) < 3:  # such a teacher has nothing to teach
        return np.full(len(heard), -np.inf)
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


def _transcripts(model: Recogniser, utterances: Sequence[Utterance]) -> list[Transcript]:
    heard = []
    for first in range(0, len(utterances), _AT_ONCE):
        waves = dict(read_sounds([one.clip for one in utterances[first : first + _AT_ONCE]]))
        heard += model.transcribe_all([waves[index] for index in sorted(waves)])
    return heard


def _token_counts(model: Recogniser, texts: Sequence[str]) -> NDArray[Any]:
    labels = (np.array(model.tokens.encode(text), int) for text in texts)
    return np.stack([np.bincount(each, minlength=len(model.tokens)) for each in labels])
