"""Any common audio file to mono samples at 16 kHz."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
import torch
from torch import Tensor

from asrlab.files import naming

SAMPLE_RATE = 16_000
MAX_HOURS = 12

Audio = str | os.PathLike[str] | Tensor | np.ndarray

# Playlists and scripts would have FFmpeg open other files or addresses, so no protocol is allowed.
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_log = logging.getLogger(__name__)


def load_audio(source: str | os.PathLike[str] | BinaryIO) -> Tensor:
    """Read a file as float32 samples [N] at 16 kHz, full scale ±1, its channels averaged.

    Takes a path or an open binary file in any format that FFmpeg decodes: WAV, FLAC, MP3, M4A, Ogg,
    Opus, WebM, SPHERE and more. Conversions are logged at INFO level.
    """
    return torch.from_numpy(np.concatenate(list(read_pieces(source))))


def read_pieces(source: str | os.PathLike[str] | BinaryIO) -> Iterator[np.ndarray]:
    """The same samples a few seconds at a time."""
    if not isinstance(source, str | os.PathLike):
        yield from _decode(source, str(getattr(source, "name", "the audio")))
        return
    with naming(source), Path(source).open("rb") as file:
        yield from _decode(file, str(source))


def as_wave(audio: Audio) -> Tensor:
    """Samples [N] from a path, or from an array that already holds mono samples at 16 kHz."""
    if isinstance(audio, str | os.PathLike):
        return load_audio(audio)
    wave = audio.detach() if isinstance(audio, Tensor) else torch.from_numpy(np.array(audio))
    if wave.ndim == 2 and 1 in wave.shape:
        wave = wave.flatten()
    if wave.ndim != 1:
        raise ValueError(f"expected mono samples of shape [N], not {list(wave.shape)}")
    if wave.dtype == torch.int16:
        wave = wave / 32768
    if not wave.is_floating_point():
        raise ValueError(f"expected float samples between -1 and 1, or int16, not {wave.dtype}")
    return _finite(wave, "the audio")


def resample(wave: Tensor, rate: int) -> Tensor:
    """Mono samples [N] at `rate` Hz to 16 kHz."""
    frame = av.AudioFrame.from_ndarray(wave.float().cpu().contiguous().numpy()[None], "flt", "mono")
    frame.sample_rate = rate
    return torch.from_numpy(np.concatenate(list(_to_mono_16k([frame])))).to(wave)


def _decode(file: BinaryIO, name: str) -> Iterator[np.ndarray]:
    options = dict(_ONLY_THIS_FILE)
    if file.seekable():
        start = file.tell()
        if not file.read(1):
            raise ValueError(f"{name}: the file is empty")
        file.seek(start)
        options |= {"ignore_length": "1"} if _understates_its_length(file) else {}
        file.seek(start)
    samples = 0
    try:
        with av.open(file, "r", container_options=options) as container:
            if not container.streams.audio:
                raise ValueError(f"{name}: the file has no audio track")
            track = container.streams.audio[0]
            if file.seekable() and (container.duration or 0) > MAX_HOURS * 3600 * av.time_base:
                # The header may be wrong, so count the packets. That takes no memory, unlike decoding them.
                ticks = sum(packet.duration or 0 for packet in container.demux(track))
                if ticks * (track.time_base or 0) > MAX_HOURS * 3600:
                    raise _too_long(name)
                container.seek(0)
            for piece in _to_mono_16k(_frames(container.demux(track))):
                yield _finite(torch.from_numpy(piece), name).numpy()
                samples += len(piece)
                if samples > MAX_HOURS * 3600 * SAMPLE_RATE:
                    raise _too_long(name)
            rate, channels = track.codec_context.sample_rate, track.codec_context.channels
            if samples and (rate, channels) != (SAMPLE_RATE, 1):
                _log.info("%s: %d Hz, %d channel(s), read as 16 kHz mono", name, rate, channels)
    except av.FFmpegError as error:
        cause = "the audio is damaged or cut short" if samples else "not a readable audio file"
        raise ValueError(f"{name}: {cause} ({error.strerror})") from None
    if not samples:
        raise ValueError(f"{name}: the file holds no samples")


def _too_long(name: str) -> ValueError:
    return ValueError(f"{name}: longer than the limit of {MAX_HOURS} hours; split it")


def _understates_its_length(file: BinaryIO) -> bool:
    """Whether a WAV's samples go on past their stated end, as when it was written to a pipe.

    FFmpeg would stop there. Told never to, it would play the tags at the end of an honest file.
    """
    if not re.fullmatch(b"RIFF....WAVE", file.read(12), re.DOTALL):
        return False
    for _ in range(100):
        kind, size = file.read(4), int.from_bytes(file.read(4), "little")
        after = file.seek(size, os.SEEK_CUR)
        if kind == b"data":
            following, left = file.read(9), file.seek(0, os.SEEK_END) - after
            # A chunk of odd length should have a byte of padding, and sometimes has none.
            starts = [following[1:], following[:8]] if size % 2 else [following[:8]]
            return left > 9 and not any(_is_tag(header, left) for header in starts)
        file.seek(size % 2, os.SEEK_CUR)
    return False


def _is_tag(header: bytes, room: int) -> bool:
    is_chunk = re.fullmatch(rb"[\w ]{4}", header[:4]) and int.from_bytes(header[4:], "little") <= room
    return bool(is_chunk) or header.startswith(_TAGS)


def _frames(packets: Iterable[av.Packet]) -> Iterator[Any]:
    for packet in packets:
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # Joining MP3 files leaves tags between their frames. Anything else would lose audio.
            if not bytes(packet).startswith(_TAGS):
                raise


def _to_mono_16k(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    # A resampler serves one input format, and a file joined from two can change it midway.
    for _, run in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        # FFmpeg's own downmix of floats is 3 dB too loud and drops some channels, so average here.
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=4 * SAMPLE_RATE)
        for frame in chain(run, [None]):
            for piece in resampler.resample(frame):
                yield piece.to_ndarray().reshape(piece.samples, -1).mean(axis=1)


def _finite(wave: Tensor, name: str) -> Tensor:
    if len(wave) and not torch.stack(wave.aminmax()).isfinite().all():
        raise ValueError(f"{name}: some samples are NaN or infinite")
    return wave
