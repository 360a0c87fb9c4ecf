"""Where a study's models put the test speakers."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from asrlab.studies import Results
from asrlab.studies.results import SPEAKER_MEASURES
from asrlab.views.study_marks import axis_around, points
from asrlab.views.widgets.scene import Panel, Prose

_COLOURS = [to_hex(colormaps["tab10"](n)) for n in range(10)]


def voice_panels(results: Results) -> Iterator[Panel | Prose]:
    """For the first three variants that claims about speakers name, the first seed's ten first speakers."""
    claims = [claim for claim in results.claims if claim.measure in SPEAKER_MEASURES]
    named = dict.fromkeys(name for claim in claims for name in (claim.higher, claim.lower))
    runs = {name: next(iter(results.runs[name].values())) for name in named if results.runs.get(name)}
    shown = [(name, run) for name, run in runs.items() if "voices" in run["details"]][:3]
    for name, run in shown:
        places, speakers = (np.array(run["details"]["voices"][key]) for key in ("places", "speakers"))
        marks = [
            mark
            for speaker, colour in enumerate(_COLOURS)
            for mark in points(places[speakers == speaker].tolist(), "dots", colour, size=2.5)
        ]
        x, y = axis_around("", places[:, 0], ticks=4), axis_around("", places[:, 1], ticks=4)
        yield Panel(f"{name}: probe {run['speaker_probe']:.0%}", x, y, marks, 12 // len(shown), 220)
    if shown:
        yield Prose(
            "A dot is a test utterance's mean frame, and a colour a speaker. Each panel has its own scale."
        )
