"""One model for many languages, and one for sentences that change language."""

from dataclasses import replace

import torch

from asrlab.blocks import CONFORMER, EncoderConfig
from asrlab.corpora import Characters
from asrlab.models import DecoderConfig, Recogniser, Search
from asrlab.presets.recipes import FULL_SCALE, JOINT_FULL_SCALE, JOINT_LIGHT, LIGHT_CONVOLVING, transformer
from asrlab.presets.transfer import inherit
from asrlab.presets.values import Preset
from asrlab.training import Batching

_JOINT = Search("joint", 4, ctc=0.5)
_LI_LANGUAGES = "ar-eg ar-gulf bn-bd en-in en-us es-es es-us hi-in hu-hu mr-in ms-my pt-br ru-ru tr-tr zh-tw"
_LI_ENCODER = EncoderConfig(
    512,
    17,
    8,
    positions="none",
    front_end="stack",
    stack=(3, 3),
    halve_before=(4,),
    pyramid=True,
    doubled=True,
    languages=tuple(_LI_LANGUAGES.split()),
    one_hot=True,
)
_LI = Preset(
    "multilingual",
    replace(_LI_ENCODER, width=768),
    replace(
        FULL_SCALE, ctc=0.0, steps=200_000, warm_up=0.05, rate=1e-2, optimiser="adafactor", weight_decay=0
    ),
    DecoderConfig(12),
    search=Search("attention", 8, length_penalty=1.0),
)

MULTILINGUAL = (  # Li 2021. In class, frames go from 20 to 40 ms: the paper's 60 are too few for CTC.
    Preset(
        "multilingual",
        replace(
            _LI_ENCODER,
            width=96,
            layers=4,
            heads=4,
            expansion=2,
            stack=(4, 2),
            halve_before=(1,),
            doubled=False,
            languages=(),
            dropout=0.0,
        ),
        replace(JOINT_LIGHT, ctc=0.5, noises=0, batching=Batching(seconds=32)),
        DecoderConfig(1),
        search=_JOINT,
    ),
    _LI,
)


def multilingual_sizes() -> dict[str, Preset]:
    """The paper's models, by its names for them. Their LSTM decoders are only roughly its shape."""

    def sized(encoder: tuple[int, int], decoder: tuple[int, int] = (12, 768)) -> Preset:
        head = DecoderConfig(decoder[0], width=decoder[1])
        return replace(_LI.with_encoder(layers=encoder[0], width=encoder[1]), decoder=head)

    recurrent = replace(
        _LI.with_encoder(width=512).with_recipe(optimiser="adamw", rate=3e-4),
        decoder=DecoderConfig(2, kind="lstm", heads=4, width=640),
    )
    return {
        "146M": recurrent,
        "220M": recurrent.with_encoder(block=(*CONFORMER, "adapter"), one_hot=False, bottleneck=256),
        "370M (B0)": _LI,
        "500M": sized((22, 640)),
        "1B (E1)": sized((61, 768)),
        "1B (E2)": sized((17, 1408)),
        "1B (E3)": sized((33, 1024)),
        "1B (E5)": sized((17, 768), (76, 768)),
        "1B (E6)": sized((17, 768), (12, 1920)),
        "10B": sized((86, 2048)),
    }


MULTI_ENCODER_DECODER = (  # Zhou 2020
    Preset(
        "multi-encoder-decoder",
        replace(LIGHT_CONVOLVING, width=64, causal=False, branches=2),
        replace(JOINT_LIGHT, noises=0),
        DecoderConfig(1, branches=2),
        search=_JOINT,
    ),
    Preset(
        "multi-encoder-decoder",
        replace(transformer(256, 12, 4), positions="absolute", branches=2),
        JOINT_FULL_SCALE,
        DecoderConfig(6, branches=2),
        search=Search("joint", 10, ctc=0.3),
    ),
)


def one_branch(preset: Preset) -> Preset:
    """What each branch is pretrained as."""
    return replace(
        preset.with_encoder(branches=1), decoder=preset.decoder and replace(preset.decoder, branches=1)
    )


def side_by_side(preset: Preset, first: Recogniser, second: Recogniser) -> Recogniser:
    """A model to `start` the preset from, with these as its branches. What it has once is the first's.

    It writes the characters of both.
    """
    if first.config.merges or second.config.merges or preset.subwords:
        raise ValueError("models are put side by side in characters, not subwords")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = Recogniser(
            preset.model_config(Characters.from_texts(first.config.symbols + second.config.symbols))
        )
    for branch, own in [(1, second), (0, first)]:
        inherit(model, own, branch=branch)
    return model
