"""What stands on the encoder of an HMM system: each state's likelihood, and how words are made of states."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from asrlab.graphs import HmmUnits, Lexicon
from asrlab.graphs.lexicon import SILENCE
from asrlab.graphs.mixtures import Mixtures
from asrlab.graphs.tying import POSITIONS
from asrlab.models.heads import HmmConfig
from asrlab.search.hypothesis import Array


class HmmHead(nn.Module):
    tying: Tensor  # as `HmmUnits` takes it
    log_priors: Tensor  # [S]: each state's share of the training frames

    def __init__(self, config: HmmConfig, width: int) -> None:
        super().__init__()
        self.config, size = config, len(config.units) + 1
        self.register_buffer("tying", torch.zeros(size, size, size, POSITIONS, dtype=torch.int32))
        self.mixtures = Mixtures(config.states, config.gaussians, width) if config.gaussians else None
        if self.mixtures is None:
            self.classify = nn.Linear(width, config.states)
            self.register_buffer("log_priors", torch.zeros(config.states))

    def forward(self, frames: Tensor, prior: float = 1.0) -> Tensor:
        """[..., width] to log-likelihoods [..., S], up to a constant for each frame.

        A network gives P(state | frame). Bayes' rule turns that round, with the priors to the power `prior`.
        """
        if self.mixtures is not None:
            return self.mixtures(frames)
        return self.classify(frames).log_softmax(-1) - prior * self.log_priors

    @cached_property
    def units(self) -> HmmUnits:
        return HmmUnits(self.tying.numpy(force=True))

    def lexicon(self, words: Collection[str]) -> Lexicon:
        """Of those `words` that it can say: by its dictionary or, with none, by their letters."""
        if self.config.dictionary:
            return Lexicon(
                self.config.units, {word: ways for word, ways in self._dictionary.items() if word in words}
            )
        letters = set(self.config.units)
        return Lexicon(self.config.units, {word: [tuple(word)] for word in words if letters.issuperset(word)})

    def is_speech(self, frames: Tensor) -> Tensor:
        """[T]: False where one of silence's states, which come first, is the likeliest."""
        return self(frames).argmax(-1) >= POSITIONS

    def word_frames(self, columns: Array, words: Sequence[str], lexicon: Lexicon) -> Iterator[range]:
        """Where each word lies on a path's states [T]. A word that the path has only begun takes the rest."""
        phones, starts = self.units.phones(columns)
        names, stops = [lexicon.units[phone - 1] for phone in phones], np.append(starts[1:], len(columns))
        spoken = [index for index, name in enumerate(names) if name != SILENCE]
        sounds = tuple(names[index] for index in spoken)
        cuts: dict[int, tuple[int, ...]] = {0: (0,)}  # the ways to end the words so far, by where they end
        for word in words:
            longer = {
                end + len(way): (*before, end + len(way))
                for end, before in cuts.items()
                for way in lexicon.words[word]
                if sounds[end : end + len(way)] == way
            }
            cuts = longer or {len(sounds): (*cuts[max(cuts)], len(sounds))}
        for first, stop in zip(cuts[max(cuts)], cuts[max(cuts)][1:], strict=False):
            last = len(columns) - 1
            yield (
                range(starts[spoken[first]], stops[spoken[stop - 1]])
                if first < stop
                else range(last, last + 1)
            )

    @cached_property
    def _dictionary(self) -> dict[str, Sequence[tuple[str, ...]]]:
        return dict(Lexicon.of(map(str.split, self.config.dictionary)).words)
