"""A stream replayed in time with its audio, or fed from the microphone."""

import statistics
from dataclasses import replace
from html import escape
from itertools import count, pairwise, takewhile, zip_longest
from typing import NamedTuple

import traitlets
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio
from asrlab.masks import Context
from asrlab.models import Recogniser, Transcript
from asrlab.views.figure import BLUE, GREEN, ORANGE, RED
from asrlab.views.widgets.base import setting
from asrlab.views.widgets.listening import Listening
from asrlab.views.widgets.scene import Axis, Box, Image, Mark, Panel, Points, Prose, Scene
from asrlab.views.widgets.windows import CHUNKS, LEFTS


class _Moment(NamedTuple):
    time: float
    frames: int  # that the encoder has given
    text: str


class StreamPlayer(Listening):
    """Press play: the chunk being filled, the cache and the partial transcript follow the audio.

    Record transcribes the microphone as you speak. Delays count from the model's own word times.
    """

    chunk = setting(traitlets.Int(8, min=1))
    left = setting(traitlets.Int(64, min=0, allow_none=True))

    def __init__(
        self,
        model: Recogniser | str | None = None,
        audio: Audio | None = None,
        context: Context | None = None,
    ) -> None:
        self._spoken: str | None = None  # into the microphone, while it is open
        super().__init__(model, audio, None)
        if self.model.config.search.method == "prefix":  # CTC's own spikes show the delay, and need no replay
            self.model = self.model.with_search("greedy")
        window = self.model.stream(context).context
        if not isinstance(window, Context):
            raise ValueError("this widget takes one window for all layers")
        self._window, self.chunk, self.left = window, window.chunk or 1, window.left
        self.start()

    @property
    def context(self) -> Context:
        return replace(self._window, chunk=self.chunk, left=self.left)

    def scene(self) -> Scene:
        controls = [
            self.slider("chunk", "Chunk", CHUNKS, self.in_frames),
            self.slider(
                "left",
                "Left",
                LEFTS[:-1] if self._window.history == "recompute" else LEFTS,
                lambda n: "all the past" if n is None else self.in_frames(n),
            ),
        ]
        ahead = self.model.look_ahead(self.context)
        scouted = f"to the scout's next boundary, {ahead.worst_ms:g} ms at worst"
        wait = f"Look-ahead: {ahead if self.context.scout is None else scouted}."
        if self._spoken is not None:
            return [*controls, Prose(f"Listening… {wait}"), Prose(self._spoken, style="transcript")]
        moments, heard = self.remember("replay", (self.clip, self.context), self._replay)
        changes = [(now.time, escape(now.text)) for old, now in pairwise(moments) if old.text != now.text]
        delays = [1000 * (shown - word.end) for word, shown in zip(heard.words, heard.available, strict=True)]
        median = (
            f" Half of the words are shown within {statistics.median(delays):.0f} ms of their end."
            if delays
            else ""
        )
        return [
            *controls,
            Prose(wait + median),
            Prose(heard.text, style="transcript", timed=[(0, ""), *changes, (1e9, escape(heard.text))]),
            self._sound(moments),
            self._words(heard, delays),
        ]

    def hear_live(self, samples: Tensor, first: bool) -> None:
        if first:
            self._live = self.model.stream(self.context)
        if (text := self._live.push(samples).text) != self._spoken:
            self._spoken = text
            self.redraw()

    def stop_live(self) -> None:
        self._spoken = None

    def _replay(self) -> tuple[list[_Moment], Transcript]:
        """What a stream shows at each moment when more frames become possible."""
        model, wave, context = self.model, self.clip.wave, self.context
        scouted = (
            model.boundaries(wave, context).ends.nonzero()[:, 0].tolist()
            if context.scout is not None
            else None
        )
        arrival = model.encoder.arrivals(model.config.window(context), scouted)
        times = takewhile(lambda time: time < self.clip.seconds, map(arrival, count()))
        frames = {time: frame + 1 for frame, time in enumerate(times)}
        heard = model.transcribe(wave, context)
        if model.config.search.method == "greedy":  # it takes nothing back, so one pass tells all
            letters = ("".join(one.text for one in heard.tokens if one.available <= time) for time in frames)
            texts = [" ".join(each.split()) for each in letters]
        else:
            live, pieces = model.stream(context), wave.tensor_split([round(t * SAMPLE_RATE) for t in frames])
            texts = [live.push(piece).text for piece in pieces[:-1]]
        return [_Moment(0, 0, ""), *map(_Moment, frames, frames.values(), texts)], heard

    def _sound(self, moments: list[_Moment]) -> Panel:
        seconds, frame = self.clip.seconds, self.model.encoder.frame_ms / 1000
        marks: list[Mark] = [Image(self.clip.sound, (0, seconds), (0, 1))]
        left = self.model.config.longest if self.left is None else self.left
        scouts, slots = self.context.scout is not None, self.context.memory + self.context.inherit
        for now, after in zip_longest(moments, moments[1:]):
            until, start, row = after and after.time, now.frames * frame, (1.04, 1.25)
            stop = after.frames * frame if scouts and after else start + self.chunk * frame
            when = {"time": (now.time, until)}
            if scouts and now.frames:
                heard = {"time": (now.time, None)}
                marks.append(
                    Points(
                        [start, start], [0, 1], "dashes", colour=RED, legend="scout's boundary", when=heard
                    )
                )
            if slots and now.frames:
                middles = [
                    (now.frames - (n + 0.5) * self.chunk) * frame
                    for n in range(min(slots, now.frames // self.chunk))
                ]
                marks.append(
                    Points(
                        middles, [1.37] * len(middles), "dots", 5, colour=RED, legend="memory slot", when=when
                    )
                )
            marks += [
                Box((start - left * frame, start), row, fill=1, colour=BLUE, legend="cache", when=when),
                Box((start, stop), row, fill=1, colour=ORANGE, legend="next chunk", when=when),
                Box(
                    (stop, max(stop, until or stop)),
                    row,
                    fill=1,
                    colour=GREEN,
                    legend="its look-ahead",
                    when=when,
                ),
            ]
        return Panel(
            "The stream",
            self.clip.along_x("time (s)", seconds),
            Axis("frequency", 0, 1.5 if slots else 1.25, []),
            marks,
            height=170,
        )

    def _words(self, heard: Transcript, delays: list[float]) -> Panel:
        marks: list[Mark] = []
        for number, (word, shown, delay) in enumerate(zip(heard.words, heard.available, delays, strict=True)):
            row, when = (number % 4 + 0.08, number % 4 + 0.92), {"time": (shown, None)}
            marks += [
                Box(
                    (word.start, word.end),
                    row,
                    word.text,
                    plays=(word.start, word.end),
                    legend="spoken",
                    when=when,
                ),
                Box((word.end, shown), row, f"{delay:.0f}", colour=ORANGE, legend="delay (ms)", when=when),
            ]
        return Panel(
            "Each word's wait",
            self.clip.along_x("time (s)", self.clip.seconds),
            Axis("", 4, 0, []),
            marks,
            height=150,
        )
