"""Synthetic sounds with no words in them: few corpora show a model that no speech means no text."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from asrlab.audio import SAMPLE_RATE


def silences(count: int) -> Iterator[Tensor]:
    """Up to 3 s each of digital silence, or of faint white noise."""
    random = np.random.default_rng(0)
    for index in range(count):
        level = 0 if index % 2 == 0 else 10 ** random.uniform(-4.5, -2)
        yield torch.from_numpy(level * random.standard_normal(random.integers(1600, 3 * SAMPLE_RATE))).float()


def noises(count: int) -> Iterator[Tensor]:
    """Up to 1.5 s each of hiss or rumble, from inaudible to loud. A quarter have beeps too."""
    random = np.random.default_rng(1)
    for index in range(count):
        seconds = np.arange(random.integers(1600, 24_000)) / SAMPLE_RATE
        spectrum = np.fft.rfft(random.standard_normal(len(seconds)))
        noise = np.fft.irfft(
            spectrum * np.arange(1, len(spectrum) + 1) ** -random.uniform(0, 1), len(seconds)
        )
        wave = noise / noise.std() * 10 ** random.uniform(-6, -1.5)
        if index % 4 == 0:
            tones = np.sin(
                2 * np.pi * np.outer(10 ** random.uniform(2, 3.5, random.integers(1, 4)), seconds)
            ).mean(0)
            on = (seconds * random.uniform(0.5, 6) + random.random()) % 1 < random.uniform(0.3, 1)
            wave += tones * on * 10 ** random.uniform(-2, -0.5)
        yield torch.from_numpy(wave).float()
