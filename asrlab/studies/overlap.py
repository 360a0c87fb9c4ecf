"""One output that takes the speakers in turn, against an output for each (Kanda 2020)."""

from dataclasses import replace

from asrlab.presets import Preset, preset
from asrlab.presets.speakers import with_outputs
from asrlab.studies.values import Claim, Study, Variant


def overlap(size: str) -> Study:
    sot = preset("sot", size)
    sot = sot.with_recipe(steps=4000) if size == "classroom" else sot

    def hearing(speakers: int) -> Preset:
        return sot.with_recipe(batching=replace(sot.recipe.batching, speakers=speakers))

    return Study(
        "overlap",
        [
            Variant("SOT, up to 3", sot, 11.2),
            Variant("SOT, up to 2", hearing(2)),
            Variant("PIT, 3 outputs", with_outputs(sot, 3)),
            Variant("PIT, 2 outputs", with_outputs(sot, 2), 11.9),
            Variant("one speaker only", hearing(1), 68.5, "arXiv:2003.12687, Table 1, test-clean WER"),
        ],
        [
            Claim("Serialised output beats a model of one speaker.", "SOT, up to 3", "one speaker only"),
            Claim("So does an output for each speaker.", "PIT, 2 outputs", "one speaker only"),
            Claim("Serialised output beats two outputs.", "SOT, up to 3", "PIT, 2 outputs"),
            Claim("It counts the speakers better.", "SOT, up to 3", "PIT, 2 outputs", measure="miscounted"),
        ],
        "Equal numbers of recordings with one, two and three speakers. The paper's figures are for two.",
        "arXiv:2003.12687, Table 4, test-clean WER",
        mixing="speakers",
    )
