"""Models that transcribe people who talk at once (Kanda 2020)."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.models import DecoderConfig, Search
from asrlab.presets.recipes import FULL_SCALE, JOINT_LIGHT, LIGHT_CONVOLVING
from asrlab.presets.values import Preset
from asrlab.training import Batching

_KANDA = EncoderConfig(1024, 5, block=("blstm", "norm"), positions="none", front_end="stack", stack=(3, 3))

SOT = (
    Preset(
        "sot",
        replace(LIGHT_CONVOLVING, causal=False, kernel=15, channels=32),
        replace(JOINT_LIGHT, steps=10_000, noises=0, batching=Batching(seconds=80, speakers=3)),
        DecoderConfig(2),
        search=Search("attention", 4, length_penalty=1.0),
    ),
    Preset(
        "sot",
        _KANDA,
        replace(FULL_SCALE, ctc=0.0, smoothing=0.1, batching=replace(FULL_SCALE.batching, speakers=3)),
        DecoderConfig(2, kind="lstm", heads=1),
        search=Search("attention", 8, length_penalty=1.0),
    ),
)


def with_outputs(sot: Preset, count: int) -> Preset:
    """The baseline: the top layer once for each of `count` speakers, under heads that they share."""
    pit = sot.with_encoder(branches=count, shared=sot.encoder.layers - 1, per_speaker=True)
    return replace(
        pit.with_recipe(ctc=0.3, batching=replace(sot.recipe.batching, speakers=count)), name="pit"
    )


PIT = tuple(with_outputs(size, 2) for size in SOT)
