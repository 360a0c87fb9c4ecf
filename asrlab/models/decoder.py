"""A causal Transformer over labels: an attention model's decoder or, without frames, a predictor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig, FeedForward
from asrlab.blocks.cross_attention import CrossAttention, SeveralAttentions
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.feed_forward import Norm
from asrlab.blocks.label_attention import LabelAttention
from asrlab.blocks.layers import Layers
from asrlab.blocks.positions import sinusoids
from asrlab.blocks.scout import last_frames, marked_ends
from asrlab.masks import Context
from asrlab.models.counter import TokenCounter
from asrlab.models.heads import DecoderConfig
from asrlab.stages import Chain, Frames


class Memory(NamedTuple):
    """The frames of B utterances, as read by N = B · K label sequences, K of them for each in turn."""

    layers: Sequence[Tensor]  # from `remember`
    visible: Tensor  # [B, K · U or 1, T]
    earliest: Tensor | None = (
        None  # [layers, B, K]: the last label's end points, for hard monotonic attention
    )


class Past(NamedTuple):
    """Earlier labels, padded at the front to P."""

    keys_values: Tensor  # [N, P, layers, 2, H, d]
    lengths: Tensor  # [N], counting any that are too old to be among the P


class Decoded(NamedTuple):
    """The lists have an entry for each layer."""

    values: Tensor  # [N, U, outputs]
    keys_values: list[Tensor]  # [N, U, 2, H, d]
    self_weights: list[Tensor]  # [N, H, U, P + U]
    cross_weights: list[Tensor]  # [B, H, K · U, T]
    ends: list[Tensor]  # [B, K]


class AnyDecoder(nn.Module):
    """Class 0, the blank elsewhere, is the start symbol going in and the end coming out."""

    left: int | None = None  # the earlier labels whose cache it needs
    output: nn.Linear

    def __init__(self, config: EncoderConfig, reads: DecoderConfig | None) -> None:
        """`config` sizes the layers. `reads` says how they read the frames, if they do."""
        super().__init__()
        self.config, self.reads, self.monotonic = config, reads, bool(reads and reads.scans)
        self.cache_shape = (config.layers, 2, config.heads, config.width // config.heads)
        self.bridge: nn.Module | None = None  # to its own width, from the encoder's
        self.encoder: Chain | None = None
        if reads and reads.encoder_layers:
            own = replace(config, layers=reads.encoder_layers, positions="relative")
            self.encoder = Chain([("blocks", Layers(own)), ("norm", Norm(own))])

    @property
    def hears_whole(self) -> bool:
        """Whether what it remembers of a frame depends on later ones."""
        return self.encoder is not None

    def matrices(self) -> list[Tensor]:
        """The weights of the layers, without the embedding and the outputs."""
        outer = ("embedding", "output", "counter")
        return [weight for name, weight in self.named_parameters() if not name.startswith(outer)]

    def remember(self, frames: Frames) -> list[Tensor]:
        """Keys and values [B, 2, H, T, d] of frames [B, T, width], for each layer that reads them."""
        frames = frames if self.bridge is None else replace(frames, values=self.bridge(frames.values))
        return self.keys_values(frames if self.encoder is None else self.encoder(frames, Context())[0])

    def keys_values(self, frames: Frames) -> list[Tensor]:
        raise NotImplementedError


class Decoder(AnyDecoder):
    """Pre-norm layers, each of which sees `left` earlier labels."""

    def __init__(
        self,
        config: EncoderConfig,
        embedding: nn.Module,
        outputs: int,
        reads: DecoderConfig | None,
        left: int | None = None,
    ) -> None:
        super().__init__(config, reads)
        self.left, layers = left, range(config.layers)
        self.embedding, self.dropout = embedding, Dropout(config.dropout)
        self.to_labels = nn.ModuleList(LabelAttention(config) for _ in layers)
        self.to_frames = nn.ModuleList()
        if reads and reads.kind == "transformer":
            chunk = reads.chunk if reads.scans else None
            self.to_frames.extend(
                SeveralAttentions(config, reads.branches)
                if reads.branches > 1
                else CrossAttention(config, reads.scans, chunk)
                for _ in layers[:: reads.read_every]
            )
        self.feed_forward = nn.ModuleList(FeedForward(config) for _ in layers)
        self.norm, self.output = nn.LayerNorm(config.width), nn.Linear(config.width, outputs)
        counted = reads and reads.attention == "counted" and reads.chunk
        self.counter = TokenCounter(config.width, counted) if counted else None

    def keys_values(self, frames: Frames) -> list[Tensor]:
        return [layer.remember(frames.values) for layer in self.to_frames]  # type: ignore[operator]

    def forward(self, labels: Tensor, memory: Memory | None = None, past: Past | None = None) -> Decoded:
        """Labels [N, U] that follow `past`. Training gives whole sentences, and a search one label."""
        count, held = labels.shape[1], 0 if past is None else past.keys_values.shape[1]
        keys = torch.arange(-held, count, device=labels.device)  # counted from the first new label
        before = keys.new_zeros(1) if past is None else past.lengths
        distances = keys[held:, None] - keys
        mask = (distances >= 0) & (keys >= -before[:, None, None, None])
        if self.left is not None:
            mask = mask & (distances <= self.left)

        values = self.embedding(labels).to(self.norm.weight.dtype)
        if self.config.positions == "absolute":
            positions = before[:, None] + keys[held:]
            values = values + sinusoids(positions, self.config.width)
        found = Decoded(self.dropout(values), [], [], [], [])
        for n, feed_forward in enumerate(self.feed_forward):
            values = self.attend(n, found, mask, None if past is None else past.keys_values[:, :, n], memory)
            found = found._replace(values=feed_forward.transform(values))  # type: ignore[operator]
        return found._replace(values=self.output(self.norm(found.values)))

    def attend(
        self, n: int, found: Decoded, mask: Tensor, past: Tensor | None, memory: Memory | None
    ) -> Tensor:
        """Layer n on the values `found` so far, to whose lists it adds: first to labels, then to frames."""
        values, new, weights = self.to_labels[n](found.values, mask, past)
        found.keys_values.append(new)
        found.self_weights.append(weights)
        if memory is None or self.reads is None or n % self.reads.read_every:
            return values
        n, size = n // self.reads.read_every, len(memory.visible)
        earliest = None if memory.earliest is None else memory.earliest[n]
        queries = values.view(size, -1, self.config.width)
        read = self.to_frames[n](queries, memory.layers[n], memory.visible, earliest, len(values) // size)
        found.cross_weights.append(read.weights)
        found.ends.extend([] if read.ends is None else [read.ends])
        return read.values.view_as(values)


def after_start(targets: Tensor) -> Tensor:
    """[B, U] to [B, U + 1]: what a decoder or a predictor reads."""
    return F.pad(targets, (1, 0))


def at_boundaries(triggers: Tensor, frames: Frames) -> Tensor:
    """Triggers [B, U], each moved on to the end of its chunk in a scout's frames. Padding stays −1."""
    lasts = last_frames(marked_ends(frames.values))
    return lasts.gather(1, triggers.clamp(0, lasts.shape[1] - 1)).where(triggers >= 0, -1)


def triggered_mask(triggers: Tensor, lengths: Tensor, frames: int, look_ahead: int) -> Tensor:
    """[B, U + 1, frames]: each label reads `look_ahead` frames past its trigger [B, U] (Moritz 2020).

    The end symbol reads all of an utterance's `lengths` [B] frames, as does a label whose trigger is −1.
    """
    triggers, ends = F.pad(triggers, (0, 1), value=-1), lengths[:, None]
    stops = torch.where(triggers < 0, ends, (triggers + look_ahead + 1).minimum(ends))
    return torch.arange(frames, device=triggers.device) < stops[..., None]
