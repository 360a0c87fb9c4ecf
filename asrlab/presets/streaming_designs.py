"""More ways to stream, each at a classroom size and at its paper's."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context
from asrlab.models import DecoderConfig, Search
from asrlab.presets.recipes import (
    FULL_SCALE,
    JOINT_FULL_SCALE,
    JOINT_LIGHT,
    LIGHT,
    LIGHT_CONVOLVING,
    LIGHT_TRANSFORMER,
    transformer,
)
from asrlab.presets.values import LmRecipe, Preset, Recipe


def _acoustic_model(name: str, encoder: EncoderConfig, recipe: Recipe, subwords: int | None = None) -> Preset:
    """Their papers decode these with a language model. Here it is a trigram of the transcripts."""
    return Preset(
        name, encoder, recipe, search=Search("prefix", 32, bonus=1), subwords=subwords, lm=LmRecipe()
    )


def post_norm(encoder: EncoderConfig) -> EncoderConfig:
    """The same layers, normalised after each residual sum instead of before each part."""
    block = tuple(each for part in encoder.block if part != "norm" for each in (part, "norm"))
    return replace(encoder, block=block, pre_norm=False)


AUGMENTED_MEMORY = (  # Wu 2020, with the suppression of Shi 2020
    _acoustic_model("augmented-memory", replace(LIGHT_TRANSFORMER, suppression=0.5), LIGHT).under(
        Context(12, 4, peek=4, history="recompute", memory=4)
    ),
    _acoustic_model(
        "augmented-memory", replace(transformer(512, 24, 8), channels=64, suppression=0.5), FULL_SCALE
    ).under(Context(32, 16, peek=8, history="recompute", memory=64)),
)

CONTEXTUAL_BLOCK = (  # Tsunoo 2019
    _acoustic_model("contextual-block", LIGHT_TRANSFORMER, LIGHT).under(
        _INHERITING := Context(8, 4, peek=4, history="recompute", inherit=True)
    ),
    _acoustic_model("contextual-block", transformer(256, 12, 4), FULL_SCALE).under(_INHERITING),
)

TRANSFORMER_XL = (  # Lu 2020
    _acoustic_model("transformer-xl", LIGHT_TRANSFORMER, LIGHT).under(Context(16, 16, history="detach")),
    _acoustic_model(
        "transformer-xl",
        replace(transformer(624, 12, 8), front_end="vgg", pool=(2, 1), channels=64),
        FULL_SCALE,
    ).under(Context(40, 40, history="detach")),
)

_TDS = EncoderConfig(
    144, 8, 12, ("tds", "ff"), 2, "relu", "none", kernel=9, ahead=1, channels=16, dropout=0.0
)

TDS = (  # Pratap 2020
    _acoustic_model("tds", post_norm(_TDS), LIGHT),
    _acoustic_model(
        "tds",
        post_norm(
            replace(
                _TDS,
                width=1840,
                layers=14,
                heads=80,
                expansion=1,
                kernel=11,
                ahead=0,
                channels=64,
                dropout=0.1,
                halve_before=(2,),
            )
        ),
        FULL_SCALE,
        5000,
    ),
)

SCOUT = (  # Wang 2020
    Preset(
        "scout",
        replace(LIGHT_CONVOLVING, scout=1),
        JOINT_LIGHT,
        DecoderConfig(attention="scouted"),
        search=Search("triggered", 6, margin=7, bonus=0.5, ctc=0.3),
    ).under(Context(16, 16, scout=0.5)),
    Preset(
        "scout",
        replace(transformer(512, 12, 8), scout=12),
        JOINT_FULL_SCALE,
        DecoderConfig(6, "scouted"),
        search=Search("triggered", 10, bonus=2),
        subwords=5000,
    ).under(Context(50, scout=0.9)),
)

MOCHA = (  # Chiu 2017
    Preset(
        "mocha",
        LIGHT_CONVOLVING,
        replace(JOINT_LIGHT, guidance=0.3),
        DecoderConfig(attention="chunkwise", chunk=2),
        search=Search("joint", 10, margin=6, ctc=0.3),
    ).under(Context(1, 16, right=1)),
    Preset(
        "mocha",
        EncoderConfig(256, 4, block=("lstm",), positions="none"),
        JOINT_FULL_SCALE,
        DecoderConfig(1, "chunkwise", chunk=2),
        search=Search("attention", 1),
    ),
)

SCAMA = (  # Zhang 2020
    Preset(
        "scama",
        LIGHT_CONVOLVING,
        JOINT_LIGHT,
        DecoderConfig(attention="counted", chunk=8),
        search=Search("joint", 10, margin=6, ctc=0.3),
    ).under(Context(8, 32)),
    Preset(
        "scama",
        replace(
            transformer(512, 6, 8),
            block=LIGHT_CONVOLVING.block,
            causal=True,
            kernel=11,
            front_end="stack",
            stack=(7, 6),
        ),
        JOINT_FULL_SCALE,
        DecoderConfig(3, "counted", chunk=10),
        search=Search("attention", 10),
        subwords=4000,
    ).under(Context(10)),
)

INCREMENTAL = (  # Nguyen 2020
    Preset(
        "incremental",
        LIGHT_TRANSFORMER,
        replace(JOINT_LIGHT, constraint=0.3),
        DecoderConfig(),
        search=Search("incremental", 4, margin=4, ctc=0.3),
    ).under(Context(8, 16)),
    Preset(
        "incremental",
        EncoderConfig(1024, 6, block=("lstm",), positions="none"),
        replace(JOINT_FULL_SCALE, constraint=0.05),
        DecoderConfig(kind="lstm", heads=1),
        search=Search("incremental", 8, ctc=0, look_ahead=5, every=6),
        subwords=4000,
    ),
)
