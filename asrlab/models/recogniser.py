"""An encoder with its heads: transcribe, align, stream, and look inside."""

import math
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.audio import SAMPLE_RATE, Audio, as_wave
from asrlab.blocks import AttentionMaps, Encoder, LookAhead, SelfAttention
from asrlab.blocks.branches import SummingLinear
from asrlab.corpora import Characters, Subwords, normalise
from asrlab.corpora.text import language_code
from asrlab.masks import Context, Window
from asrlab.models import alignment
from asrlab.models.attention import choose_maps
from asrlab.models.beam_trace import Entry, trace_beam
from asrlab.models.config import ModelConfig
from asrlab.models.decoder_maps import DecoderMaps, decoder_maps
from asrlab.models.decoders import make_decoder
from asrlab.models.families import ByFamily
from asrlab.models.hmm_head import HmmHead
from asrlab.models.lattices import Lattice, lattice_of
from asrlab.models.live import LiveTranscriber
from asrlab.models.live_batch import LiveBatch
from asrlab.models.long_audio import in_overlapping_windows, in_pieces
from asrlab.models.searches import Search, decoder_look_ahead
from asrlab.models.transcribing import transcripts
from asrlab.models.transcript import Speller, Transcript
from asrlab.models.transducer import Transducer
from asrlab.stages import Scouted

LIVE_CONTEXT = Context(chunk=8, left=64)


class Recogniser(nn.Module):
    """Wherever a method takes audio, it is a path or mono samples at 16 kHz.

    A `search` is a `Search` or just a method's name. Both it and `context` default to the model's own.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = Subwords(config.symbols, config.merges) if config.merges else Characters(config.symbols)
        width, classes = config.encoder.width, len(self.tokens)
        self.encoder = Encoder(config.encoder)
        self.head = (
            (SummingLinear if config.encoder.branches > 1 else nn.Linear)(width, classes)
            if config.ctc
            else None
        )
        self.transducer = (
            Transducer(config.transducer, config.encoder, classes) if config.transducer else None
        )
        self.decoder = (
            make_decoder(config.decoder, config.encoder, classes, config.families) if config.decoder else None
        )
        self.hmm = HmmHead(config.hmm, width) if config.hmm else None
        self.card: dict[str, Any] = {}  # what it was trained on, and how
        self.trained_on: np.ndarray | None = None  # the `signature` of each recording, where known
        self.eval()

    @classmethod
    def empty(cls, config: ModelConfig) -> Self:
        """A model whose weights take no memory or time until they are assigned."""
        with torch.device("meta"):
            return cls(config)

    def with_suppression(self, gamma: float | None) -> Self:
        """This model under another weak-attention suppression, None for off. The two share their weights."""
        twin = self._twin()
        twin.config = replace(self.config, encoder=replace(self.config.encoder, suppression=gamma))
        twin.encoder.config = twin.config.encoder
        for part in (part for layer in twin.encoder.blocks for part in layer.modules()):
            if isinstance(part, SelfAttention):
                part.suppression = gamma
        return twin

    def with_search(self, search: Search | str) -> Self:
        """This model with another default search. The two share their weights."""
        twin = copy(self)
        twin.config = replace(self.config, search=self.config.searching(search))
        return twin

    def speaking(self, language: str) -> Self:
        """This model, told the language by a code such as "de". The two share their weights."""
        codes, code = self.config.encoder.languages, language_code(language)
        if code not in codes:
            known = f"choose from {', '.join(codes)}" if codes else "it is never told one"
            raise ValueError(f"this model has no language {language!r}; {known}")
        twin = self._twin()
        twin.encoder.language.chosen = codes.index(code)
        if isinstance(twin.decoder, ByFamily):
            twin.decoder.chosen = int(twin.decoder.member_of[codes.index(code)])
        return twin

    def for_language(self, language: str) -> Self:
        """`speaking`, if there is a language and this model still needs to be told it."""
        untold = self.config.encoder.languages and self.encoder.language.chosen is None
        return self.speaking(language) if untold and language else self

    def for_speaker(self, output: int) -> Self:
        """One of its outputs alone, where it has one for each speaker. The two share their weights."""
        twin = self._twin()
        twin.encoder.one_speaker.chosen = output
        return twin

    def transcribe(
        self, audio: Audio, context: Window | None = None, search: Search | str | None = None
    ) -> Transcript:
        """The best transcript. Under a window, it has the words that a stream would give."""
        return self.transcribe_all([audio], context, search)[0]

    def transcribe_all(
        self, audios: Sequence[Audio], context: Window | None = None, search: Search | str | None = None
    ) -> list[Transcript]:
        """`transcribe` for many clips, in batches of similar length."""
        return [best for best, *_ in transcripts(self, audios, context, search, count=1)]

    def n_best(
        self, audio: Audio, context: Window | None = None, search: Search | str | None = None
    ) -> list[Transcript]:
        """A beam's worth of transcripts, best first. Those beyond the search's margin are missing."""
        return transcripts(self, [audio], context, search, count=None)[0]

    @torch.inference_mode()
    def align(self, audio: Audio, text: str, context: Window | None = None) -> Transcript:
        """Times for the words of a known text, which is first normalised as transcripts are."""
        return alignment.align(self, as_wave(audio), normalise(text), self.config.window(context))

    def stream(self, context: Window | None = None, search: Search | str | None = None) -> LiveTranscriber:
        """Start a live transcript. A full-attention model defaults to 320 ms chunks."""
        return LiveTranscriber(self, self._live_window(context), self.config.searching(search))

    def stream_batch(self, context: Window | None = None, search: Search | str | None = None) -> LiveBatch:
        """Start a batch that many streams can join and leave, under the same defaults."""
        return LiveBatch(self, self._live_window(context), self.config.searching(search))

    def streams(self, context: Window | None = None) -> bool:
        """Whether it can write words before the audio ends."""
        bounded = self.encoder.needs(0, self.config.window(context)).last is not None
        return bounded and self.moves_by_frame and not self.config.encoder.per_speaker

    @property
    def moves_by_frame(self) -> bool:
        """Whether it has any head but a decoder, which reads a whole utterance."""
        return any(head is not None for head in (self.head, self.transducer, self.hmm))

    def look_ahead(self, context: Window | None = None, search: Search | str | None = None) -> LookAhead:
        """The encoder's, with any fixed wait of the search's: past a trigger, or for a block to fill.

        Under a scout it is that of the longest chunk, and so an upper bound.
        """
        search = self.config.searching(search)
        block = self.transducer.config.block if self.transducer and search.method == "transducer" else 1
        block = search.every if search.method == "incremental" else block
        if self.config.decoder and not self.config.decoder.online and search.method in ("attention", "joint"):
            return LookAhead(math.inf, math.inf)
        return self.encoder.look_ahead(
            self.config.window(context), decoder_look_ahead(self.config, search), block
        )

    @torch.no_grad()
    def logits(self, audio: Audio, context: Window | None = None) -> Tensor:
        """The CTC head's, [T, V], with a row for each encoder frame."""
        wave, context = as_wave(audio), self.config.window(context)
        if self.encoder.needs(0, context).last is not None:
            return torch.cat([self.ctc(frames) for frames in in_pieces(self, wave, context)])
        return in_overlapping_windows(
            lambda window: self.ctc(self.encoder.encode(self.place(window)[None], context=context).values[0]),
            wave,
            self.encoder.stride,
            self.config.longest,
        )

    @torch.no_grad()
    def attention(
        self,
        audio: Audio,
        context: Window | None = None,
        layers: Sequence[int] | None = None,
        heads: Sequence[int] | None = None,
    ) -> AttentionMaps:
        """Self-attention weights [layers, heads, T, T], before and after suppression; all by default."""
        return choose_maps(
            self.encoder, self.place(as_wave(audio)), self.config.window(context), layers, heads
        )

    @torch.no_grad()
    def decoder_attention(
        self, audio: Audio, context: Window | None = None, search: Search | str | None = None
    ) -> DecoderMaps:
        """The decoder's self- and cross-attention for one utterance's best transcript."""
        search = self.config.searching(search).with_a_beam()
        return decoder_maps(self, as_wave(audio), self.config.window(context), search)

    @torch.no_grad()
    def boundaries(self, audio: Audio, context: Window | None = None) -> Scouted:
        """With a scout: each frame's logit that a word ends there, and where chunks do, as [T]."""
        return self.encoder.scouted(self.place(as_wave(audio)), self.config.window(context))

    @torch.no_grad()
    def lattice(
        self, audio: Audio, text: str, context: Window | None = None, transducer: bool = False
    ) -> Lattice:
        """Every way to align a text: by the CTC head, if any, unless the `transducer` is asked for."""
        labels = self.tokens.encode(normalise(text))
        return lattice_of(self, as_wave(audio), labels, self.config.window(context), transducer)

    @torch.no_grad()
    def trace(
        self, audio: Audio, context: Window | None = None, search: Search | str | None = None
    ) -> list[list[Entry]]:
        """The beam after each step of searching one utterance."""
        return trace_beam(self, as_wave(audio), self.config.window(context), self.config.searching(search))

    def one_utterance(self, wave: Tensor) -> Tensor:
        """`with_tail`, for calls that never cut the audio."""
        if not 0 < self.encoder.length(len(wave)) <= 2 * self.config.longest:
            most = 2 * self.config.longest * self.encoder.frame_ms / 1000
            raise ValueError(f"this takes one utterance, from a frame to {most:g} s; cut the audio")
        return self.with_tail(wave)

    def ctc(self, frames: Tensor) -> Tensor:
        """Encoder frames [..., width] to logits [..., V]."""
        if self.head is None:
            raise ValueError("this model has no CTC head")
        return self.head(frames)

    def place(self, wave: Tensor) -> Tensor:
        """On the model's device, in its type."""
        return wave.to(self.encoder.log_mel.window)

    def speller(self, context: Window | None, ends: Sequence[int] = ()) -> Speller:
        """With no `context`, every token counts as available only when the audio ends.

        Under a scout, `ends` are the last frames of its chunks. A stream goes on adding to that list.
        """
        if context is None or not self.streams(context):
            return Speller(self.tokens, self.encoder.frame_ms, self.config.lag)
        return Speller(
            self.tokens, self.encoder.frame_ms, self.config.lag, self.encoder.arrivals(context, ends)
        )

    def tail_for(self, samples: int) -> int:
        """Samples of silence to add. Audio shorter than a frame gets none, and so no text."""
        return round(self.config.tail * SAMPLE_RATE) if samples >= self.encoder.stride else 0

    def with_tail(self, wave: Tensor) -> Tensor:
        return F.pad(wave, (0, self.tail_for(len(wave))))

    def _twin(self) -> Self:
        shared = (*self.parameters(), *self.buffers(), self.tokens, self.trained_on, self.config)
        return deepcopy(self, memo={id(value): value for value in shared})

    def _live_window(self, asked: Window | None) -> Window:
        waits_for_end = self.encoder.needs(0, self.config.context).last is None
        return self.config.window(asked or (LIVE_CONTEXT if waits_for_end else None))
