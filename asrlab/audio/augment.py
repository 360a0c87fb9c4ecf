"""Augmentation. All but `change_speed` work on log-mel batches [B, T, bands], on their device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.audio.features import FLOOR
from asrlab.audio.loading import SAMPLE_RATE, resample

_NATS_PER_DB = math.log(10) / 10


def change_speed(wave: Tensor, factor: float) -> Tensor:
    """Speed perturbation (Ko 2015): play samples [N] `factor` times as fast, so pitch rises too.

    Training gets the same two effects from cached features, with `stretch` and `warp_bands`.
    """
    if not 0.25 <= factor <= 4:
        raise ValueError(f"the speed factor must be between 0.25 and 4, not {factor}")
    return resample(wave, round(SAMPLE_RATE * factor))


def stretch(features: Tensor, speeds: Tensor, frames: int) -> Tensor:
    """Play each utterance `speeds` [B] times as fast, without changing its pitch: [B, frames, bands]."""
    source = torch.arange(frames, device=features.device) * speeds[:, None]
    return _interpolate(features, source[:, :, None], dim=1)


def warp_bands(features: Tensor, most: float) -> Tensor:
    """Stretch each utterance's frequency axis by up to ±`most`, as a different vocal tract would."""
    return scale_bands(features, 1 + most * _uniform(-1, 1, features, len(features)))


def scale_bands(features: Tensor, factors: Tensor) -> Tensor:
    """Band b takes what was in band b times the utterance's factor [B]."""
    source = torch.arange(features.shape[2], device=features.device) * factors[:, None, None]
    return _interpolate(features, source, dim=2)


def spec_augment(
    features: Tensor,
    lengths: Tensor,
    bands: int = 15,
    frames: int = 10,
    masks_per_second: float = 1.0,
    fill: Tensor | None = None,
) -> Tensor:
    """SpecAugment (Park 2019): hide two runs of up to `bands` bands, and runs of up to `frames` frames.

    Hidden cells become `fill` [bands]; by default, the utterance's own mean.
    """
    count, total, width = features.shape
    most = math.ceil(masks_per_second * total / 100)
    wanted = masks_per_second * lengths[:, None] / 100 + _uniform(-1, 0, features, count, 1)
    in_use = torch.arange(most, device=features.device) < wanted
    real = torch.arange(total, device=features.device) < lengths[:, None]
    # A short utterance must keep most of its frames.
    widest = (lengths[:, None] // 5).clamp(max=frames) * in_use
    hidden_frames = _random_runs(widest, lengths[:, None], total)
    hidden_bands = _random_runs(lengths.new_full((count, 2), min(bands, width)), width, width)
    if fill is None:
        fill = features.where(real[..., None], 0).sum(1, keepdim=True) / lengths.clamp(min=1)[:, None, None]
    hidden = (hidden_frames[:, :, None] | hidden_bands[:, None, :]) & real[..., None]
    return torch.where(hidden, fill, features)


def vary_channel(features: Tensor, gain_db: float, rough_share: float) -> Tensor:
    """Imitate other microphones and rooms.

    Every utterance gets a gain of up to ±`gain_db` and a smooth equaliser a third as strong.
    Each of echo, steady noise and a lost top end then reaches about `rough_share` of them
    (the last, a third of that).
    """
    count, _, bands = features.shape

    def draw(low: float, high: float) -> Tensor:
        return _uniform(low, high, features, count, 1, 1)

    def curve(db: float) -> Tensor:
        knots = _uniform(-db, db, features, count, 1, 5)
        return F.interpolate(knots, bands, mode="linear", align_corners=True) * _NATS_PER_DB

    power = (features.exp() - FLOOR).clamp(min=0)
    if rough_share:
        # A room adds a tail that dies away by 60 dB in 0.15 to 0.7 s.
        lag = torch.arange(1, 33, device=features.device)
        tail = (-60 * _NATS_PER_DB * lag / draw(15, 70)).exp()
        tail = tail / tail.sum(2, keepdim=True) * draw(0, 0.5) * (draw(0, 1) < rough_share)
        echo = F.conv2d(F.pad(power, (0, 0, len(lag), -1))[None], tail.flip(2)[..., None], groups=count)[0]
        loudness = power.mean((1, 2), keepdim=True)
        level = curve(10) - draw(15, 45) * _NATS_PER_DB + 0.6 * torch.randn_like(power)
        power = power + echo + loudness * level.exp() * (draw(0, 1) < rough_share)
        # Band 62 is near 4 kHz, where telephone speech ends.
        top = torch.where(draw(0, 1) < rough_share / 3, draw(0.72, 1) * bands, 2 * bands)
        power = power * (-3 * (torch.arange(bands, device=features.device) - top).clamp(min=0)).exp()
    return (power * (draw(-gain_db, gain_db) * _NATS_PER_DB + curve(gain_db / 3)).exp() + FLOOR).log()


def _uniform(low: float, high: float, like: Tensor, *shape: int) -> Tensor:
    return torch.empty(shape, device=like.device).uniform_(low, high)


def _interpolate(values: Tensor, source: Tensor, dim: int) -> Tensor:
    """Read `values` at fractional indices along one axis; `source` broadcasts along the others."""
    shape = [*values.shape[:dim], source.shape[dim], *values.shape[dim + 1 :]]
    below, above = (
        values.gather(dim, (source.long() + step).clamp(max=values.shape[dim] - 1).expand(shape))
        for step in (0, 1)
    )
    return below.lerp_(above, source.frac())


def _random_runs(widest: Tensor, extent: Tensor | int, size: int) -> Tensor:
    """[B, size], True inside any of the runs, each up to `widest` [B, runs] long and within `extent`."""
    widths = (_uniform(0, 1, widest, *widest.shape) * (widest + 1)).floor()
    starts = (_uniform(0, 1, widest, *widest.shape) * (extent - widths + 1)).floor()
    offsets = torch.arange(size, device=widest.device) - starts[..., None]
    return ((offsets >= 0) & (offsets < widths[..., None])).any(dim=1)
