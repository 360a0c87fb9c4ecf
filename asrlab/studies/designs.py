"""Whole systems from different papers, brought to one size and one budget."""

from dataclasses import replace
from string import ascii_lowercase
from typing import Any

from asrlab.corpora import Characters
from asrlab.masks import Context
from asrlab.models import DecoderConfig, Recogniser, Search
from asrlab.presets import Preset, preset
from asrlab.presets.recipes import FULL_SCALE
from asrlab.presets.streaming_designs import post_norm
from asrlab.studies.bases import QUICK
from asrlab.studies.values import Claim, Study, Variant

_LETTERS = Characters((" ", *ascii_lowercase))


def matched(system: Preset, size: str, steps: int = QUICK.steps) -> Preset:
    """At the common width and schedule, with the encoder as deep as the common number of parameters allows.

    None has a language model, and each keeps its own windows, loss terms and search.
    """
    small = size == "classroom"
    width, parameters, common = (
        (64, 0.32e6, replace(QUICK, steps=steps)) if small else (512, 50e6, FULL_SCALE)
    )
    system = system.with_recipe(
        **{name: getattr(common, name) for name in ("steps", "rate", "warm_up", "weight_decay", "noises")},
        batching=replace(common.batching, contexts=system.recipe.batching.contexts),
        ctc=0.3 if small and (system.decoder or system.transducer) else system.recipe.ctc,
    )
    heads = width // 8 if "tds" in system.encoder.block else 4 if small else 8
    system = replace(system.with_encoder(width=width, heads=heads), lm=None)
    if small:
        system = system.with_encoder(
            channels=min(system.encoder.channels, 16), scout=min(system.encoder.scout, 1)
        )
        system = replace(
            system,
            decoder=system.decoder
            and replace(
                system.decoder, layers=min(system.decoder.layers, 2 if system.decoder.kind == "mixed" else 1)
            ),
            transducer=system.transducer and replace(system.transducer, layers=1, joiner=48),
            search=replace(
                system.search,
                beam=min(system.search.beam, 4),
                bonus=system.search.bonus * (system.search.method != "prefix"),
            ),
        )

    def count(layers: int) -> int:
        model = Recogniser.empty(system.with_encoder(layers=layers).model_config(_LETTERS))
        return sum(weight.numel() for weight in model.parameters())

    least = 1 + max(system.encoder.halve_before, default=0)
    base = count(least)
    return system.with_encoder(layers=least + max(0, round((parameters - base) / (count(least + 1) - base))))


def streaming_designs(size: str) -> Study:
    def system(name: str) -> Preset:
        return matched(preset(name, size), size)

    def forgetful(own: Preset) -> Preset:
        window = own.recipe.batching.contexts[0]
        assert isinstance(window, Context)
        return own.under(replace(window, memory=0, inherit=False))

    xl, memory, blocks = system("transformer-xl"), system("augmented-memory"), system("contextual-block")
    was: dict[str, Any] = {
        "source": "arXiv:2005.09137, Table 1, LibriSpeech test-other WER",
        "baseline": "augmented memory",
    }
    tsunoo: dict[str, Any] = {"source": "arXiv:1910.07204, WSJ eval92 WER", "baseline": "plain blocks"}
    zhang: dict[str, Any] = {"source": "arXiv:2006.01712, 20,000 hours of Mandarin, CER", "baseline": "MoChA"}
    others = {
        "Scout": "scout",
        "chunk-SAE with MTA": "chunk-sae",
        "incremental": "incremental",
        "U2": "u2",
        "VGG transducer": "vgg-transducer",
        "Transformer transducer": "transformer-transducer",
        "conv-Transformer transducer": "conv-transformer-transducer",
        "LSTM transducer": "lstm-transducer",
        "RNA": "rna",
        "neural transducer": "neural-transducer",
        "two-pass": "two-pass",
    }
    return Study(
        "streaming-designs",
        [
            Variant("Transformer-XL", xl, 21.0, "arXiv:2005.09684, 65,000 hours of English, dev WER"),
            Variant("XL, post-norm", replace(xl, encoder=post_norm(xl.encoder))),
            Variant("TDS", system("tds"), 13.19, "arXiv:2001.09727, Table 2, clean videos, WER"),
            Variant("plain blocks", forgetful(blocks), 7.5, **tsunoo),
            Variant("contextual blocks", blocks, 5.7, **tsunoo),
            Variant("augmented memory", memory.with_encoder(suppression=None), 7.08, **was),
            Variant("memory with suppression", memory, 6.71, **was),
            Variant("MoChA", system("mocha"), 11.5, **zhang),
            Variant("SCAMA", system("scama"), 10.4, **zhang),
            Variant("triggered", system("triggered"), baseline="triggered"),
            *(Variant(name, system(own), baseline="triggered") for name, own in others.items()),
        ],
        [
            Claim("Pre-norm beats post-norm.", "Transformer-XL", "XL, post-norm"),
            Claim("An inherited context vector helps blocks.", "contextual blocks", "plain blocks"),
            Claim("Suppression helps augmented memory.", "memory with suppression", "augmented memory"),
            Claim("SCAMA beats MoChA.", "SCAMA", "MoChA"),
            Claim(
                "A scout shows words sooner than a fixed look-ahead.",
                "Scout",
                "triggered",
                measure="word_delay_ms",
            ),
            Claim("It does so at no cost in accuracy.", "Scout", "triggered", alike=True),
            Claim("TDS decodes faster than an LSTM transducer.", "TDS", "LSTM transducer", measure="rtf"),
        ],
        "Every streaming system at about the same number of parameters, with no language model.",
        timed=True,
    )


def decoders(size: str) -> Study:
    def system(name: str) -> Preset:
        return matched(preset(name, size), size, steps=2000)

    def alone(own: Preset) -> Preset:
        return replace(own, search=Search("attention", own.search.beam, length_penalty=1.0))

    attention, both = alone(system("hybrid")), system("two-pass")
    assert both.decoder is not None
    plain = both.with_recipe(word_errors=0)
    recurrent = DecoderConfig(
        both.decoder.layers, kind="lstm", encoder_layers=both.decoder.encoder_layers, timing=True
    )
    smad: dict[str, Any] = {"source": "arXiv:2006.10407, Table 2, AISHELL-1 test CER"}
    laso: dict[str, Any] = {
        "source": "arXiv:2005.04862, Table 3, AISHELL-1 test CER",
        "baseline": "autoregressive",
    }
    li: dict[str, Any] = {"source": "arXiv:2008.13093, Table 2, voice search WER", "baseline": "first pass"}
    return Study(
        "decoders",
        [
            Variant("attention", attention, 5.5, **smad),
            Variant("SMAD", alone(system("smad")), 5.4, **smad),
            Variant("LAS", system("las")),
            Variant("autoregressive", attention, 6.6, **laso),
            Variant("LASO", system("laso"), 7.3, **laso),
            Variant("first pass", replace(plain, search=plain.search.by("transducer")), 6.4, **li),
            Variant("LSTM rescorer", replace(plain, decoder=recurrent), 6.0, **li),
            Variant("Transformer rescorer", plain, 5.9, **li),
            Variant("minimum word error", both, 5.7, **li),
        ],
        [
            Claim("Mixed attention beats the usual decoder.", "SMAD", "attention"),
            Claim("A Transformer beats LAS.", "attention", "LAS"),
            Claim("LASO is about as accurate as beam search.", "LASO", "autoregressive", alike=True),
            Claim("LASO is faster.", "LASO", "autoregressive", measure="rtf"),
            Claim("A second pass helps.", "Transformer rescorer", "first pass"),
            Claim(
                "A Transformer rescores as well as an LSTM.",
                "Transformer rescorer",
                "LSTM rescorer",
                alike=True,
            ),
            Claim("Minimum word error training helps it.", "minimum word error", "Transformer rescorer"),
            Claim(
                "Timing heads find starts better than emissions do.",
                "Transformer rescorer",
                "first pass",
                measure="start_error_ms",
            ),
            Claim("They find ends better too.", "Transformer rescorer", "first pass", measure="end_error_ms"),
        ],
        "Decoders at about the same number of parameters. The first five decode with attention alone.",
        timed=True,
    )
