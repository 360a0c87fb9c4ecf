"""From text to a language model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from asrlab.corpora import CORPORA, Characters, Corpus, Source, Subwords, load_corpus, normalise
from asrlab.devices import choose_device
from asrlab.files import COMPRESSORS, text_lines
from asrlab.graphs import kneser_ney
from asrlab.models.lm_files import LanguageModel
from asrlab.models.neural_lm import NeuralLm, NeuralLmConfig
from asrlab.presets.values import LmRecipe
from asrlab.training import Callback, Plan, ProgressBar, fit, make_optimisers

_BATCH_TOKENS = 2048
_LONGEST = 511  # tokens; a longer sentence is learned in parts


def read_sentences(*sources: Source) -> list[str]:
    """The lines of text files (.txt, or any compressed file), and the training transcripts of corpora."""
    lines = []
    for source in sources:
        path = (
            Path(source).expanduser()
            if isinstance(source, str | os.PathLike) and source not in CORPORA
            else None
        )
        if path and path.suffix.lower() in (".txt", *COMPRESSORS):
            lines += [line for _, line in text_lines(path)]
        else:
            lines += [one.text for one in load_corpus(source).for_training]
    return lines


def sentences_in(text: "Iterable[str] | Source") -> list[str]:
    """Normalised, from lines, a text file or a corpus."""
    lines = read_sentences(text) if isinstance(text, str | os.PathLike | Corpus) else text
    return [sentence for sentence in map(normalise, lines) if sentence]


def train_lm(
    text: "Iterable[str] | Source",
    kind: str | LmRecipe = "ngram",
    *,
    tokens: Characters | Subwords | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    callbacks: Sequence[Callback] | None = None,
    **settings: Any,
) -> LanguageModel:
    """From sentences, a text file or a corpus. `settings` are fields of `LmRecipe`.

    A neural model predicts the text's characters, or a recogniser's `tokens` if they are given.
    """
    recipe = replace(LmRecipe(kind) if isinstance(kind, str) else kind, **settings)  # type: ignore[arg-type]
    if not (sentences := sentences_in(text)):
        raise ValueError("there are no words to make a language model from")
    if recipe.kind == "ngram":
        return kneser_ney(sentences, recipe.order, recipe.prune)

    tokens, device = tokens or Characters.from_texts(sentences), choose_device(device)
    merges = tokens.merges if isinstance(tokens, Subwords) else ()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        config = NeuralLmConfig(recipe.kind, tokens.symbols, merges, recipe.width, recipe.layers)
        model = NeuralLm(config, recipe.dropout).to(device)
    fit(
        model,
        _Batches(map(model.encode, sentences), seed, device),
        lambda batch: {"text": -model(batch.labels, batch.lengths) / (batch.labels.shape[1] + 1)},
        make_optimisers(model, model.network.matrices(), recipe.rate, weight_decay=0.1),
        Plan(recipe.steps, seed),
        [ProgressBar()] if callbacks is None else callbacks,
    )
    return model


@dataclass(frozen=True)
class _Batch:
    labels: Tensor  # [B, U]
    lengths: Tensor  # [B]


class _Batches:
    """Sentences of similar length, in a few shapes."""

    def __init__(self, sentences: Iterable[list[int]], seed: int, device: torch.device) -> None:
        self.parts = [
            torch.tensor(one[n : n + _LONGEST]) for one in sentences for n in range(0, len(one), _LONGEST)
        ]
        self.widths = np.array([len(part) | 31 for part in self.parts])
        self.seed, self.device = seed, device

    def __call__(self, step: int) -> Iterator[_Batch]:
        for rows in islice((rows for epoch in count() for rows in self._epoch(epoch)), step, None):
            parts = [self.parts[row] for row in rows]
            labels = pad_sequence([*parts, parts[0].new_zeros(self.widths[rows[0]])], batch_first=True)[:-1]
            yield _Batch(labels.to(self.device), torch.tensor(list(map(len, parts)), device=self.device))

    def _epoch(self, epoch: int) -> list[np.ndarray]:
        random, groups = np.random.default_rng([self.seed, epoch]), []
        for width in np.unique(self.widths):
            members = random.permutation(np.flatnonzero(self.widths == width))
            size = min(len(members), _BATCH_TOKENS // (width + 1))
            groups += list(np.resize(members, (-(-len(members) // size), size)))
        return [groups[index] for index in random.permutation(len(groups))]
