"""A widget with a model and a clip, which the reader can replace by an upload or a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
import traitlets
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave, load_audio, log_mel
from asrlab.audio.writing import wav_bytes
from asrlab.corpora import Word, load_corpus, normalise
from asrlab.models import Recogniser, load
from asrlab.models.long_audio import at_pauses
from asrlab.views.figure import array
from asrlab.views.notebook import marked
from asrlab.views.widgets.base import View
from asrlab.views.widgets.scene import Axis, Image, Prose, Raster, round_ticks

MAX_SECONDS = 60
MAX_UPLOAD_MB = 100
_STRIP = 0.13  # a spectrogram beside a map, as a share of its side


@dataclass(frozen=True, eq=False)
class Clip:
    wave: Tensor
    name: str
    said: str | None = None

    @property
    def seconds(self) -> float:
        return len(self.wave) / SAMPLE_RATE

    @cached_property
    def sound(self) -> Raster:
        """[bands, frames]."""
        features = log_mel(self.wave).T
        return Raster.of(features - features.min(), "sound", most=800)

    @cached_property
    def upright(self) -> Raster:
        return Raster(self.sound.levels.T, "sound", 0, 1, 1)

    def along_x(self, label: str, seconds: float, words: Sequence[Word] = ()) -> Axis:
        names = [((word.start + word.end) / 2, word.text) for word in words]
        return Axis(label, 0, seconds, round_ticks(0, seconds), names, time=True)

    def strip_below(self, bottom: float, top: float) -> tuple[Image, float]:
        """The spectrogram under a map, and where the y axis must then start."""
        start = bottom - _STRIP * (top - bottom)
        return Image(self.sound, (0, self.seconds), (start, bottom - 0.01 * (top - bottom))), start

    def around(self, seconds: float, words: Sequence[Word] = ()) -> tuple[Axis, Axis, list[Image]]:
        """Axes for a map of time against time, with the spectrogram along both."""
        x, (below, start) = self.along_x("key time (s)", seconds, words), self.strip_below(seconds, 0)
        beside = Image(self.upright, (-_STRIP * seconds, -0.01 * seconds), (0, self.seconds))
        return (
            Axis(x.label, -_STRIP * seconds, seconds, x.ticks, x.names, time=True),
            Axis("query time (s)", start, 0, x.ticks, x.names, time=True),
            [below, beside],
        )


class Listening(View):
    """`model` is a recogniser or a name for `load`. `audio` is a path or samples, of which 60 s are used.

    `text` is what was said, if known. By default the clip is a synthetic sentence that suits the model.
    """

    default_model = "english"
    _audio = traitlets.Dict().tag(sync=True)

    def __init__(
        self, model: Recogniser | str | None, audio: Audio | None, text: str | None, **settings: Any
    ) -> None:
        self.model = model if isinstance(model, Recogniser) else load(model or self.default_model)
        if audio is None:
            knows_only_starter = set(self.model.card.get("trained_on", {}).get("corpora", ["?"])) <= {
                "starter",
                "an4",
            }
            example = (
                load_corpus("starter").dev[1] if knows_only_starter else load_corpus("demos").utterances[0]
            )
            audio, text = example.audio, text or example.text
        name = "the clip" if isinstance(audio, Tensor | np.ndarray) else Path(audio).name
        wave = as_wave(audio)
        self.clip = self._clip(wave, name, text)
        super().__init__(**settings)
        self._announce(cut=len(wave) > len(self.clip.wave))
        self._upload, self._recording = bytearray(), list[Tensor]()
        self.on_msg(self._receive)

    def listen_to(self, audio: Audio, text: str | None = None, name: str = "the clip") -> None:
        """Show another clip. If that fails, the old one stays."""
        wave, before = as_wave(audio), self.clip
        with self.hold_sync():
            self.clip = self._clip(wave, name, text)
            try:
                self.new_clip()
                self.redraw()
            except ValueError:
                self.clip = before
                raise
            self._announce(cut=len(wave) > len(self.clip.wave))

    def new_clip(self) -> None:
        """Reset whatever belonged to the last clip."""

    def hear_live(self, samples: Tensor, first: bool) -> None:
        """Take the microphone's latest samples, while the recording goes on."""

    def stop_live(self) -> None:
        """The recording has ended."""

    def opening(self) -> tuple[Clip, list[Prose]]:
        """The clip or, if it is longer than the model's utterances, its start and a note that says so."""

        def cut() -> Clip:
            first, *rest = at_pauses(self.clip.wave, self.model.encoder.stride, self.model.config.longest)
            return Clip(first, self.clip.name) if rest else self.clip

        clip = self.remember("opening", self.clip, cut)
        note = Prose(f"This view takes one utterance, so it shows the first {clip.seconds:.1f} s.")
        return clip, [] if clip is self.clip else [note]

    def transcript(self, text: str, against: str | None) -> Prose:
        html = marked(text if against is None else against, text)
        return Prose(text, html or "<i>no words heard</i>", "transcript")

    def in_frames(self, count: int) -> str:
        return f"{count} frame{'s' * (count != 1)}, {count * self.model.encoder.frame_ms:g} ms"

    def close(self) -> None:
        super().close()
        self._audio = {}
        for name in ("model", "clip", "_upload", "_recording", "_live"):
            self.__dict__.pop(name, None)

    def _clip(self, wave: Tensor, name: str, text: str | None) -> Clip:
        if self.model.encoder.length(len(wave)) < 1 or len(wave) < self.model.encoder.stride:
            raise ValueError(f"{name}: shorter than one {self.model.encoder.frame_ms:g} ms frame")
        kept = self.model.place(wave[: MAX_SECONDS * SAMPLE_RATE]).clone()
        return Clip(kept, name, normalise(text) if text is not None and len(kept) == len(wave) else None)

    def _announce(self, cut: bool) -> None:
        limits = {"max_mb": MAX_UPLOAD_MB, "max_seconds": MAX_SECONDS}
        self._audio = {"name": self.clip.name, "wav": wav_bytes(array(self.clip.wave)), **limits}
        self.message = f"{self.clip.name}: showing the first {MAX_SECONDS} s" if cut else ""

    def _receive(self, _: Any, content: dict[str, Any], buffers: list[memoryview]) -> None:
        """Both files and recordings come in pieces; Jupyter drops the connection on a message past 10 MB."""
        try:
            (self._receive_sound if "rate" in content else self._receive_file)(content, b"".join(buffers))
        except ValueError as error:
            with self.hold_sync():
                self._changed()
                self.message = str(error)

    def _receive_file(self, content: dict[str, Any], piece: bytes) -> None:
        if content["first"]:
            self._upload.clear()
        self._upload += piece
        if content["last"]:
            file, self._upload = BytesIO(self._upload), bytearray()
            file.name = content["name"]
            self.listen_to(load_audio(file), name=content["name"])

    def _receive_sound(self, content: dict[str, Any], piece: bytes) -> None:
        if content["first"]:
            self._recording, self._resampler = [torch.zeros(0)], av.AudioResampler("flt", "mono", SAMPLE_RATE)
        frames = []
        if piece:
            frame = av.AudioFrame.from_ndarray(np.frombuffer(piece, np.float32)[None], "flt", "mono")
            frame.sample_rate = round(content["rate"])
            frames = self._resampler.resample(frame)
        samples = torch.cat([torch.zeros(0), *(torch.from_numpy(one.to_ndarray()[0]) for one in frames)])
        self._recording.append(samples)
        if content["last"]:
            wave, self._recording = torch.cat(self._recording), []
            self.stop_live()
            self.listen_to(wave[: MAX_SECONDS * SAMPLE_RATE], name="your recording")
        else:
            self.hear_live(samples, content["first"])
