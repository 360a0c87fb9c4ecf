"""Loading, log-mel features that also stream, and augmentation."""

from asrlab.audio.augment import change_speed, spec_augment, stretch, vary_channel, warp_bands
from asrlab.audio.features import BANDS, HOP, LogMel, log_mel, mel_filters
from asrlab.audio.loading import SAMPLE_RATE, Audio, as_wave, load_audio
from asrlab.audio.writing import write_wav

__all__ = [
    "BANDS",
    "HOP",
    "SAMPLE_RATE",
    "Audio",
    "LogMel",
    "as_wave",
    "change_speed",
    "load_audio",
    "log_mel",
    "mel_filters",
    "spec_augment",
    "stretch",
    "vary_channel",
    "warp_bands",
    "write_wav",
]
