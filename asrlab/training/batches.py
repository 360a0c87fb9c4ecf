"""Batches of similar length, in a few fixed shapes, each a function of the seed and the step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import BANDS, stretch
from asrlab.masks import Context, Window
from asrlab.stages import Frames
from asrlab.training.examples import Examples


@dataclass(frozen=True)
class Batch:
    features: Tensor  # [B, N, 80] log-mel
    lengths: Tensor  # [B]
    targets: Tensor  # [B, U]
    target_lengths: Tensor  # [B]
    context: Window
    words: Tensor | None = None  # [B, U, 2]: when each label's word starts and ends, in frames; −1 if unknown
    speakers: Tensor | None = None  # [B]: a number for each; −1 if unknown, or if two were joined
    origins: Tensor | None = None  # [B]: each transcript's `Origin`
    clean: Tensor | None = None  # the features before augmentation, where a teacher is to hear them
    hidden: Tensor | None = None  # [B, N]: the frames that the encoder is to predict
    unhidden: Tensor | None = None  # the features before those were overwritten
    languages: Tensor | None = None  # [B]

    @property
    def frames(self) -> Frames:
        """What the encoder takes."""
        return Frames(self.features, self.lengths, languages=self.languages)


@dataclass(frozen=True)
class Batching:
    """How examples are grouped.

    Attributes:
        seconds: of audio in a batch, padding included.
        buckets: how many shapes. More means less padding, but more CUDA graphs to record.
        speed: each utterance is played up to this share faster or slower, anew in each epoch.
        joined: the share of utterances that get another appended, where the two fit the largest shape.
            A decoder then learns that a sentence's end need not be the audio's.
        contexts: each batch draws one of these windows, so that one model learns them all.
        temperature: a language's share of the audio is its natural share to the power 1 / this, rescaled.
        speakers: above 1, each example is a mixture of up to this many, who talk at once.
    """

    seconds: float = 40.0
    buckets: int = 10
    speed: float = 0.15
    joined: float = 0.0
    contexts: tuple[Window, ...] = (Context(),)
    temperature: float = 1.0
    speakers: int = 1

    def __post_init__(self) -> None:
        if not self.temperature >= 1 or self.speakers not in range(1, 7):
            raise ValueError("the temperature must be 1 or more, and a mixture has from 1 to 6 speakers")
        if self.speakers > 1 and self.joined:
            raise ValueError("utterances are either mixed or joined, not both")


class Batches:
    """Call it with a step to get the endless run of batches from that step on."""

    def __init__(self, examples: Examples, batching: Batching, seed: int, device: torch.device) -> None:
        self.examples, self.batching, self.seed, self.device = examples, batching, seed, device
        self.widths = _bucket_widths(examples.frames, batching)
        self.sizes = np.clip(100 * batching.seconds // self.widths, 1, len(examples)).astype(int)
        self.label_counts = np.array([len(labels) for labels in examples.labels])
        shortest = examples.frames / (1 + batching.speed) - 1
        self.label_widths = np.array(
            [self.label_counts[shortest <= most].max(initial=1) for most in self.widths]
        )

    def __call__(self, step: int) -> Iterator[Batch]:
        plans = (plan for epoch in count() for plan in self._epoch(epoch))
        return (self._gather(*plan) for plan in islice(plans, step, None))

    def _epoch(self, epoch: int) -> Iterator[tuple[int, np.ndarray, np.ndarray, Window]]:
        """Each batch's bucket, its rows [B, 2] (an example, then another or −1), lengths and window."""
        random, frames = np.random.default_rng([self.seed, epoch]), self.examples.frames
        drawn = self._sampled(random) if self.batching.temperature > 1 else np.arange(len(frames))
        speeds = 1 + self.batching.speed * random.uniform(-1, 1, len(drawn))
        partners = self._partners(drawn, speeds, random) if self.batching.joined else np.full(len(drawn), -1)
        frames = frames[drawn] + frames[partners] * (partners >= 0)
        lengths = np.clip((frames / speeds).astype(int), 1, self.widths[-1])
        groups = []
        for bucket, size in enumerate(self.sizes):
            members = random.permutation(np.flatnonzero(np.searchsorted(self.widths, lengths) == bucket))
            # The last batch is filled by going round again, so that its shape is the usual one.
            groups += [(bucket, rows) for rows in np.resize(members, (-(-len(members) // size), size))]
        for index in random.permutation(len(groups)):
            bucket, rows = groups[index]
            context = self.batching.contexts[random.integers(len(self.batching.contexts))]
            yield bucket, np.stack([drawn[rows], partners[rows]], axis=1), lengths[rows], context

    def _sampled(self, random: np.random.Generator) -> np.ndarray:
        """An epoch's examples. The largest language's come once each, and a smaller one's more often."""
        amounts = np.bincount(self.examples.languages, self.examples.frames).clip(min=1)
        repeats = ((amounts.max() / amounts) ** (1 - 1 / self.batching.temperature))[self.examples.languages]
        return np.repeat(np.arange(len(repeats)), (repeats + random.random(len(repeats))).astype(int))

    def _partners(self, drawn: np.ndarray, speeds: np.ndarray, random: np.random.Generator) -> np.ndarray:
        frames, labels, partners = (
            self.examples.frames,
            self.label_counts,
            drawn[random.permutation(len(drawn))],
        )
        buckets = np.searchsorted(self.widths, ((frames[drawn] + frames[partners]) / speeds).astype(int))
        room = np.append(self.label_widths, -1)[buckets]  # none past the last bucket
        fits = labels[drawn] + len(self.examples.space) + labels[partners] <= room
        fits &= self.examples.languages[drawn] == self.examples.languages[partners]
        return np.where(fits & (random.random(len(speeds)) < self.batching.joined), partners, -1)

    def _gather(self, bucket: int, rows: np.ndarray, lengths: np.ndarray, context: Window) -> Batch:
        sounds, labels = zip(*(self.examples.joined(pair[pair >= 0]) for pair in rows), strict=True)
        frames = np.array([len(sound) for sound in sounds])
        features = np.empty((len(rows), _round_up(frames.max(), 16), BANDS), np.float16)
        targets = np.zeros((len(rows), self.label_widths[bucket]), np.int64)
        for index, sound in enumerate(sounds):
            features[index, : len(sound)], features[index, len(sound) :] = sound, sound[-1]
            targets[index, : len(labels[index])] = labels[index]
        speeds = self._send((frames / lengths).astype(np.float32))
        stretched = stretch(self._send(features).float(), speeds, int(self.widths[bucket]))
        words = None
        if self.examples.words is not None:
            spans = np.full((*targets.shape, 2), -1, np.float32)
            for index, pair in enumerate(rows):
                spans[index, : len(labels[index])] = self.examples.joined_words(pair[pair >= 0])
            words = self._send(spans) / speeds[:, None, None]
        counts = self._send(list(map(len, labels)))
        both = np.where(rows < 0, rows[:, :1], rows)
        voices, origins = self.examples.speakers[both], self._send(self.examples.origins[both].max(1))
        speakers = self._send(np.where(voices[:, 0] == voices[:, 1], voices[:, 0], -1))
        labelled = stretched, self._send(lengths), self._send(targets), counts, context
        return Batch(
            *labelled, words, speakers, origins, languages=self._send(self.examples.languages[rows[:, 0]])
        )

    def _send(self, values: np.ndarray | Sequence[int]) -> Tensor:
        tensor = torch.as_tensor(values)
        if self.device.type != "cuda":
            return tensor.to(self.device)
        return tensor.pin_memory().to(self.device, non_blocking=True)


def _bucket_widths(frames: np.ndarray, batching: Batching) -> np.ndarray:
    """Each bucket gets an equal share of the audio, and at least two batches of it."""
    frames = np.sort(frames)
    buckets = int(np.clip(frames.sum() // (200 * batching.seconds), 1, batching.buckets))
    shares = np.searchsorted(frames.cumsum(), frames.sum() * np.arange(1, buckets) / buckets)
    widths = [*frames[shares], frames[-1]]
    # A wide gap gets further buckets, so that one long utterance does not pad many short ones.
    for low, high in list(pairwise(widths)):
        widths += list(np.geomspace(low, high, 1 + math.ceil(math.log(high / low, 1.5))).astype(int)[1:-1])
    return np.unique(_round_up(np.array(widths), 16))


def _round_up(values: np.ndarray, multiple: int) -> np.ndarray:
    return -(-values // multiple) * multiple
