"""Transducers, each at a classroom size and at its paper's."""

from dataclasses import replace

from asrlab.blocks import EncoderConfig
from asrlab.masks import Context
from asrlab.models import Search, TransducerConfig
from asrlab.presets.conformer_paper import CONFORMER_SIZES
from asrlab.presets.ctc_models import SMALL_CTC
from asrlab.presets.recipes import CLASSROOM, FULL_SCALE, SMALL_TRANSFORMER, transformer
from asrlab.presets.values import Preset, Recipe
from asrlab.training import Batching


def _classroom(name: str, encoder: EncoderConfig, transducer: TransducerConfig, steps: int = 4000) -> Preset:
    recipe = replace(CLASSROOM, steps=steps, ctc=0.0)
    return Preset(name, encoder, recipe, transducer=transducer, search=Search("transducer", 4, margin=6))


def _paper(
    name: str, encoder: EncoderConfig, transducer: TransducerConfig, subwords: int | None = None
) -> Preset:
    search = Search("transducer", 10, margin=6)
    return Preset(name, encoder, replace(FULL_SCALE, ctc=0.0), None, transducer, search, subwords)


_LSTM_PREDICTOR = TransducerConfig(layers=2, width=700, embedding=128, joiner=640, activation="relu")
_SMALL_LSTM = EncoderConfig(128, 3, block=("lstm",), positions="none", dropout=0.0)
_LSTM = EncoderConfig(1024, 5, block=("lstm",), positions="none", channels=64)

# The quickest way to a fair model of an hour or so of speech. The CTC head finds the alignment early.
SMALL_TRANSDUCER = Preset(
    "small-transducer",
    SMALL_CTC.encoder,
    Recipe(steps=3200, rate=1e-2, batching=Batching(seconds=25, joined=0.6), ctc=0.3, label_dropout=0.15),
    transducer=TransducerConfig(joiner=48),
    search=Search("transducer", 4, margin=6),
)

CONFORMER_TRANSDUCER = (  # Gulati 2020, size S
    _classroom(
        "conformer-transducer",
        EncoderConfig(expansion=3, conv_norm="batch", dropout=0.0),
        TransducerConfig(),
        6000,
    ),
    _paper(
        "conformer-transducer",
        CONFORMER_SIZES["S"],
        TransducerConfig(width=320, embedding=320, joiner=320),
        1000,
    ),
)

VGG_TRANSDUCER = (  # Yeh 2019
    _classroom(
        "vgg-transducer",
        replace(SMALL_TRANSFORMER, layers=4, front_end="vgg", channels=8),
        TransducerConfig(activation="relu"),
    ).under(Context(1, 32, right=2)),
    _paper(
        "vgg-transducer",
        replace(transformer(512, 12, 8), front_end="vgg", channels=64, positions="none"),
        _LSTM_PREDICTOR,
        256,
    ).under(Context(1, 32, right=4)),
)

TRANSFORMER_TRANSDUCER = (  # Zhang 2020
    _classroom(
        "transformer-transducer",
        replace(SMALL_TRANSFORMER, front_end="stack"),
        TransducerConfig("transformer", 2, left=2),
    ).under(Context(1, 10, right=2)),
    _paper(
        "transformer-transducer",
        replace(transformer(512, 18, 8), front_end="stack"),
        TransducerConfig("transformer", 2, 512, 512, left=2, joiner=512),
    ).under(Context(1, 10, right=2)),
)

CONV_TRANSFORMER_TRANSDUCER = (  # Huang 2020
    _classroom(
        "conv-transformer-transducer",
        replace(SMALL_TRANSFORMER, layers=5, front_end="interleaved", channels=8, halve_before=(1, 2)),
        TransducerConfig("transformer", left=16, activation="relu"),
    ).under(Context(1, 32)),
    _paper(
        "conv-transformer-transducer",
        replace(transformer(512, 12, 8), front_end="interleaved", channels=32, halve_before=(2, 4)),
        TransducerConfig("transformer", 4, 512, 128, left=16, joiner=512, activation="relu"),
        4000,
    ).under(Context(1, 32)),
)

LSTM_TRANSDUCER = (  # after Graves 2012
    _classroom("lstm-transducer", _SMALL_LSTM, TransducerConfig()),
    _paper("lstm-transducer", _LSTM, _LSTM_PREDICTOR, 256),
)

RNA = (  # after Sak 2017
    _classroom("rna", _SMALL_LSTM, TransducerConfig(monotonic=True)),
    _paper("rna", _LSTM, replace(_LSTM_PREDICTOR, monotonic=True)),
)

NEURAL_TRANSDUCER = (  # after Jaitly 2016
    _classroom("neural-transducer", _SMALL_LSTM, TransducerConfig(block=4)),
    _paper("neural-transducer", _LSTM, replace(_LSTM_PREDICTOR, block=4)),
)
