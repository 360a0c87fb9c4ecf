"""What one model gains and loses by holding many languages."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from asrlab.blocks import CONFORMER
from asrlab.corpora import Characters
from asrlab.models import Recogniser
from asrlab.presets import Preset, one_branch, preset
from asrlab.studies.bases import BRIEF, going_on
from asrlab.studies.lineage import Earlier, Lineage
from asrlab.studies.values import Claim, Study, Variant
from asrlab.training import Batching

# Sizes are matched for a corpus like this one.
_LANGUAGES = ("cs", "de", "es", "it", "nl", "ru")
_SYMBOLS = Characters(tuple(map(chr, range(97, 197))))


def _parameters(system: Preset) -> int:
    model = Recogniser.empty(system.model_config(_SYMBOLS, None, system.encoder.languages or _LANGUAGES))
    return sum(weight.numel() for weight in model.parameters())


def _nearest(make: Callable[[int], Preset], choices: range, parameters: float) -> Preset:
    above = bisect(choices, parameters, key=lambda choice: _parameters(make(choice)))
    return min(
        map(make, choices[max(0, above - 1) : above + 1]), key=lambda one: abs(_parameters(one) - parameters)
    )


def _quick(name: str, size: str, steps: int, seconds: float) -> Preset:
    own = preset(name, size)
    if size != "classroom":
        return own
    recipe = replace(BRIEF, steps=steps, smoothing=0.1, batching=Batching(seconds))
    return replace(own.with_encoder(width=64, heads=2), recipe=recipe)


def multilingual(size: str) -> Study:
    base = _quick("multilingual", size, steps=1500, seconds=32)
    encoder, decoder, small = base.encoder, base.decoder, _parameters(base)
    assert decoder is not None
    large, unit = 2.7 * small, 2 * encoder.heads
    layers, widths = range(encoder.layers, 5 * encoder.layers), range(unit, 4 * encoder.width, unit)

    def decoding(**changes: Any) -> Preset:
        return replace(base, decoder=replace(decoder, **changes))

    def of_parts(*block: str) -> Preset:
        return _nearest(lambda n: base.with_encoder(block=block, width=n, kernel=5), widths, small)

    def held(wider: Preset) -> Preset:
        return replace(wider, decoder=replace(decoder, width=encoder.width))

    untold = base.with_encoder(one_hot=False)
    adapters = untold.with_encoder(block=(*CONFORMER, "adapter"), bottleneck=encoder.width // 4)
    deep = _nearest(lambda n: base.with_encoder(layers=n), layers, large)
    if size == "classroom":  # at so high a rate, a deep stack of blocks that end in norms collapses
        deep = deep.with_recipe(rate=base.recipe.rate * encoder.layers / deep.encoder.layers)
    early = "arXiv:2104.14830, Table 2, average WER_at_200k_steps"
    scaling: dict[str, Any] = {"source": early, "baseline": "base"}
    told: dict[str, Any] = {"source": early.replace("Table 2", "text"), "baseline": "adapters"}
    return Study(
        "multilingual",
        [
            Variant("one model", base, 9.43),
            Variant("a model for each", untold, 9.29, lineage=Lineage(speech="each language")),
            Variant("one larger model", deep, 9.13),
            Variant("one largest model", deep.with_encoder(width=encoder.width * 3 // 2), 9.07),
            Variant("LSTM encoder", of_parts("blstm", "norm"), 11.86),
            Variant("ContextNet encoder", of_parts("contextnet"), 10.77),
            Variant("not told the language", untold),
            Variant("base", base, 10.36, **scaling),
            Variant("deep encoder", deep, 10.13, **scaling),
            Variant(
                "wide encoder",
                _nearest(lambda n: held(base.with_encoder(width=n)), widths, large),
                10.17,
                **scaling,
            ),
            Variant(
                "deep decoder", _nearest(lambda n: decoding(layers=n), range(1, 99), large), 10.15, **scaling
            ),
            Variant(
                "wide decoder",
                _nearest(lambda n: decoding(width=n), range(unit, 6 * encoder.width, unit), large),
                10.48,
                **scaling,
            ),
            Variant("adapters", adapters, 10.38, **told),
            Variant(
                "one-hot, as large",
                _nearest(lambda n: base.with_encoder(expansion=n / 8), range(8, 99), _parameters(adapters)),
                10.37,
                **told,
            ),
        ],
        [
            Claim("At one size, a model for each language is better.", "a model for each", "one model"),
            Claim("A large enough model overtakes them.", "one largest model", "a model for each"),
            Claim("Capacity helps.", "one largest model", "one model"),
            Claim("A Conformer beats an LSTM.", "one model", "LSTM encoder"),
            Claim("It beats ContextNet too.", "one model", "ContextNet encoder"),
            Claim("Being told the language helps.", "one model", "not told the language"),
            Claim("Depth beats width in the encoder.", "deep encoder", "wide encoder"),
            Claim("It does in the decoder.", "deep decoder", "wide decoder"),
            Claim("Capacity does more in the encoder.", "wide encoder", "wide decoder"),
            Claim(
                "At one size, a one-hot input matches adapters.", "one-hot, as large", "adapters", alike=True
            ),
        ],
        "Each monolingual model gets all of the steps. The deep and wide ones have 2.7 times the parameters.",
        "arXiv:2104.14830, text, average WER",
        metric="cer",
    )


def code_switching(size: str) -> Study:
    both = _quick("multi-encoder-decoder", size, steps=1200, seconds=20)
    one, decoder = one_branch(both), both.decoder
    assert decoder is not None
    first, second = (Earlier(one, Lineage(speech=speech)) for speech in ("first language", "second language"))

    def on_mixed(system: Preset) -> Preset:  # there is little of it
        return going_on(system).with_recipe(steps=system.recipe.steps // 3)

    def pooled(name: str, system: Preset, paper: float | None = None) -> Variant:
        before = Earlier(system.with_recipe(steps=2 * system.recipe.steps), Lineage(speech="both languages"))
        return Variant(name, on_mixed(system), paper, lineage=Lineage(start=before))

    def branched(name: str, system: Preset, paper: float) -> Variant:
        return Variant(name, on_mixed(system), paper, lineage=Lineage(start=first, beside=second))

    return Study(
        "code-switching",
        [
            pooled("one of each", one, 18.6),
            pooled("twice as deep", one.with_encoder(layers=2 * one.encoder.layers)),
            branched("two encoders", replace(both, decoder=one.decoder), 16.8),
            branched("two attentions", replace(one, decoder=decoder), 19.1),
            branched("two of each", both, 16.7),
            pooled("two of each, pooled", both),
        ],
        [
            Claim("An encoder and an attention for each language help.", "two of each", "one of each"),
            Claim("The second encoder does most of that.", "two encoders", "two attentions"),
            Claim("It is more than their size.", "two of each", "twice as deep"),
            Claim("It takes pretraining on one language each.", "two of each", "two of each, pooled"),
        ],
        "Sentences that change language, spliced unless the corpus has some. All pretrain on unmixed speech.",
        "arXiv:2006.10414, SEAME man token error rate",
        metric="cer" if size == "classroom" else "mer",  # such small models spell hardly any word right
        mixing="languages",
    )
