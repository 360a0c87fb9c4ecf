"""A beam search, one step at a time."""

from collections import defaultdict
from dataclasses import replace
from html import escape

import traitlets

from asrlab.audio import Audio
from asrlab.models import Recogniser
from asrlab.models.beam_trace import Entry
from asrlab.models.searches import methods
from asrlab.views.figure import BLUE, GREEN, ORANGE, RED
from asrlab.views.widgets.base import menu, setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import INK, Axis, Box, Mark, Panel, Points, Prose, Scene

_AROUND = 12  # steps drawn on each side
_LINES = {"stayed": "#999999", "grew": BLUE, "merged": GREEN, "ended": ORANGE}


class BeamStepper(Listening):
    """Hypotheses grow, merge and are pruned. The table has each scorer's log-probability, unweighted."""

    search = setting(traitlets.Unicode())
    beam = setting(traitlets.Int(4, min=1, max=32))
    step = setting(traitlets.Int(1, min=0))

    def __init__(
        self, model: Recogniser | str | None = None, audio: Audio | None = None, search: str | None = None
    ) -> None:
        super().__init__(model, audio, None)
        self.search = self.model.config.searching(search).with_a_beam().method.replace("graph", "prefix")
        self.step = len(self._steps()) // 3
        self.start()

    def scene(self) -> Scene:
        steps = self._steps()
        self.step = min(self.step, len(steps) - 1)
        unit = "label" if self.search in ("attention", "joint") else "frame"
        ends = {0: "the start", len(steps) - 1: "the final ranking"}
        return [
            menu(
                "search",
                "Search",
                [method for method in methods(self.model.config) if method not in ("greedy", "graph")],
            ),
            self.slider("beam", "Beam", [1, 2, 3, 4, 6, 8, 12]),
            self.slider("step", "Step", range(len(steps)), lambda n: ends.get(n, f"{unit} {n}")),
            self._tree(steps, unit),
            self._table(steps),
            Prose(self._formula()),
            *self.opening()[1],
        ]

    def _steps(self) -> list[list[Entry]]:
        clip, search = self.opening()[0], replace(self.model.config.searching(self.search), beam=self.beam)
        return self.remember("steps", (clip, search), lambda: self.model.trace(clip.wave, search=search))

    def _tree(self, steps: list[list[Entry]], unit: str) -> Panel:
        behind = [[entry.hypothesis.score - step[0].hypothesis.score for entry in step] for step in steps]
        lines: dict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
        first, pruned = max(0, self.step - 2 * _AROUND), list[tuple[float, float]]()
        for n in range(first + 1, self.step + 1):
            for entry, score in zip(steps[n], behind[n], strict=True):
                for fate, parent in zip(
                    ("stayed", "merged") if entry.fate == "merged" else (entry.fate,),
                    entry.parents,
                    strict=False,
                ):
                    lines[fate][0].extend([n - 1, n, None])
                    lines[fate][1].extend([behind[n - 1][parent], score, None])
            pruned += [(n - 1, behind[n - 1][place]) for place in _dropped(steps, n)]
        lowest = min(-5, *(score for step in behind[first : self.step + 1] for score in step)) * 1.08
        marks: list[Mark] = [
            *(
                Points(*lines[fate], colour=colour, legend=fate, size=1.8)
                for fate, colour in _LINES.items()
                if fate != "ended" or lines[fate][0]
            ),
            Points(
                [n for n, _ in pruned],
                [score for _, score in pruned],
                "crosses",
                3.5,
                colour=RED,
                legend="pruned",
            ),
            Points([self.step] * len(behind[self.step]), behind[self.step], "dots", 3.5, colour=INK),
        ]
        news = [
            (n, self._text(steps[n][0])[-1:])
            for n in range(first + 1, self.step + 1)
            if steps[n][0].hypothesis.tokens != steps[n - 1][0].hypothesis.tokens
        ]
        marks += [
            Box((n - 0.45, n + 0.45), (-0.03 * lowest, -0.14 * lowest), letter, fill=0.15)
            for n, letter in news
        ]
        x = Axis(unit, first - 0.5, first + 2 * _AROUND + 0.5)
        return Panel(
            "The beam, under the leader's latest token",
            x,
            Axis("nats behind the leader", lowest, -0.15 * lowest),
            marks,
            height=270,
        )

    def _table(self, steps: list[list[Entry]]) -> Prose:
        listed = [(entry, entry.fate) for entry in steps[self.step]]
        listed += [(steps[self.step - 1][place], "pruned") for place in _dropped(steps, self.step)]
        names = sorted({name for entry, _ in listed for name in entry.hypothesis.scores})
        rows = [["hypothesis", *names, "score", "at this step"]]
        for entry, fate in listed:
            one = entry.hypothesis
            parts = [
                f"{one.scores[name]:.2f}" if name in one.scores and fate != "pruned" else "" for name in names
            ]
            rows.append(
                [self._text(entry) or "(empty)", *parts, "" if fate == "pruned" else f"{one.score:.2f}", fate]
            )
        html = "".join(
            f'<tr style="opacity: {0.5 if row[-1] == "pruned" else 1}">'
            + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            + "</tr>"
            for tag, row in zip(["th", *["td"] * len(listed)], rows, strict=True)
        )
        text = "\n".join(row[0][-70:].ljust(70) + "".join(cell.rjust(14) for cell in row[1:]) for row in rows)
        return Prose(text, f"<table>{html}</table>", "table")

    def _formula(self) -> str:
        search = self.model.config.searching(self.search)
        terms = {"prefix": "ctc", "attention": "attention", "transducer": "transducer"}.get(
            self.search, f"{search.ctc:.2g} × ctc + {1 - search.ctc:.2g} × attention"
        )
        bonus = f" + {search.bonus:g} for each token" if search.bonus else ""
        bonus = f" + {search.lm_weight:g} × lm" * (search.lm is not None) + bonus
        if self.search == "rescore":
            return f"score = ctc{bonus}, until the final ranking weighs it as {terms}"
        by_label = self.search in ("attention", "joint") and search.length_penalty
        return f"score = {terms}{bonus}" + (
            ", over the length penalty in the final ranking" if by_label else ""
        )

    def _text(self, entry: Entry) -> str:
        text = self.model.tokens.decode(entry.hypothesis.tokens)
        return text[:-1] + "␣" if text.endswith(" ") else text


def _dropped(steps: list[list[Entry]], n: int) -> list[int]:
    """The places in the beam before step `n` from which nothing in it descends."""
    parents = {parent for entry in steps[n] for parent in entry.parents}
    return [place for place in range(len(steps[n - 1]) if n else 0) if place not in parents]
