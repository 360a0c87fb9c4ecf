"""An n-best list that reorders as the language model's weight moves."""

from dataclasses import replace
from html import escape
from itertools import cycle
from typing import NamedTuple

import numpy as np
import traitlets

from asrlab.audio import Audio
from asrlab.metrics import error_rate
from asrlab.models import LanguageModel, Recogniser, load_lm
from asrlab.views.figure import LINES
from asrlab.views.notebook import marked
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import HIDDEN, INK, Axis, Mark, Panel, Points, Prose, Scene

_WEIGHTS = [n / 20 for n in range(41)]
_ROWS = 8
_BEHIND = 15  # nats shown


class _Listed(NamedTuple):
    texts: list[str]
    acoustic: np.ndarray
    lm: np.ndarray
    tokens: np.ndarray


class LmWeigher(Listening):
    """The list pools searches with the language model `lm` and without, so both sides' favourites are in."""

    weight = setting(traitlets.Float(0.0, min=0, max=100))
    bonus = setting(traitlets.Float(0.0, min=-100, max=100))

    def __init__(
        self,
        model: Recogniser | str | None = None,
        audio: Audio | None = None,
        text: str | None = None,
        lm: LanguageModel | str | None = None,
    ) -> None:
        super().__init__(model, audio, text)
        self._lm = load_lm(lm or self.model.config.search.lm or "english")
        self.start()

    @property
    def ranking(self) -> list[str]:
        return [self._listed().texts[index] for index in (-self._totals(self.weight)).argsort(kind="stable")]

    def scene(self) -> Scene:
        return [
            self.slider("weight", "Weight", _WEIGHTS, "{:g}".format),
            self.slider("bonus", "Bonus", [n / 4 for n in range(-4, 9)], "{:g} a token".format),
            self._table(),
            self._lines(),
            *self.opening()[1],
        ]

    def _listed(self) -> _Listed:
        def search() -> _Listed:
            own = self.model.config.search
            own = own.by("prefix") if own.method in ("greedy", "graph", "rescore") else own
            plain = replace(own, beam=24, margin=15, bonus=0, length_penalty=0, lm=self._lm)
            found: dict[str, tuple[float, float, int]] = {}
            for route, weight in [("rescore", 1), ("fusion", 0.2), ("fusion", 0.6), ("fusion", 1.5)]:
                each = replace(plain, route=route, lm_weight=weight, bonus=weight * (route == "fusion"))  # type: ignore[arg-type]
                for one in self.model.n_best(clip.wave, search=each):
                    lm, count = one.scores.get("lm", 0.0), len(one.tokens)
                    row = one.score - weight * lm - each.bonus * count, lm, count
                    # A narrow beam loses some of a text's paths, so the fullest sum is kept.
                    found[one.text] = max(row, found.get(one.text, row))
            return _Listed(list(found), *np.array(list(found.values())).T)

        clip = self.opening()[0]
        return self.remember("list", clip, search)

    def _totals(self, weight: float) -> np.ndarray:
        listed = self._listed()
        return listed.acoustic + weight * listed.lm + self.bonus * listed.tokens

    def _table(self) -> Prose:
        listed, totals, said = self._listed(), self._totals(self.weight), self.opening()[0].said
        order, before = (-totals).argsort(kind="stable"), 1 + (-listed.acoustic).argsort().argsort()
        head = ["hypothesis", "audio", "LM", "score", "by audio", *["errors"] * bool(said)]
        rows = [
            [
                listed.texts[n],
                *(f"{column[n]:.1f}" for column in (listed.acoustic, listed.lm, totals)),
                f"no. {before[n]}",
                *([str(error_rate([said], [listed.texts[n]]).errors)] if said else []),
            ]
            for n in order[:_ROWS]
        ]
        cells = [[marked(said or rows[0][0], row[0]), *map(escape, row[1:])] for row in rows]
        html = "".join(
            "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in row) + "</tr>"
            for tag, row in [("th", head), *(("td", row) for row in cells)]
        )
        text = "\n".join(
            row[0][-88:].ljust(88) + "".join(cell.rjust(9) for cell in row[1:]) for row in [head, *rows]
        )
        return Prose(text, f"<table>{html}</table>", "table")

    def _lines(self) -> Panel:
        totals = np.stack([self._totals(weight) for weight in _WEIGHTS], 1)
        behind = totals - totals.max(0)
        leaders = dict(zip(dict.fromkeys(totals.argmax(0).tolist()), cycle(LINES)))
        others = [
            row for n, row in enumerate(behind.tolist()) if n not in leaders and max(row) > -_BEHIND / 2
        ]
        x, y = [at for _ in others for at in (*_WEIGHTS, None)], [at for row in others for at in (*row, None)]
        marks: list[Mark] = [
            Points(x, y, size=0.7, colour=HIDDEN, legend="never the best"),
            *(Points(_WEIGHTS, behind[n].tolist(), size=2.5, colour=colour) for n, colour in leaders.items()),
            Points([self.weight] * 2, [-_BEHIND, 1], "dashes", colour=INK, legend="this weight"),
        ]
        axes = Axis("the language model's weight", -0.02, 2), Axis("nats behind the best", -_BEHIND, 1)
        return Panel(
            f"All {len(totals)} hypotheses; a coloured one leads at some weight", *axes, marks, height=220
        )
