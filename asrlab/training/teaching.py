"""Learning from a model: its distributions (Kurata 2020, Zhang 2020), or its own best guesses (Chen 2020)."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from asrlab.models import Recogniser
from asrlab.models.decoder_scorer import padded
from asrlab.search import collapse
from asrlab.stages import Frames
from asrlab.training.batches import Batch
from asrlab.training.decoder_terms import teacher_forced
from asrlab.training.examples import Origin
from asrlab.training.objective import Term
from asrlab.training.terms import Encoded
from asrlab.training.word_errors import first_pass, listing


def distillation_term(encoded: Encoded, teacher: Recogniser) -> Tensor:
    """KL(teacher ‖ student) for the student's transducer, or else its decoder, or else its CTC head.

    The teacher hears the clean features, under its own window. Both read the batch's transcripts, so this is
    a sum over a decoder's steps or CTC's frames. A transducer's nodes are averaged within each frame.
    """
    batch, model = encoded.batch, encoded.model
    assert batch.clean is not None
    head = "transducer" if model.transducer else "decoder" if model.decoder else "ctc"
    with torch.no_grad():
        frames = teacher.encoder.encode_features(
            Frames(batch.clean, batch.lengths), teacher.config.window(None)
        )
        wanted, _ = _distributions(Encoded(teacher, batch, frames), head)
    own, weights = _distributions(encoded, head)
    return (F.kl_div(own, wanted, reduction="none", log_target=True).sum(-1) * weights).flatten(1).sum(1)


def _distributions(encoded: Encoded, head: str) -> tuple[Tensor, Tensor]:
    """Log-probabilities [B, ..., V], and the weight [B, ...] of each place, which is 0 for padding."""
    lengths, transducer = encoded.batch.target_lengths[:, None], encoded.model.transducer
    steps = torch.arange(encoded.batch.targets.shape[1] + 1, device=lengths.device) <= lengths
    if head == "transducer" and transducer is not None:
        lattice = transducer.logits(encoded.frames, encoded.prompts(0))
        logits, weights = lattice.values, lattice.real[..., None] * (steps / (lengths + 1))[:, None]
    elif head == "decoder":
        logits, weights = teacher_forced(encoded).values[:, : steps.shape[1]], steps
    else:
        logits, weights = encoded.logits, encoded.real
    return logits.float().log_softmax(-1), weights


@dataclass(frozen=True)
class PseudoLabels:
    """A transform that gives each unlabelled row the model's own greedy transcript, as it is at this step.

    It goes before augmentation, so the student has the harder task.
    """

    model: Recogniser

    @torch.no_grad()
    def __call__(self, batch: Batch) -> Batch:
        assert batch.origins is not None
        (rows,) = (batch.origins == Origin.MISSING).nonzero(as_tuple=True)
        if not len(rows):
            return batch
        training = [part for part in self.model.modules() if part.training]
        self.model.eval()
        guesses = self._guess(batch, rows)
        for part in training:
            part.training = True

        new = padded(guesses, rows.device)
        width = max(new.shape[1], batch.targets.shape[1])
        targets, new = (F.pad(each, (0, width - each.shape[1])) for each in (batch.targets, new))
        words = batch.words
        if words is not None:
            words = F.pad(words, (0, 0, 0, width - words.shape[1]), value=-1).index_fill(0, rows, -1)
        lengths = batch.target_lengths.index_copy(0, rows, rows.new_tensor(list(map(len, guesses))))
        return replace(batch, targets=targets.index_copy(0, rows, new), target_lengths=lengths, words=words)

    def _guess(self, batch: Batch, rows: Tensor) -> list[list[int]]:
        frames = self.model.encoder.encode_features(
            Frames(
                batch.features[rows],
                batch.lengths[rows],
                languages=None if batch.languages is None else batch.languages[rows],
            ),
            batch.context,
        )
        if self.model.head is None:
            lists = first_pass(Encoded(self.model, batch, frames), listing(1))
            return [list(best.tokens) for best, *_ in lists]
        paths = self.model.head(frames.values).argmax(-1).where(frames.real, 0)
        return [[token.label for token in collapse(path)] for path in paths.tolist()]


def weigh_guesses(encoded: Encoded, term: Term, weight: float, missing: float) -> Tensor:
    """`term`, times `weight` in the rows that a model labelled, and `missing` in the unlabelled ones.

    An impossible row stays so.
    """
    losses, origins = term(encoded), encoded.batch.origins
    assert origins is not None
    weighted = torch.where(origins == Origin.MODEL, weight, missing) * losses.nan_to_num(posinf=0)
    return torch.where((origins == Origin.GIVEN) | losses.isinf(), losses, weighted)
