"""One output that takes the speakers in turn, against an output for each (Kanda 2020)."""

from dataclasses import replace

from asrlab.presets import Preset, preset
from asrlab.presets.speakers import with_outputs
from asrlab.studies.bases import BRIEF, going_on
from asrlab.studies.lineage import Earlier, Lineage
from asrlab.studies.values import Claim, Study, Variant
from asrlab.training import Batching


def overlap(size: str) -> Study:
    sot = preset("sot", size)
    if size == "classroom":
        quick = replace(BRIEF, steps=2500, smoothing=0.1, batching=Batching(seconds=24, speakers=3))
        sot = replace(sot.with_encoder(width=64, layers=3, channels=16), recipe=quick)

    def hearing(speakers: int) -> Preset:
        return sot.with_recipe(batching=replace(sot.recipe.batching, speakers=speakers))

    # Mixtures alone are slow to teach a decoder where to look.
    alone = Lineage(start=Earlier(hearing(1).with_recipe(steps=sot.recipe.steps * 3 // 5)))

    def after_one(name: str, system: Preset, paper: float | None = None, source: str = "") -> Variant:
        return Variant(name, going_on(system), paper, source, lineage=alone)

    return Study(
        "overlap",
        [
            after_one("SOT, up to 3", sot, 11.2),
            after_one("SOT, up to 2", hearing(2)),
            after_one("PIT, 3 outputs", with_outputs(sot, 3)),
            after_one("PIT, 2 outputs", with_outputs(sot, 2), 11.9),
            after_one("one speaker only", hearing(1), 68.5, "arXiv:2003.12687, Table 1, test-clean WER"),
        ],
        [
            Claim("Serialised output beats a model of one speaker.", "SOT, up to 3", "one speaker only"),
            Claim("So does an output for each speaker.", "PIT, 2 outputs", "one speaker only"),
            Claim("Serialised output beats two outputs.", "SOT, up to 3", "PIT, 2 outputs"),
            Claim("It counts the speakers better.", "SOT, up to 3", "PIT, 2 outputs", measure="miscounted"),
        ],
        "One, two and three speakers in equal numbers; the paper's figures are for two. All pretrain on one.",
        "arXiv:2003.12687, Table 4, test-clean WER",
        mixing="speakers",
    )
