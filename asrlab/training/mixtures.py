"""Training on several speakers at once: mixtures made as they are needed, and the losses for them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import BANDS
from asrlab.corpora.overlapping import draw_starts, draw_voices
from asrlab.stages import Frames
from asrlab.training.examples import Examples
from asrlab.training.terms import Encoded, ctc_term

_GAP = 50  # frames between starts, so that the order of the speakers can be heard
_PER_UTTERANCE, _MOST = 60, 300_000  # mixtures


class Mixtures(Examples):
    """Equal shares of one, two and up to `most` speakers. A text has them in the order that they start.

    Only who starts when is drawn beforehand. Sounds are added as mel powers, which ignores their phases.
    """

    def __init__(self, alone: Examples, most: int, change: list[int], seed: int) -> None:
        """The labels `change` part two speakers."""
        vars(self).update(vars(alone))
        self._alone, random = alone, np.random.default_rng(seed)
        spoken = np.flatnonzero([bool(labels) for labels in alone.labels])
        firsts = np.resize(np.arange(len(spoken)), max(len(spoken), min(_PER_UTTERANCE * len(spoken), _MOST)))
        self._rows = spoken[draw_voices(alone.speakers[spoken], firsts, most, random)]
        self._starts = draw_starts(alone.frames[self._rows], _GAP, random)
        self._counts = random.integers(1, most + 1, len(firsts))
        ends = np.maximum.accumulate(self._starts + alone.frames[self._rows], axis=1)
        self.frames = ends[np.arange(len(ends)), self._counts - 1]
        self.labels = [
            [label for index in row[:count] for label in change + alone.labels[index]][len(change) :]
            for row, count in zip(self._rows.tolist(), self._counts.tolist(), strict=True)
        ]
        self.speakers = np.where(self._counts == 1, alone.speakers[self._rows[:, 0]], -1)
        self.origins, self.languages = alone.origins[self._rows].max(1), alone.languages[self._rows[:, 0]]

    def joined(self, indices: Iterable[int]) -> tuple[np.ndarray, list[int]]:
        (index,) = indices
        power = torch.zeros(self.frames[index], BANDS)
        for row, start in zip(self._rows[index, : self._counts[index]], self._starts[index], strict=False):
            sound = torch.from_numpy(self._alone.joined([row])[0])
            power[start : start + len(sound)] += sound.float().exp()
        return power.log().half().numpy(), self.labels[index]


def lone_ctc_term(encoded: Encoded, change: int) -> Tensor:
    """CTC in the rows with one speaker. It cannot go back in time for a second."""
    return ctc_term(encoded).where((encoded.batch.targets != change).all(1), 0)


def by_speaker(targets: Tensor, lengths: Tensor, change: int, most: int) -> tuple[Tensor, Tensor]:
    """Serialised targets [B, U] to each speaker's, [B, most, U], with their lengths [B, most]."""
    places = torch.arange(targets.shape[1], device=targets.device)
    changes = targets == change
    words = (places < lengths[:, None]) & ~(
        changes | changes.roll(1, 1) | changes.roll(-1, 1)
    )  # not its spaces
    own = words[:, None] & (changes.cumsum(1)[:, None] == torch.arange(most, device=targets.device)[:, None])
    sources = own.int().argmax(2, keepdim=True) + places
    labels = targets[:, None].expand_as(own).gather(2, sources.clamp(max=len(places) - 1))
    return labels * (places < own.sum(2, keepdim=True)), own.sum(2)


def permutation_invariant(encoded: Encoded, change: int) -> Encoded:
    """A row for each output of each mixture, with the speaker that suits it (Yu 2017).

    Of all ways to give the speakers to the outputs, CTC picks the one with the least loss (Seki 2018).
    """
    batch, frames, count = encoded.batch, encoded.frames, encoded.model.config.encoder.branches
    outputs = frames.values.unflatten(-1, (count, -1)).transpose(1, 2).flatten(0, 1)
    apart = Frames(outputs, frames.lengths.repeat_interleave(count))
    labels, lengths = by_speaker(batch.targets, batch.target_lengths, change, count)

    def given(labels: Tensor, lengths: Tensor) -> Encoded:
        own = replace(batch, targets=labels.flatten(0, 1), target_lengths=lengths.flatten())
        return Encoded(encoded.model, own, apart)

    orders = [
        [torch.stack([each[:, n] for n in order], dim=1) for each in (labels, lengths)]
        for order in permutations(range(count))
    ]
    with torch.no_grad():
        best = torch.stack([ctc_term(given(*order)).view(-1, count).sum(1) for order in orders]).argmin(0)
    rows = torch.arange(len(best), device=best.device)
    return given(*(torch.stack(each)[best, rows] for each in zip(*orders, strict=True)))
