"""What speech with no transcripts, and text with no speech, can add to a few labels."""

from dataclasses import replace
from typing import Any

from asrlab.models import Search
from asrlab.presets import LmRecipe, Preset, Selection
from asrlab.presets.noisy_student import CUT_OFFS, noisier
from asrlab.studies.bases import going_on, small_hybrid
from asrlab.studies.lineage import Earlier, Lineage
from asrlab.studies.values import Claim, Study, Variant

FLOOR = "labelled only"


def semi_supervised(size: str) -> Study:
    base = small_hybrid(size)
    first, ctc = Earlier(base), base.ctc_baseline()
    later = ctc.with_recipe(rate=ctc.recipe.rate / 5, warm_up=0.1)
    # There is twice as much unlabelled speech, and Chen weighs the two kinds alike.
    guessing = later.with_strategy(guessed=0.5)

    def fused(preset: Preset) -> Preset:
        return replace(preset, lm=LmRecipe(), search=Search("prefix", 16))

    def student(generation: int, cut_off: float, balance: bool = False) -> Earlier:
        teacher = student(generation - 1, CUT_OFFS[generation - 2]) if generation > 1 else first
        labeller = replace(teacher, preset=fused(teacher.preset))
        return Earlier(
            noisier(base, generation), Lineage(labeller=labeller, selection=Selection(cut_off, balance))
        )

    def row(name: str, run: Earlier, paper: float | None = None, **more: Any) -> Variant:
        return Variant(name, run.preset, paper, lineage=run.lineage, **more)

    generations = [student(number, cut_off) for number, cut_off in enumerate(CUT_OFFS, start=1)]
    hard, on = Lineage(labeller=first), Lineage(start=Earlier(ctc))
    chen: dict[str, Any] = {"source": "arXiv:2001.09128, WSJ eval92 WER", "baseline": "CTC, labelled only"}
    return Study(
        "semi-supervised",
        [
            Variant(FLOOR, base, 16.9),
            Variant("all labels", base, lineage=Lineage(speech="all")),
            Variant("hard labels", base, lineage=hard),
            Variant(
                "and soft targets", base.with_strategy(distillation=1), lineage=replace(hard, teacher=first)
            ),
            row("generation 1", generations[0]),
            row("generation 1, balanced", student(1, CUT_OFFS[0], balance=True)),
            row("generation 2", generations[1]),
            row("generation 3", generations[2], 9.5),
            Variant("CTC, labelled only", later, 11.43, lineage=on, **chen),
            Variant("labels made once", guessing, 10.67, lineage=replace(on, labeller=on.start), **chen),
            Variant(
                "labels made afresh", guessing.with_strategy(self_training=True), 9.78, lineage=on, **chen
            ),
            Variant("all labels, CTC", later, 7.87, lineage=replace(on, speech="all"), **chen),
        ],
        [
            Claim("More labels help.", "all labels", FLOOR),
            Claim("A teacher's labels help.", "hard labels", FLOOR),
            Claim("Its whole distributions add to them.", "and soft targets", "hard labels"),
            Claim("Noisy student helps.", "generation 3", FLOOR),
            Claim("Later generations are better.", "generation 3", "generation 1"),
            Claim("Self-training helps.", "labels made afresh", "CTC, labelled only"),
            Claim("Fresh labels beat fixed ones.", "labels made afresh", "labels made once"),
        ],
        "A quarter of the speech is labelled and half is not. The last four go on from one CTC model.",
        "arXiv:2005.09629, LibriSpeech test-other WER",
        scarce=True,
    )


def pretraining(size: str) -> Study:
    base = small_hybrid(size)
    # The two codings train different parts, so one run serves for either.
    coded = Earlier(base.with_strategy(speech_coding=1, text_coding=1, transcribed=0))
    both = Lineage(start=coded, parts=("encoder", "decoder"))
    return Study(
        "pretraining",
        [
            Variant(FLOOR, base),
            Variant("trained on", going_on(base), lineage=Lineage(start=Earlier(base))),
            Variant("speech coding", base, lineage=replace(both, parts=("encoder",))),
            Variant("text coding", base, lineage=replace(both, parts=("decoder",))),
            Variant("both", base, lineage=both),
            Variant(
                "both, kept up (MTSL)", base.with_strategy(speech_coding=0.2, text_coding=0.2), lineage=both
            ),
        ],
        [
            Claim("Speech predictive coding helps.", "speech coding", FLOOR),
            Claim("Text predictive coding helps.", "text coding", FLOOR),
            Claim("Both beat as many more steps on the labels.", "both", "trained on"),
            Claim("Keeping both losses up in fine-tuning helps.", "both, kept up (MTSL)", "both"),
        ],
        "A quarter of the speech is labelled, half is not, and a quarter gives only its text.",
        scarce=True,
    )
