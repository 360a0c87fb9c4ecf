"""Loss terms: each takes an encoded batch and gives a loss [B] in nats."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.graphs import CtcCrf
from asrlab.losses import ctc_loss, first_emissions, joiner_loss, rnnt_loss
from asrlab.models import Recogniser
from asrlab.models.decoder import Memory, after_start, triggered_mask
from asrlab.stages import Frames
from asrlab.training.batches import Batch


@dataclass(frozen=True)
class Encoded:
    """A batch after the encoder, which runs once for all the terms."""

    model: Recogniser
    batch: Batch
    frames: Frames

    @cached_property
    def logits(self) -> Tensor:
        """The CTC head's, [B, T, V]."""
        assert self.model.head is not None
        return self.model.head(self.frames.values)

    @cached_property
    def triggers(self) -> Tensor:
        """[B, U]: where the CTC head, as it is at this step, begins each label; −1 for padding."""
        return first_emissions(self.logits, *self.transcripts, strict=False)

    @property
    def real(self) -> Tensor:
        """[B, T], False for padding."""
        values, lengths = self.frames.values, self.frames.lengths
        return torch.arange(values.shape[1], device=values.device) < lengths[:, None]

    @property
    def transcripts(self) -> tuple[Tensor, Tensor, Tensor]:
        """What every loss takes after its logits."""
        return self.batch.targets, self.frames.lengths, self.batch.target_lengths

    def prompts(self, dropout: float) -> Tensor:
        """[B, U + 1]: the start symbol and the labels, of which the share `dropout` is blanked."""
        targets = self.batch.targets
        return after_start(targets * (torch.rand(targets.shape, device=targets.device) >= dropout))


def ctc_term(encoded: Encoded) -> Tensor:
    return ctc_loss(encoded.logits, *encoded.transcripts, reduction="none")


def crf_term(encoded: Encoded, loss: CtcCrf) -> Tensor:
    return loss(encoded.logits, *encoded.transcripts)


def state_term(encoded: Encoded) -> Tensor:
    """A hybrid's cross-entropy. The targets are an HMM's state for each 10 ms, before any change of speed."""
    hmm, batch, lengths = encoded.model.hmm, encoded.batch, encoded.frames.lengths[:, None]
    assert hmm is not None
    middles = torch.arange(encoded.real.shape[1], device=lengths.device) + 0.5
    places = (middles * batch.target_lengths[:, None] / lengths.clamp(min=1)).long()
    states = batch.targets.gather(1, places.clamp(max=batch.targets.shape[1] - 1))
    losses = F.cross_entropy(
        hmm.classify(encoded.frames.values).flatten(0, 1), states.flatten(), reduction="none"
    )
    return losses.view_as(states).where(encoded.real, 0).sum(1).where(batch.target_lengths > 0, torch.inf)


def consistency_term(encoded: Encoded) -> Tensor:
    """After `twice`: each view learns the other's posteriors, frame by frame (CR-CTC, Yao 2024)."""
    own = encoded.logits.float().log_softmax(-1)
    other = own.detach().roll(len(own) // 2, dims=0)
    return (other.exp() * (other - own)).sum(-1).where(encoded.real, 0).sum(1)


def transducer_term(encoded: Encoded, label_dropout: float = 0.0) -> Tensor:
    transducer, labels = encoded.model.transducer, encoded.prompts(label_dropout)
    assert transducer is not None
    config = transducer.config
    if config.block > 1:
        logits, batch = transducer.logits(encoded.frames, labels), encoded.batch
        return rnnt_loss(logits.values, batch.targets, logits.lengths, batch.target_lengths, reduction="none")
    return joiner_loss(
        transducer.project(encoded.frames.values),
        transducer.predict(labels),
        transducer.output,
        *encoded.transcripts,
        reduction="none",
        activation=config.activation,
        monotonic=config.monotonic,
    )


def attention_term(
    encoded: Encoded,
    smoothing: float = 0.0,
    neighbours: bool = False,
    label_dropout: float = 0.0,
    guidance: float = 0.0,
) -> Tensor:
    """The decoder's cross-entropy, plus `guidance` times `straying`."""
    decoder, config, batch = encoded.model.decoder, encoded.model.config.decoder, encoded.batch
    assert decoder is not None and config is not None
    visible = encoded.real[:, None]
    if config.attention == "triggered":
        visible = triggered_mask(
            encoded.triggers, encoded.frames.lengths, visible.shape[2], config.look_ahead
        )
    decoded = decoder(
        encoded.prompts(label_dropout), Memory(decoder.remember(encoded.frames.values), visible)
    )
    loss = smoothed_cross_entropy(decoded.values, batch.targets, batch.target_lengths, smoothing, neighbours)
    return (
        loss + guidance * straying(torch.cat(decoded.cross_weights, dim=1), encoded.triggers)
        if guidance
        else loss
    )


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
