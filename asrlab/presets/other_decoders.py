"""Other decoders, and a second pass, each at a classroom size and at its paper's."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context
from asrlab.models import DecoderConfig, Search, TransducerConfig
from asrlab.presets.recipes import (
    FULL_SCALE,
    JOINT_FULL_SCALE,
    JOINT_LIGHT,
    LIGHT_CONVOLVING,
    LIGHT_TRANSFORMER,
    transformer,
)
from asrlab.presets.values import Preset

_PYRAMID = EncoderConfig(
    128,
    3,
    block=("blstm",),
    positions="none",
    front_end="stack",
    stack=(2, 2),
    halve_before=(1,),
    pyramid=True,
    dropout=0.0,
)

LAS = (  # Chan 2015
    Preset(
        "las",
        _PYRAMID,
        replace(JOINT_LIGHT, guidance=0.1),
        DecoderConfig(1, kind="lstm", heads=1),
        search=Search("attention", 10, length_penalty=1.0),
    ),
    Preset(
        "las",
        replace(_PYRAMID, width=512, layers=4, stack=(1, 1), halve_before=(1, 2), dropout=0.1),
        replace(FULL_SCALE, ctc=0.0, label_dropout=0.1),
        DecoderConfig(2, kind="lstm", heads=1),
        search=Search("attention", 32, length_penalty=1.0),
    ),
)

LASO = (  # Bai 2020
    Preset(
        "laso",
        replace(LIGHT_CONVOLVING, causal=False, kernel=15, conv_norm="batch"),
        replace(JOINT_LIGHT, steps=9000, weight_decay=0.3, ctc=0.5, guidance=0.3),
        DecoderConfig(1, kind="parallel"),
        search=Search("attention", 1),
        subwords=400,
    ),
    Preset(
        "laso",
        replace(transformer(512, 6, 8), channels=32, positions="absolute"),
        replace(JOINT_FULL_SCALE, ctc=0.0),
        DecoderConfig(6, kind="parallel", summariser=4, length=60),
        search=Search("attention", 1),
        subwords=4000,
    ),
)

SMAD = (  # Zhou 2020
    Preset(
        "smad",
        replace(LIGHT_TRANSFORMER, layers=3),
        JOINT_LIGHT,
        DecoderConfig(3, kind="mixed"),
        search=Search("joint", 10, ctc=0.3),
    ),
    Preset(
        "smad",
        replace(transformer(256, 12, 4), positions="absolute"),
        JOINT_FULL_SCALE,
        DecoderConfig(6, kind="mixed"),
        search=Search("joint", 10, ctc=0.3),
    ),
)

TWO_PASS = (  # Li 2020, with the word times of Sainath 2020
    Preset(
        "two-pass",
        LIGHT_CONVOLVING,
        replace(JOINT_LIGHT, steps=6000, second_pass=0.4, word_errors=0.1),
        DecoderConfig(encoder_layers=1, timing=True),
        TransducerConfig(joiner=48),
        Search("rescore", 4, margin=8),
    ).under(Context(4, 32)),
    Preset(
        "two-pass",
        EncoderConfig(640, 8, 8, ("lstm",), positions="none", channels=64),
        replace(JOINT_FULL_SCALE, second_pass=0.4, word_errors=0.1),
        DecoderConfig(4, encoder_layers=2, read_every=2, timing=True),
        TransducerConfig(layers=2, width=640, embedding=128, joiner=640),
        Search("rescore", 4, ctc=0),
        4096,
    ),
)
