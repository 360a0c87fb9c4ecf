"""Whole systems from different papers, brought to one size and one budget."""

from bisect import bisect
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

from asrlab.corpora import Characters
from asrlab.masks import Context
from asrlab.models import DecoderConfig, Recogniser, Search
from asrlab.presets import Preset, preset
from asrlab.presets.recipes import FULL_SCALE
from asrlab.presets.streaming_designs import post_norm
from asrlab.studies.bases import QUICK, QUICK_TRANSFORMER
from asrlab.studies.values import Claim, Study, Variant

_LETTERS = Characters((" ", *ascii_lowercase))


def matched(system: Preset, size: str, steps: int = QUICK.steps) -> Preset:
    """On the common schedule, at the width that comes nearest to the common number of parameters.

    None has a language model, and each keeps its own windows, loss terms and search.
    """
    parameters, common = (0.3e6, replace(QUICK, steps=steps)) if size == "classroom" else (50e6, FULL_SCALE)
    system = replace(_shallow(system) if size == "classroom" else system, lm=None).with_recipe(
        **{name: getattr(common, name) for name in ("steps", "rate", "warm_up", "weight_decay", "noises")},
        batching=replace(common.batching, contexts=system.recipe.batching.contexts),
    )

    def at(width: int) -> Preset:
        return system.with_encoder(width=width, heads=width // 8 if "tds" in system.encoder.block else 4)

    def excess(width: int) -> float:
        model = Recogniser.empty(at(width).model_config(_LETTERS))
        return sum(weight.numel() for weight in model.parameters()) - parameters

    widths = range(8, 256 if size == "classroom" else 4096, 8)
    above = bisect(widths, 0.0, key=excess)
    return at(min(widths[max(0, above - 1) : above + 1], key=lambda width: abs(excess(width))))


def _shallow(system: Preset) -> Preset:
    """Few layers and a beam of 4. Every encoder with attention gets the same plain layers, so that a
    convolution decides nothing. Heads train beside CTC, as alone they are slow to find the alignment.
    """
    encoder, decoder, transducer, search = system.encoder, system.decoder, system.transducer, system.search
    encoder = replace(encoder, layers=min(encoder.layers, 4), channels=min(encoder.channels, 16))
    if "att" in encoder.block:
        kept = ("suppression", "front_end", "channels", "halve_before", "scout")
        encoder = replace(QUICK_TRANSFORMER.encoder, **{name: getattr(encoder, name) for name in kept})
    return replace(
        system.with_recipe(ctc=0.3 if decoder or transducer else 1.0),
        encoder=encoder,
        decoder=decoder and replace(decoder, layers=2 if decoder.kind == "mixed" else 1),
        transducer=transducer and replace(transducer, layers=1, joiner=48),
        search=replace(search, beam=min(search.beam, 4), bonus=0 if system.lm else search.bonus),
    )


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
        "LSTM transducer": "lstm-transducer",
        "RNA": "rna",
        "neural transducer": "neural-transducer",
    }
    eighths = system("conv-transformer-transducer").with_recipe(
        rate=3e-3 if size == "classroom" else FULL_SCALE.rate
    )
    adjusted = {
        # Its frames of 80 ms are too few for CTC to spell in, so it writes subwords, at a lower rate.
        "conv-Transformer transducer": replace(eighths, subwords=eighths.subwords or 64),
        # On so short a schedule, the first pass needs most of the steps.
        "two-pass": system("two-pass").with_recipe(second_pass=0.2),
    }
    return Study(
        "streaming-designs",
        [
            Variant("Transformer-XL", xl, 21.0, "arXiv:2005.09684, 65,000 hours of English, dev WER"),
            Variant("XL, post-norm", replace(xl, encoder=post_norm(xl.encoder))),
            Variant("TDS", system("tds"), 13.19, "arXiv:2001.09727, Table 2, vid-clean WER"),
            Variant("plain blocks", forgetful(blocks), 7.5, **tsunoo),
            Variant("contextual blocks", blocks, 5.7, **tsunoo),
            Variant("augmented memory", memory.with_encoder(suppression=None), 7.08, **was),
            Variant("memory with suppression", memory, 6.71, **was),
            Variant("MoChA", system("mocha"), 11.5, **zhang),
            Variant("SCAMA", system("scama"), 10.4, **zhang),
            Variant("triggered", system("triggered"), baseline="triggered"),
            *(Variant(name, system(own), baseline="triggered") for name, own in others.items()),
            *(Variant(name, own, baseline="triggered") for name, own in adjusted.items()),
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
    li: dict[str, Any] = {
        "source": "arXiv:2008.13093, Table 2, voice search test WER",
        "baseline": "first pass",
    }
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
