"""Loss terms for an attention decoder: what it writes, and where it looks."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.models.decoder import Decoded, Decoder, Memory, at_boundaries, triggered_mask
from asrlab.models.families import ByFamily
from asrlab.training.terms import Encoded

_TIMING = 0.2  # the timing heads' weight beside the cross-entropy


def attention_term(
    encoded: Encoded,
    smoothing: float = 0.0,
    neighbours: bool = False,
    label_dropout: float = 0.0,
    guidance: float = 0.0,
    constraint: float = 0.0,
) -> Tensor:
    """The decoder's cross-entropy, plus `guidance` times `straying` and `constraint` times `overrun`."""
    config, decoded = encoded.model.config.decoder, teacher_forced(encoded, label_dropout)
    assert config is not None
    targets, lengths = encoded.batch.targets, encoded.batch.target_lengths
    labels = slice(targets.shape[1] + 1)
    if config.kind == "parallel":  # the fillers count too
        targets = F.pad(targets, (0, config.length - 1 - targets.shape[1]))
        lengths = torch.full_like(lengths, config.length - 1)
    loss = smoothed_cross_entropy(decoded.values, targets, lengths, smoothing, neighbours)
    weights = [layer[:, :, labels] for layer in decoded.cross_weights]
    if config.timing:
        marks, weights[-1] = weights[-1][:, :2], weights[-1][:, 2:]
        loss = loss + _TIMING * sum(straying(marks[:, n, None], encoded.words[..., n]) for n in (0, 1))
    if guidance and any(layer.shape[1] for layer in weights):
        loss = loss + guidance * straying(torch.cat(weights, dim=1), encoded.triggers)
    if constraint:
        loss = loss + constraint * overrun(
            torch.cat(decoded.cross_weights, dim=1)[:, :, labels], encoded.words[..., 1]
        )
    return loss


def family_term(encoded: Encoded, term: Callable[[Encoded], Tensor]) -> Tensor:
    """`term` under each row's own decoder. All decoders read all rows, so that a batch keeps its shape."""
    decoder, losses = encoded.model.decoder, list[Tensor]()
    assert isinstance(decoder, ByFamily) and encoded.batch.languages is not None
    for member in reversed(range(len(decoder.members))):
        decoder.chosen = member
        losses.insert(0, term(encoded))
    return torch.stack(losses).gather(0, decoder.member_of[encoded.batch.languages][None])[0]


def count_term(encoded: Encoded) -> Tensor:
    """A token counter's cross-entropy against the CTC spikes in each chunk."""
    decoder = encoded.model.decoder
    assert isinstance(decoder, Decoder) and decoder.counter is not None
    logits = decoder.counter(encoded.frames)
    losses = F.cross_entropy(
        logits.mT, decoder.counter.counts(encoded.triggers, logits.shape[1]), reduction="none"
    )
    return losses.where(encoded.real[:, :: decoder.counter.chunk], 0).sum(1)


def teacher_forced(encoded: Encoded, label_dropout: float = 0.0) -> Decoded:
    """The decoder's reading of the batch's transcripts, under the mask that it trains with."""
    decoder, config, visible = encoded.model.decoder, encoded.model.config.decoder, encoded.real[:, None]
    assert decoder is not None and config is not None
    if config.triggered or config.attention == "counted":
        lasts = (
            at_boundaries(encoded.triggers, encoded.frames)
            if config.attention == "scouted"
            else encoded.triggers
        )
        if isinstance(decoder, Decoder) and decoder.counter is not None:
            lasts = decoder.counter.last_frames(lasts)
        visible = triggered_mask(lasts, encoded.frames.lengths, visible.shape[2], config.look_ahead)
    return decoder(encoded.prompts(label_dropout), Memory(decoder.remember(encoded.frames), visible))


def overrun(weights: Tensor, ends: Tensor) -> Tensor:
    """[B]: the weights [B, H, U + 1, T] after each label's word `ends` [B, U] (Nguyen 2020)."""
    later = torch.arange(weights.shape[3], device=weights.device) > ends[..., None]
    return (weights[:, :, :-1].float().mean(1) * later).sum(2).where(ends >= 0, 0).sum(1)


def straying(weights: Tensor, triggers: Tensor) -> Tensor:
    """[B]: minus the log of the weights [B, H, U + 1, T] within a frame of each label's trigger [B, U].

    On a small corpus, monotonic attention otherwise seldom stops: reading everything faintly does as well.
    """
    near = (torch.arange(weights.shape[3], device=weights.device) - triggers[..., None]).abs() <= 1
    on_target = (weights[:, :, :-1].float() * near[:, None]).sum(3)
    return -(on_target + 1e-6).log().mean(1).where(triggers >= 0, 0).sum(1)


def smoothed_cross_entropy(
    logits: Tensor, targets: Tensor, lengths: Tensor, smoothing: float, neighbours: bool
) -> Tensor:
    """[B], for logits [B, U + 1, V] that predict the targets [B, U] and then the end symbol.

    The share `smoothing` of each label goes evenly to all classes or, with `neighbours`, to the labels
    one and two places away in the ratio 5 to 2 (Chorowski 2017).
    """
    places = torch.arange(logits.shape[1], device=logits.device)
    labels, real = F.pad(targets, (0, 1)).where(places < lengths[:, None], 0), places <= lengths[:, None]
    scores = logits.float().log_softmax(-1)
    own, others = scores.gather(2, labels[..., None])[..., 0], scores.mean(2)
    if neighbours:
        distances = (places[:, None] - places).abs()
        # The tiny share for the label itself is for an empty text, whose end symbol has no neighbour.
        shares = (5 * (distances == 1) + 2 * (distances == 2) + 1e-9 * (distances == 0)) * real[:, None]
        around = scores.gather(2, labels[:, None].expand_as(shares))
        others = (around * shares).sum(2) / shares.sum(2).clamp(min=1e-9)
    return -own.lerp(others, smoothing).where(real, 0).sum(1)
