"""The streaming-window widget. Python computes every array; the page only paints them."""

import wave as wav
from io import BytesIO
from pathlib import Path
from textwrap import shorten
from typing import Any

import anywidget
import numpy as np
import torch
import traitlets
from matplotlib import colormaps
from matplotlib.colors import PowerNorm
from torch import Tensor

from asrlab.audio import SAMPLE_RATE, Audio, as_wave, load_audio, log_mel
from asrlab.corpora import load_corpus, normalise
from asrlab.masks import Context
from asrlab.models import Recogniser, load
from asrlab.views.figure import MASK, SOUND, WEIGHTS, Picture, array, panels, title
from asrlab.views.notebook import marked

MAX_SECONDS = 30
MAX_UPLOAD_MB = 100


class StreamingWindow(anywidget.AnyWidget):
    """Sliders for the window, with its mask, an attention map, the transcript and the look-ahead.

    Args:
        model: by default, the shipped one.
        audio: a path or samples; by default, a synthetic demo sentence. Its first 30 s are used.
        reference: what was said. Without it, changes from the full-attention transcript are marked.
        chunk, left: where the sliders start. They, `layer` and `head` can also be set from Python.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")

    chunk = traitlets.Int(8, min=1, allow_none=True).tag(sync=True)
    left = traitlets.Int(32, min=0, allow_none=True).tag(sync=True)
    layer = traitlets.Int(0, min=0).tag(sync=True)
    head = traitlets.Int(0, min=0).tag(sync=True)
    message = traitlets.Unicode().tag(sync=True)
    _fixed = traitlets.Dict().tag(sync=True)  # what depends on the model alone
    _clip = traitlets.Dict().tag(sync=True)  # on the audio
    _view = traitlets.Dict().tag(sync=True)  # on the sliders

    def __init__(
        self,
        model: Recogniser | None = None,
        audio: Audio | None = None,
        reference: str | None = None,
        chunk: int | None = 8,
        left: int | None = 32,
    ) -> None:
        self.model = model or load()
        if audio is None:
            demo = load_corpus("demos").utterances[0]
            audio, reference = demo.audio, demo.text
        encoder = self.model.config.encoder
        fixed = {
            "layers": self.model.encoder.attention_layers,
            "heads": encoder.heads,
            "frame_ms": self.model.encoder.frame_ms,
            "max_upload_mb": MAX_UPLOAD_MB,
            "colours": {"mask": _palette(MASK), "weights": _palette(WEIGHTS), "sound": _palette(SOUND)},
        }
        if not fixed["layers"]:
            raise ValueError("this model has no attention layers")
        super().__init__(chunk=chunk, left=left, layer=self.model.encoder.attention_layers // 2, _fixed=fixed)
        self._upload = bytearray()
        name = "the clip" if isinstance(audio, Tensor | np.ndarray) else Path(audio).name
        self._listen_to(as_wave(audio), name, reference)
        self.observe(self._refresh, ["chunk", "left", "layer", "head"])
        self.on_msg(self._receive)

    @property
    def context(self) -> Context:
        return Context() if self.chunk is None else Context(self.chunk, self.left)

    def figure(self) -> Picture:
        """The current view as a matplotlib figure."""
        figure, (left, right) = panels(1, 2, 4.4, 8.5, sharey=True)
        seconds = self._clip["seconds"]
        extent = (0, seconds, seconds, 0)
        left.imshow(array(self.context.mask(len(self._weights[0]))), MASK, vmin=0, vmax=1, extent=extent)
        image = right.imshow(array(self._weights[self.head]), WEIGHTS, PowerNorm(0.5), extent=extent)
        figure.colorbar(image, label="weight", shrink=0.8)
        title(left, "Mask")
        title(right, f"Layer {self.layer}, head {self.head}")
        left.set(xlabel="key time (s)", ylabel="query time (s)")
        right.set(xlabel="key time (s)")
        figure.suptitle(
            f"{shorten(self.transcript, 100)}\nLook-ahead: {self.model.look_ahead(self.context)}",
            size=10,
            parse_math=False,
        )
        return figure

    @traitlets.validate("layer", "head")
    def _in_range(self, proposal: Any) -> int:
        name, value = proposal["trait"].name, proposal["value"]
        if value >= self._fixed[name + "s"]:
            raise traitlets.TraitError(f"{name} must be below {self._fixed[name + 's']}, not {value}")
        return value

    def _listen_to(self, wave: Tensor, name: str, reference: str | None) -> None:
        if len(wave) < self.model.encoder.stride:
            raise ValueError(f"{name}: shorter than one {self.model.encoder.frame_ms:g} ms frame")
        cut = len(wave) > MAX_SECONDS * SAMPLE_RATE
        self._wave = self.model.place(wave[: MAX_SECONDS * SAMPLE_RATE]).clone()
        known = reference is not None and not cut
        self._reference = (
            normalise(reference or "") if known else self.model.transcribe(self._wave, Context()).text
        )
        self._computed: tuple[Context | None, int] = (None, 0)
        features = log_mel(self._wave).T.flip(0)
        with self.hold_sync():
            self.message = f"{name}: showing the first {MAX_SECONDS} s" if cut else ""
            self._clip = {
                "name": name,
                "seconds": self.model.encoder.length(len(self._wave)) * self.model.encoder.frame_ms / 1000,
                "wav": _wav_file(self._wave),
                "sound": _image(features - features.min()),
                "compared_with": "what was said" if known else "the transcript under full attention",
            }
            self._refresh()

    @torch.no_grad()
    def _refresh(self, _: Any = None) -> None:
        context = self.context
        if self._computed[0] != context:
            self.transcript = self.model.transcribe(self._wave, context).text
        if self._computed != (context, self.layer):
            self._weights = self.model.attention(self._wave, context, [self.layer]).weights[0]
        self._computed = (context, self.layer)
        weights, wait = self._weights[self.head], self.model.look_ahead(context)
        self._view = {
            "mask": _image(context.mask(len(weights)).float()),
            "weights": _image(weights.sqrt()),
            "top_weight": float(weights.max()),
            "transcript": marked(self._reference, self.transcript),
            "look_ahead": str(wait),
        }

    def _receive(self, _: Any, content: dict[str, Any], buffers: list[memoryview]) -> None:
        """A file comes in pieces, since Jupyter drops the connection on a message past 10 MB."""
        if content["first"]:
            self._upload.clear()
        self._upload += b"".join(buffers)
        if content["last"]:
            file, self._upload = BytesIO(self._upload), bytearray()
            file.name = content["name"]
            try:
                self._listen_to(load_audio(file), content["name"], None)
            except ValueError as error:
                self.message = str(error)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        # A saved notebook read without a kernel shows the picture.
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"image/png": self.figure()._repr_png_(), "text/plain": "StreamingWindow"}, metadata


def _image(values: Tensor) -> dict[str, Any]:
    """Non-negative values [rows, columns] as a byte each, the largest being 255."""
    levels = (values * (255 / values.max().clamp(min=1e-12))).round().byte()
    return {"height": len(values), "width": values.shape[1], "levels": levels.cpu().numpy().tobytes()}


def _palette(colours: Any) -> bytes:
    return colormaps.get_cmap(colours)(np.linspace(0, 1, 256), bytes=True).tobytes()


def _wav_file(wave: Tensor) -> bytes:
    file = BytesIO()
    with wav.open(file, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes((array(wave).clip(-1, 1) * 32767).astype(np.int16).tobytes())
    return file.getvalue()
