"""Samples to a WAV file."""

import io
import wave
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asrlab.audio.loading import SAMPLE_RATE
from asrlab.files import write_atomically


def wav_bytes(samples: ArrayLike) -> bytes:
    """Mono samples [N] at 16 kHz, in 16 bits. Any past ±1 are clipped."""
    levels, content = (np.asarray(samples) * 2**15).round().clip(-(2**15), 2**15 - 1), io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(levels), "NONE", ""))
        file.writeframes(levels.astype(np.int16).tobytes())
    return content.getvalue()


def write_wav(path: Path, samples: ArrayLike) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, wav_bytes(samples))
