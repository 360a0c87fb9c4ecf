"""Better training on the same labels: a teacher, a start, another loss, or a regulariser."""

from dataclasses import replace
from typing import Any

from asrlab.masks import Context
from asrlab.models import Search, TransducerConfig
from asrlab.presets import LmRecipe, Preset, preset
from asrlab.studies.bases import BRIEF, QUICK_CONFORMER, going_on, small_hybrid
from asrlab.studies.lineage import Earlier, Lineage
from asrlab.studies.values import Claim, Study, Variant
from asrlab.training import Augmentation


def transducer_training(size: str) -> Study:
    offline = preset("conformer-transducer", "paper").with_recipe(ctc=0.3)
    if size == "classroom":
        head, search = TransducerConfig(joiner=48), Search("transducer", 4, margin=6)
        offline = replace(QUICK_CONFORMER, recipe=BRIEF, transducer=head, search=search)
    base = offline.with_encoder(causal=True, conv_norm="layer").under(Context(4, 32))
    first, later = Earlier(base), going_on(base)
    on, taught = Lineage(start=first), later.with_strategy(distillation=1)
    plain = Earlier(going_on(offline), Lineage(start=Earlier(offline)))
    aligned = Earlier(plain.preset.with_strategy(distillation=1), replace(plain.lineage, teacher=first))

    def fused(own: Preset) -> Preset:
        return replace(own, lm=LmRecipe(), search=replace(own.search, lm_weight=0.3))

    other, risky = Earlier(base, Lineage(speech="other")), later.with_strategy(risk=1)
    encoder = Lineage(start=other, parts=("encoder",))
    two_stage = replace(encoder, start=Earlier(base.ctc_baseline(), encoder))
    weng: dict[str, Any] = {
        "source": "arXiv:1911.12487, Table 5, Mandarin read CER",
        "baseline": "trained on",
    }
    return Study(
        "transducer-training",
        [
            Variant("streaming", base, 26.53),
            Variant("other's encoder", base, 22.38, lineage=encoder),
            Variant("other's predictor", base, lineage=Lineage(other, ("transducer.predictor",))),
            Variant("other's both", base, 22.97, lineage=Lineage(other, ("encoder", "transducer.predictor"))),
            Variant("two-stage", base, 21.89, lineage=two_stage),
            Variant("offline teacher", plain.preset, baseline="offline teacher", lineage=plain.lineage),
            Variant("aligned teacher", aligned.preset, baseline="offline teacher", lineage=aligned.lineage),
            Variant("trained on", later, 6.2, lineage=on, **weng),
            Variant("offline's student", taught, lineage=replace(on, teacher=plain), **weng),
            Variant("aligned's student", taught, lineage=replace(on, teacher=aligned), **weng),
            Variant("minimum risk", risky, 5.6, lineage=on, **weng),
            Variant("trained on + LM", fused(later), 5.7, lineage=on, **weng),
            Variant("minimum risk + LM", fused(risky), 5.2, lineage=on, **weng),
            Variant("risk with LM + LM", fused(risky).with_strategy(risk_lm=0.3), 5.0, lineage=on, **weng),
        ],
        [
            Claim("Another language's encoder is a good start.", "other's encoder", "streaming"),
            Claim("A stage of CTC in between adds to it.", "two-stage", "other's encoder"),
            Claim("A streaming model writes later.", "offline teacher", "streaming", measure="lag_ms"),
            Claim("An aligned teacher does too.", "offline teacher", "aligned teacher", measure="lag_ms"),
            Claim("Its student gains.", "aligned's student", "trained on"),
            Claim("It gains more than a plain teacher's.", "aligned's student", "offline's student"),
            Claim("Minimum risk training helps.", "minimum risk", "trained on"),
            Claim("A language model in its lists helps more.", "risk with LM + LM", "minimum risk + LM"),
        ],
        "On a quarter of the speech. The last seven go on from the first; + LM decodes with a trigram.",
        "arXiv:2008.05086, Hindi WER",
        timed=True,
        scarce=True,
    )


def regularisers(size: str) -> Study:
    base = small_hybrid(size)
    if size == "classroom":
        base = base.with_recipe(steps=1000, augmentation=Augmentation())
    bare = base.with_recipe(augmentation=replace(base.recipe.augmentation, mask_bands=0, mask_frames=0))
    return Study(
        "regularisers",
        [
            Variant("SpecAugment", base, 9.0),
            Variant("neither mask", bare),
            Variant("semantic mask", bare.with_strategy(semantic_mask=0.15)),
            Variant("both masks", base.with_strategy(semantic_mask=0.15), 7.43),
            Variant("centre loss", base.with_strategy(centre=1)),
            Variant("speaker variance", base.with_strategy(speaker_variance=1)),
        ],
        [
            Claim("A semantic mask helps.", "semantic mask", "neither mask"),
            Claim("It adds to SpecAugment.", "both masks", "SpecAugment"),
            Claim("The centre loss helps.", "centre loss", "SpecAugment"),
            Claim("The speaker variance loss helps.", "speaker variance", "SpecAugment"),
            Claim(
                "It draws new speakers together.", "speaker variance", "SpecAugment", measure="speaker_spread"
            ),
            Claim(
                "It makes them harder to tell apart.",
                "speaker variance",
                "SpecAugment",
                measure="speaker_probe",
            ),
        ],
        "The two speaker losses are our reconstruction, and come on top of SpecAugment.",
        "arXiv:1912.03010, Table 1, LibriSpeech test-other WER",
        metric="cer",
        timed=True,
    )
