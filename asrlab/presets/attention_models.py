"""Systems with an attention decoder, each at a classroom size and at its paper's."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context
from asrlab.models import DecoderConfig, Search
from asrlab.presets.recipes import CLASSROOM, FULL_SCALE, JOINT_FULL_SCALE, SMALL_TRANSFORMER, transformer
from asrlab.presets.values import Preset

_JOINT_CLASSROOM = replace(CLASSROOM, ctc=0.3, smoothing=0.1)

SPEECH_TRANSFORMER = (  # Dong 2018
    Preset(
        "speech-transformer",
        replace(SMALL_TRANSFORMER, front_end="speech-transformer", channels=16),
        replace(CLASSROOM, steps=8000, ctc=0.0, smoothing=0.1),
        DecoderConfig(),
        search=Search("attention", beam=10, length_penalty=1.0),
    ),
    Preset(
        "speech-transformer",
        replace(
            transformer(256, 6, 4, 1024), front_end="speech-transformer", channels=64, positions="absolute"
        ),
        replace(FULL_SCALE, ctc=0.0, smoothing=0.2, neighbours=True),
        DecoderConfig(6),
        search=Search("attention", beam=10, length_penalty=1.0),
    ),
)

HYBRID = (  # Watanabe 2017
    Preset(
        "hybrid", SMALL_TRANSFORMER, _JOINT_CLASSROOM, DecoderConfig(), search=Search("joint", 10, ctc=0.3)
    ),
    Preset(
        "hybrid",
        replace(transformer(256, 12, 4), positions="absolute"),
        JOINT_FULL_SCALE,
        DecoderConfig(6),
        search=Search("joint", 10, ctc=0.3),
    ),
)

CHUNK_SAE = (  # Miao 2020, with state reuse; history="recompute" is without
    Preset(
        "chunk-sae",
        SMALL_TRANSFORMER,
        replace(_JOINT_CLASSROOM, steps=6000, guidance=0.3),
        DecoderConfig(attention="monotonic"),
        search=Search("joint", 10, margin=6),
    ).under(Context(8, 16, peek=4, history="detach")),
    Preset(
        "chunk-sae",
        transformer(256, 12, 4),
        JOINT_FULL_SCALE,
        DecoderConfig(6, "monotonic"),
        search=Search("joint", 10),
    ).under(Context(16, 16, peek=16, history="detach")),
)

TRIGGERED = (  # Moritz 2020
    Preset(
        "triggered",
        SMALL_TRANSFORMER,
        replace(_JOINT_CLASSROOM, steps=6000),
        DecoderConfig(2, "triggered", look_ahead=6),
        search=Search("triggered", 6, margin=7, bonus=0.5),
    ).under(Context(1, 16, right=1)),
    Preset(
        "triggered",
        transformer(512, 12, 8),
        JOINT_FULL_SCALE,
        DecoderConfig(6, "triggered", look_ahead=18),
        search=Search("triggered", 30),
        subwords=5000,
    ).under(Context(1, right=1)),
)

# Half of the batches have full context, and the others a chunk of 1 to 25 frames. The first is the default.
_DYNAMIC_CHUNKS = (Context(8), *(Context(size) for size in range(1, 26) if size != 8), *[Context()] * 25)
_RESCORE = Search("rescore", 10, ctc=1 / 3)  # attention + 0.5 · CTC

U2 = (  # Zhang 2020
    Preset(
        "u2",
        EncoderConfig(expansion=3, kernel=8, causal=True, dropout=0.0),
        _JOINT_CLASSROOM,
        DecoderConfig(),
        search=_RESCORE,
    ).under(*_DYNAMIC_CHUNKS),
    Preset(
        "u2",
        EncoderConfig(256, 12, 4, expansion=8, kernel=8, causal=True, channels=256),
        JOINT_FULL_SCALE,
        DecoderConfig(6),
        search=_RESCORE,
    ).under(*_DYNAMIC_CHUNKS),
)
