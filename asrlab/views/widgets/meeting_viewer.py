"""A meeting's turns on a timeline, and each as it sounds after every stage."""

from dataclasses import replace
from typing import Any

import torch
import traitlets
from torch import Tensor

from asrlab.audio.writing import wav_bytes
from asrlab.meeting import Meeting, Pipeline, Turn, enhance
from asrlab.models import Recogniser, load
from asrlab.views.figure import LINES
from asrlab.views.widgets.base import View, menu, setting
from asrlab.views.widgets.listening import Clip
from asrlab.views.widgets.scene import HIDDEN, Axis, Box, Image, Mark, Panel, Prose, Scene

_STAGES = {
    "loudest microphone": Pipeline(dereverberate=False, separate=False),
    "dereverberated": Pipeline(separate=False),
    "separated": Pipeline(post_filter=False),
    "post-filtered": Pipeline(),
}
STAGES = ("all microphones, unsynchronised", "all microphones, synchronised", *_STAGES)
_SHOWN = 30  # seconds of the timeline on each side of the turn


class MeetingViewer(View):
    """Click a turn of a `Meeting`, and choose the stage to hear it after. `model` transcribes that."""

    turn = setting(traitlets.Int(0))
    stage = setting(traitlets.Enum(STAGES, STAGES[-1]))
    _audio = traitlets.Dict().tag(sync=True)

    def __init__(self, meeting: Meeting, model: Recogniser | None = None, **settings: object) -> None:
        if not meeting.found:
            raise ValueError("nobody speaks in this meeting")
        self.meeting, self.model = meeting, model or load()
        super().__init__(**settings)
        self.start()

    def scene(self) -> Scene:
        found = self.meeting.found
        if not 0 <= self.turn < len(found):
            raise ValueError(f"the turns run from 0 to {len(found) - 1}, not {self.turn}")
        clip, text = self.remember("heard", (self.turn, self.stage), lambda: self._listen(found[self.turn]))
        sound = Image(clip.sound, (0, clip.seconds), (0, 80))
        return [
            self.slider(
                "turn",
                "Turn",
                range(len(found)),
                lambda n: f"speaker {found[n].speaker + 1}, {found[n].start:.0f} s",
            ),
            menu("stage", "Listen to", STAGES),
            self._timeline(found[self.turn]),
            Panel(
                self.stage.capitalize(),
                clip.along_x("time in the turn (s)", clip.seconds),
                Axis("mel band", 0, 80),
                [sound],
            ),
            Prose(text or "(no words heard)", style="transcript"),
        ]

    def _listen(self, turn: Turn) -> tuple[Clip, str]:
        wave = self._samples(turn)
        wave = 0.5 * wave / wave.abs().max().clamp(min=1e-6)
        self._audio = {"name": f"speaker {turn.speaker + 1}, {self.stage}", "wav": wav_bytes(wave)}
        return Clip(wave, self.stage), self.model.transcribe(wave).text

    def _samples(self, turn: Turn) -> Tensor:
        microphones = self.meeting.microphones
        if self.stage in _STAGES:
            return enhance(microphones, turn, self.meeting.found, _STAGES[self.stage])[1]
        if self.stage == STAGES[0]:
            microphones = tuple(replace(one, start=0.0, ppm=0.0) for one in microphones)
        return torch.stack([torch.from_numpy(one.read(turn.start, turn.end)) for one in microphones]).sum(0)

    def _timeline(self, chosen: Turn) -> Panel:
        found, speakers = self.meeting.found, range(1 + max(one.speaker for one in self.meeting.found))
        start = max(found[0].start, chosen.start - _SHOWN) - 1
        end = min(found[-1].end, chosen.end + _SHOWN) + 1

        def box(turn: Turn, height: float, **looks: Any) -> list[Mark]:
            left, right = max(start, turn.start), min(end, turn.end)
            up = turn.speaker - height, turn.speaker + height
            return [Box((left, right), up, **looks)] if left < right else []

        marks = []
        for one in self.meeting.turns:
            marks += box(one, 0.12, fill=0.9, colour=HIDDEN, legend="its ends, after separation")
        for n, one in enumerate(found):
            colour = LINES[one.speaker % len(LINES)]
            marks += box(one, 0.38, fill=0.75 if n == self.turn else 0.3, colour=colour)
            marks += box(one, 0.38, fill=0.01, colour=colour, sets={"turn": n})
        x = Axis("time in the meeting (s)", start, end)
        y = Axis("", len(speakers) - 0.5, -0.5, [(n, f"speaker {n + 1}") for n in speakers])
        return Panel("Who speaks when", x, y, marks, height=70 + 34 * len(speakers))
