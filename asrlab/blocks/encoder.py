"""The encoder: a chain of stages from samples to frames, most often one every 40 ms."""

import math
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor

from asrlab.audio import BANDS, SAMPLE_RATE, LogMel
from asrlab.blocks.attention import SelfAttention
from asrlab.blocks.attention_weights import AttentionMaps
from asrlab.blocks.branches import Branches, OneSpeaker, branched
from asrlab.blocks.config import EncoderConfig
from asrlab.blocks.copies import AddCopies, DropCopies
from asrlab.blocks.feed_forward import Norm
from asrlab.blocks.front_ends import front_end
from asrlab.blocks.languages import Language
from asrlab.blocks.layers import Layers
from asrlab.blocks.parallel import Parallel
from asrlab.blocks.positions import AbsolutePositions
from asrlab.blocks.scout import MarkEnds
from asrlab.blocks.standardise import Standardise, StandardiseUtterance
from asrlab.masks import Context, Span, Window
from asrlab.stages import Chain, Frames, Scouted, Stage, Stream, trace_back


class LookAhead(NamedTuple):
    """Audio needed beyond a frame's own end, front end included; infinite if it is all that is to come."""

    mean_ms: float
    worst_ms: float

    def __str__(self) -> str:
        if math.isinf(self.worst_ms):
            return "the whole utterance"
        return f"{self.mean_ms:g} ms on average, {self.worst_ms:g} ms at worst"


class Encoder(Chain):
    """Samples [B, N] to frames [B, T, width]. Frame t stands for the t-th run of `stride` samples."""

    log_mel: LogMel
    standardise: Standardise | StandardiseUtterance
    language: Language
    blocks: Layers
    one_speaker: OneSpeaker

    def __init__(self, config: EncoderConfig) -> None:
        def stages() -> Iterator[tuple[str, Stage]]:
            yield "log_mel", LogMel(BANDS, nemo=config.features == "nemo")
            yield (
                "standardise",
                (Standardise if config.statistics == "fixed" else StandardiseUtterance)(BANDS),
            )
            below = replace(config, branches=1, shared=0, per_speaker=False) if config.shared else config
            yield "front_end", branched(lambda: front_end(BANDS, config), below, forks=True)
            if config.languages:
                yield "language", Language(config)
            if config.positions == "absolute":
                yield "positions", branched(lambda: AbsolutePositions(config.width), below)
            yield "add_copies", AddCopies(below.branches * config.width)
            yield "blocks", Layers(config)
            yield "drop_copies", DropCopies(config.branches * config.width)
            if config.block and config.block[-1] != "norm":
                yield "norm", branched(lambda: Norm(config), config)
            if config.per_speaker:
                yield "one_speaker", OneSpeaker(config.width)
            if config.scout:
                yield "mark_ends", MarkEnds(config.width)

        super().__init__(stages())
        self.config = config
        parts = (part for layer in self.blocks for part in layer.modules())
        self.attention_layers = sum(isinstance(part, SelfAttention) for part in parts)

    @property
    def frame_ms(self) -> float:
        return 1000 * self.stride / SAMPLE_RATE

    def steps(self, context: Window) -> list[tuple[Stage, Any]]:
        contexts = self.blocks.contexts(context)
        return [(stage, contexts if stage is self.blocks else contexts[0]) for stage in self]

    def encode(self, waves: Tensor, lengths: Tensor | None = None, context: Window | None = None) -> Frames:
        """The masked pass over whole utterances: samples [B, N], of which `lengths` [B] are real."""
        features, _ = self.log_mel(_whole(waves, lengths), Context())
        return self.encode_features(features, context or Context())

    def encode_features(self, features: Frames, context: Window) -> Frames:
        """The same from log-mel frames [B, N, 80], which training caches and augments."""
        frames, total = features, features.values.shape[1]
        for stage, own in self.steps(context)[1:]:
            frames, total = stage(frames, own)[0], stage.length(total)
        return replace(frames, values=frames.values[:, :total])  # a blockwise context rounds up to chunks

    def attention(
        self,
        waves: Tensor,
        lengths: Tensor | None = None,
        context: Window | None = None,
        layers: Container[int] | None = None,
    ) -> Iterator[AttentionMaps]:
        """The weights [B, H, T, T] of `layers`, or of all, in order, each computed when it is asked for."""
        frames, layer, chunks = _whole(waves, lengths), 0, None
        for stage, own in self.leaves(context or Context()):
            if isinstance(stage, AddCopies) and self.blocks.scout and own.scout is not None:
                chunks = self.blocks.scout(frames, own)[1]
            own = chunks or own
            for part, given in stage.inputs(frames) if isinstance(stage, Branches) else [(stage, frames)]:
                if isinstance(part, SelfAttention | Parallel):
                    if layers is None or layer in layers:
                        yield part.maps(given, own)
                    layer += 1
            frames, _ = stage(frames, own)

    def scouts(self, context: Window) -> bool:
        return self.blocks.contexts(context)[0].scout is not None

    def scouted(self, wave: Tensor, context: Window) -> Scouted:
        """What the scout makes of samples [N], each part as [T]. The layers are not run."""
        own, scout = self.blocks.contexts(context)[0], self.blocks.scout
        if scout is None or own.scout is None:
            raise ValueError("this needs an encoder with a scout, under a window that uses it")
        stages = takewhile(lambda stage: stage is not self.blocks, self)
        below = Stream(Chain((str(n), stage) for n, stage in enumerate(stages)), own)
        pieces = wave[None].split(20 * SAMPLE_RATE, dim=1)  # a front end's images take much memory
        values = torch.cat([below.push(piece, last=piece is pieces[-1])[0] for piece in pieces])
        found = scout(Frames.of_one(values), own)[0].scouted
        return Scouted(found.logits[0], found.ends[0])

    def arrivals(self, context: Window, ends: Sequence[int] | None = None) -> Callable[[int], float]:
        """For a bounded window: a function from a frame to the seconds of audio that it needs.

        Under a scout that is the most that it can need, unless the last frames of its chunks are given.
        """
        if ends is not None and self.scouts(context):
            causal = self.arrivals(Context(1, 0))
            return lambda frame: causal(ends[n]) if (n := bisect_left(ends, frame)) < len(ends) else math.inf
        period = self.period(context)
        samples = cache(lambda frame: (self.needs(frame, context).last or 0) + 1)

        def arrival(frame: int) -> float:
            # Tracing a frame through every stage is slow, and most often a whole chunk arrives at once.
            within = 0 if samples(0) == samples(period - 1) else frame % period
            return (samples(within) + frame // period * period * self.stride) / SAMPLE_RATE

        return arrival

    def look_ahead(self, context: Window, later: int = 0, block: int = 1) -> LookAhead:
        """How long a stream's frames wait for future audio, worked out from what each stage needs.

        A search adds to that if it takes frames a `block` at a time, or waits for `later` ones.
        """
        if self.needs(0, context).last is None:
            return LookAhead(math.inf, math.inf)
        period, arrival = math.lcm(self.period(context), block), self.arrivals(context)
        if period > 10_000:
            raise ValueError(f"these chunks repeat only every {period:,} frames, past the limit of 10,000")
        waits = [
            round(SAMPLE_RATE * arrival((frame // block + 1) * block - 1 + later)) - (frame + 1) * self.stride
            for frame in range(period)
        ]
        return LookAhead(1000 * sum(waits) / period / SAMPLE_RATE, 1000 * max(waits) / SAMPLE_RATE)

    def period(self, context: Window) -> int:
        """The frames after which every layer's chunks line up again."""
        return math.lcm(*(each.chunk or 1 for each in self.blocks.contexts(context)))

    def receptive_field(self, frame: int, context: Window) -> list[Span]:
        """The samples that one output frame draws on, through none of the layers, the top one, and so on.

        Each span is the stretch of audio that the frames reached so far stand for. One more, the last,
        adds the front end, so it is `needs`.
        """
        layers, spans = self.blocks.steps(context), []
        copies = layers[0][1]
        for depth in range(len(layers) + 1):
            above = layers[len(layers) - depth :]
            first, last = trace_back(above, copies.position(frame))
            if depth == 0:
                first = last = frame
            elif copies.scout is not None:
                last = copies.bounds(frame)[1]
            elif copies.blockwise and last is not None:  # positions to frames
                first = max(0, int(copies.slots(torch.tensor(first)).frame))
                last = copies.frames(range(last, last + 1))[-1]
            stride = self.stride // math.prod(layer.stride for layer, _ in above)
            spans.append(Span(first * stride, None if last is None else (last + 1) * stride - 1))
        return [*spans, self.needs(frame, context)]


def _whole(waves: Tensor, lengths: Tensor | None) -> Frames:
    if waves.ndim != 2:
        raise ValueError(f"expected a batch of samples [B, N], not {list(waves.shape)}")
    lengths = torch.full((len(waves),), waves.shape[1]) if lengths is None else lengths
    return Frames(waves, lengths.to(waves.device))
