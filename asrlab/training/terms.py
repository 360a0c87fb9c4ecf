"""Loss terms: each takes an encoded batch and gives a loss [B] in nats."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.audio import HOP
from asrlab.graphs import CtcCrf
from asrlab.losses import ctc_loss, first_emissions, joiner_loss, rnnt_loss
from asrlab.models import Recogniser
from asrlab.models.decoder import after_start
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

    @cached_property
    def words(self) -> Tensor:
        """[B, U, 2]: the first and last frame of each label's word; −1 where that is not known."""
        assert self.batch.words is not None
        frames = (self.batch.words * (HOP / self.model.encoder.stride)).floor().long()
        return frames.minimum(self.frames.lengths[:, None, None] - 1)

    @property
    def real(self) -> Tensor:
        """[B, T], False for padding."""
        return self.frames.real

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


def boundary_term(encoded: Encoded) -> Tensor:
    """A scout's cross-entropy for whether a word ends in each frame. Without word times, there is none."""
    scouted, ends = encoded.frames.scouted, encoded.words[..., 1]
    assert scouted is not None
    targets = (ends[..., None] == torch.arange(encoded.real.shape[1], device=ends.device)).any(1)
    losses = F.binary_cross_entropy_with_logits(scouted.logits.float(), targets.float(), reduction="none")
    known = (ends[:, 0] >= 0) | (encoded.batch.target_lengths == 0)
    return losses.where(encoded.real & known[:, None], 0).sum(1)
