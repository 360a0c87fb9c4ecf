"""Reading many utterances' samples, with each recording decoded once however many segments it holds."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from asrlab.corpora.records import Clip
from asrlab.files import hash_file

if TYPE_CHECKING:
    from torch import Tensor

_OVERRUN = 0.25  # seconds that a segment may claim past the end, as times are rounded and codecs trim


def by_recording(clips: Sequence[Clip]) -> dict[Path, list[int]]:
    places: dict[Path, list[int]] = {}
    for index, clip in enumerate(clips):
        places.setdefault(clip.audio, []).append(index)
    return places


def hash_clips(clips: Sequence[Clip]) -> list[bytes]:
    """Of each one's file, whatever its name, and of its place there."""
    files = {path: hash_file(path) for path in by_recording(clips)}
    return [
        files[clip.audio] + (repr((float(clip.start), clip.end)).encode() if clip.is_segment else b"")
        for clip in clips
    ]


def read_sounds(clips: Sequence[Clip]) -> Iterator[tuple[int, "Tensor"]]:
    """Each clip's index and samples, in the order of `by_recording`."""
    for index, sound in sounds_or_errors(clips):
        if isinstance(sound, Exception):
            raise sound
        yield index, sound


def sounds_or_errors(clips: Sequence[Clip]) -> Iterator[tuple[int, "Tensor | OSError | ValueError"]]:
    from asrlab.audio import load_audio  # loading a corpus needs neither torch nor FFmpeg

    waiting, ahead = deque(by_recording(clips).items()), deque[tuple[list[int], Future["Tensor"]]]()
    threads = min(4, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        while waiting or ahead:
            # A recording in segments may be hours long, so nothing is read ahead of one.
            while waiting and len(ahead) < 2 * threads and not (ahead and clips[ahead[-1][0][0]].is_segment):
                path, indices = waiting.popleft()
                ahead.append((indices, pool.submit(load_audio, path)))
            indices, decoding = ahead.popleft()
            for index in indices:
                try:
                    yield index, cut(decoding.result(), clips[index])
                except (OSError, ValueError) as error:
                    yield index, error


def cut(recording: "Tensor", clip: Clip) -> "Tensor":
    from asrlab.audio import SAMPLE_RATE

    if not clip.is_segment:
        return recording
    seconds = len(recording) / SAMPLE_RATE
    end = seconds if clip.end is None else clip.end
    samples = recording[round(clip.start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if end > seconds + _OVERRUN or not len(samples):
        raise ValueError(f"{clip}: the recording lasts only {seconds:.2f} s")
    return samples.clone()  # a view would keep the whole recording alive
