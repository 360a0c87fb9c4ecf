"""A causal Transformer over labels: an attention model's decoder or, without frames, a predictor."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from asrlab.blocks import EncoderConfig, FeedForward
from asrlab.blocks.cross_attention import CrossAttention
from asrlab.blocks.dropout import Dropout
from asrlab.blocks.label_attention import LabelAttention
from asrlab.blocks.positions import sinusoids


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


class Decoder(nn.Module):
    """Pre-norm layers. Class 0, the blank elsewhere, is the start symbol going in and the end coming out."""

    def __init__(
        self,
        config: EncoderConfig,
        embedding: nn.Module,
        outputs: int,
        reads: Literal["softmax", "monotonic"] | None,
        left: int | None = None,
    ) -> None:
        """`config` sizes the layers; each sees `left` earlier labels, and `reads` the frames or does not."""
        super().__init__()
        self.config, self.left, layers = config, left, range(config.layers)
        self.monotonic = reads == "monotonic"
        self.embedding, self.dropout = embedding, Dropout(config.dropout)
        self.to_labels = nn.ModuleList(LabelAttention(config) for _ in layers)
        self.to_frames = nn.ModuleList(CrossAttention(config, self.monotonic) for _ in layers if reads)
        self.feed_forward = nn.ModuleList(FeedForward(config) for _ in layers)
        self.norm, self.output = nn.LayerNorm(config.width), nn.Linear(config.width, outputs)

    def matrices(self) -> list[Tensor]:
        """The weights of the layers, without the embedding and the output."""
        return [w for part in (self.to_labels, self.to_frames, self.feed_forward) for w in part.parameters()]

    def remember(self, frames: Tensor) -> list[Tensor]:
        """Each layer's keys and values [B, 2, H, T, d] for frames [B, T, width]."""
        return [layer.remember(frames) for layer in self.to_frames if isinstance(layer, CrossAttention)]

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
        values, found = self.dropout(values), Decoded(values, [], [], [], [])
        for n, (to_labels, feed_forward) in enumerate(zip(self.to_labels, self.feed_forward, strict=True)):
            values, new, weights = to_labels(
                values, mask, None if past is None else past.keys_values[:, :, n]
            )
            found.keys_values.append(new)
            found.self_weights.append(weights)
            if memory is not None:
                queries = values.view(len(memory.visible), -1, self.config.width)
                earliest = None if memory.earliest is None else memory.earliest[n]
                read = self.to_frames[n](queries, memory.layers[n], memory.visible, earliest)
                values = read.values.view_as(values)
                found.cross_weights.append(read.weights)
                found.ends.extend([] if read.ends is None else [read.ends])
            values = feed_forward.transform(values)  # type: ignore[operator]
        return found._replace(values=self.output(self.norm(values)))


def after_start(targets: Tensor) -> Tensor:
    """[B, U] to [B, U + 1]: what a decoder or a predictor reads."""
    return F.pad(targets, (1, 0))


def triggered_mask(triggers: Tensor, lengths: Tensor, frames: int, look_ahead: int) -> Tensor:
    """[B, U + 1, frames]: each label reads `look_ahead` frames past its trigger [B, U] (Moritz 2020).

    The end symbol reads all of an utterance's `lengths` [B] frames, as does a label whose trigger is −1.
    """
    triggers, ends = F.pad(triggers, (0, 1), value=-1), lengths[:, None]
    stops = torch.where(triggers < 0, ends, (triggers + look_ahead + 1).minimum(ends))
    return torch.arange(frames, device=triggers.device) < stops[..., None]
