"""One turn's speech, with less echo and without the other speakers.

Each turn is treated alone, with a few seconds around it, so memory does not grow and people may move.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import binary_closing, uniform_filter1d
from torch import Tensor

from asrlab.audio import SAMPLE_RATE
from asrlab.extras import import_extra
from asrlab.meeting.microphones import Microphone
from asrlab.meeting.separation import ban, beamformer, covariances, guided_masks
from asrlab.meeting.turns import Turn
from asrlab.meeting.values import Pipeline

_SIZE, _HOP = 1024, 256  # samples
_AROUND = 5.0  # seconds on each side that help to learn the room
_MARGIN = 0.2  # seconds kept beyond the speech
_SPEAKING = 0.15  # the share of a frame's bins that are a speaker's, while they speak
_BANDS_AT_ONCE = 64


def enhance(
    microphones: Sequence[Microphone], turn: Turn, turns: Sequence[Turn], pipeline: Pipeline | None = None
) -> tuple[Turn, Tensor]:
    """The turn, with its ends where they are then found, and its samples. `turns` are the meeting's."""
    pipeline, used = pipeline or Pipeline(), _recording(microphones, turn)
    start = max(turn.start - _AROUND, min(turn.start, max(one.start for one in used)))
    end = min(turn.end + _AROUND, max(turn.end, min(one.end for one in used)))
    waves = torch.from_numpy(np.stack([one.read(start, end) for one in used]))
    # Silence would have no direction.
    waves += 1e-6 * torch.randn(waves.shape, generator=torch.Generator().manual_seed(0))
    window = torch.hann_window(_SIZE)
    spectra = torch.stft(waves, _SIZE, _HOP, window=window, pad_mode="constant", return_complex=True)
    spectra = spectra.permute(1, 2, 0).contiguous()
    spectra = dereverberate(spectra) if pipeline.dereverberate else spectra
    times, room = (
        start + np.arange(spectra.shape[1]) * _HOP / SAMPLE_RATE,
        _room(turn, turns, pipeline.overlap),
    )

    if pipeline.separate and len(used) > 1:
        active = _guide(turn, turns, times, pipeline.overlap)
        masks = torch.cat([guided_masks(bands, active)[:, 0] for bands in spectra.split(_BANDS_AT_ONCE)])
        turn = _speaking(turn, masks, times, room)
        during = torch.from_numpy((turn.start <= times) & (times <= turn.end))
        speech, noise = (
            covariances(spectra, share * during).to(torch.cdouble) for share in (masks, 1 - masks)
        )
        weights = beamformer(speech, noise)
        weights = weights * ban(weights, noise)[:, None] if pipeline.post_filter else weights
        heard = (spectra @ weights.conj().to(spectra)[..., None])[..., 0]
    else:
        during = torch.from_numpy((turn.start <= times) & (times <= turn.end))
        heard = spectra[:, :, spectra[:, during].abs().square().sum((0, 1)).argmax()]
    turn = replace(
        turn, start=max(start, room[0], turn.start - _MARGIN), end=min(end, room[1], turn.end + _MARGIN)
    )
    wave = torch.istft(heard, _SIZE, _HOP, window=window, length=waves.shape[1])
    return turn, wave[round((turn.start - start) * SAMPLE_RATE) : round((turn.end - start) * SAMPLE_RATE)]


def dereverberate(spectra: Tensor) -> Tensor:
    """WPE (Nakatani 2010) takes from each frame what can be predicted from those 32 to 144 ms before it."""
    dry = wpe()(spectra.mT.contiguous().numpy(), taps=8, delay=2, iterations=2)
    return torch.from_numpy(dry).mT.contiguous()


def wpe() -> Callable[..., np.ndarray]:
    return import_extra("nara_wpe.wpe", "removing echoes").wpe_v8


def _recording(microphones: Sequence[Microphone], turn: Turn) -> list[Microphone]:
    """Those that hear about as much of the turn as any does."""
    times = np.arange(turn.start, turn.end, 0.01)
    heard = [np.isfinite(one.loudness(times)).sum() for one in microphones]
    return [one for one, count in zip(microphones, heard, strict=True) if count >= 0.95 * max(heard)]


def _room(turn: Turn, turns: Sequence[Turn], overlap: float) -> tuple[float, float]:
    """How far the turn may grow: half-way to the same speaker's next, so that no word is heard twice."""
    own = [one for one in turns if one.speaker == turn.speaker]
    return (
        max([turn.start - overlap, *((one.end + turn.start) / 2 for one in own if one.end <= turn.start)]),
        min([turn.end + overlap, *((one.start + turn.end) / 2 for one in own if one.start >= turn.end)]),
    )


def _guide(turn: Turn, turns: Sequence[Turn], times: np.ndarray, overlap: float) -> Tensor:
    """[K, T]: when the turn's speaker may be speaking, then each other who is near, and last the noise."""
    active = {turn.speaker: np.zeros(len(times), bool)}
    for one in (turn, *turns):
        if one.start < times[-1] and times[0] < one.end:
            active[one.speaker] = active.get(one.speaker, False) | (
                (one.start - overlap <= times) & (times <= one.end + overlap)
            )
    return torch.from_numpy(np.stack([*active.values(), np.ones(len(times), bool)]))


def _speaking(turn: Turn, masks: Tensor, times: np.ndarray, room: tuple[float, float]) -> Turn:
    """The turn, grown for as long as its speaker holds enough of the bins, by the masks [F, T]."""
    frames = round(0.25 * SAMPLE_RATE / _HOP)
    share = uniform_filter1d(masks[8 : len(masks) // 2].mean(0).numpy(), frames)  # 125 Hz to 4 kHz
    silent = times[~binary_closing(share > _SPEAKING, np.ones(2 * frames)) & (share <= _SPEAKING)]
    before, after = silent[silent <= turn.start], silent[silent >= turn.end]
    return replace(turn, start=float(before.max(initial=room[0])), end=float(after.min(initial=room[1])))
