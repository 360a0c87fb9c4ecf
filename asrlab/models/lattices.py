"""A model's whole lattice for one text, by the readable recursion, to look at."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from asrlab.losses import forced_align, lattice, transducer_align
from asrlab.masks import Window
from asrlab.models.alignment import check_fit
from asrlab.models.decoder import after_start
from asrlab.models.offline import encode_all
from asrlab.stages import Frames

if TYPE_CHECKING:
    from asrlab.models.recogniser import Recogniser

MOST_CELLS = 10**7


class Lattice(NamedTuple):
    """Tables [T, S]. CTC has 2U + 1 states, blanks and labels in turn. A transducer's U + 1 count labels."""

    alpha: Tensor  # log-probability of all the ways to a cell
    beta: Tensor  # and of all the ways from there to the end
    total: float  # log P(text | audio)
    path: list[tuple[int, int]]  # the cells on the best path

    @property
    def occupancy(self) -> Tensor:
        return (self.alpha + self.beta - self.total).exp()

    @property
    def written(self) -> Tensor:
        """[U]: in a transducer's lattice, the frame at which the best path first stands on each label."""
        frames, labels = torch.tensor(self.path).T.contiguous()
        return frames[
            torch.searchsorted(labels, torch.arange(1, self.alpha.shape[1])).clamp(max=len(frames) - 1)
        ]


def lattice_of(
    model: "Recogniser", wave: Tensor, labels: list[int], context: Window, transducer: bool = False
) -> Lattice:
    if model.head is None and model.transducer is None:
        raise ValueError("a lattice needs a CTC head or a transducer, and this model has neither")
    if transducer and model.transducer is None:
        raise ValueError("this model has no transducer")
    if (cells := model.encoder.length(len(wave)) * 2 * len(labels)) > MOST_CELLS:
        raise ValueError(f"this lattice has {cells:,} cells, past the limit of {MOST_CELLS:,}")
    targets = torch.tensor([labels], dtype=torch.long)
    if model.head is not None and not transducer:
        logits = model.logits(model.with_tail(wave), context).cpu()[None]
        check_fit(model, labels, logits.shape[1])
        return _ctc(logits, targets)
    assert model.transducer is not None
    (frames,) = encode_all(model, [model.one_utterance(wave)], context)
    check_fit(model, labels, len(frames))
    clip = Frames.of_one(frames)
    logits = model.transducer.logits(clip, after_start(targets).to(frames.device)).values.cpu()
    return _transducer(logits, targets, model.transducer.config.monotonic)


def _ctc(logits: Tensor, targets: Tensor) -> Lattice:
    states = lattice.ctc_states(targets)
    arcs = lattice.ctc_arcs(logits.double().log_softmax(-1).take_along_dim(states[:, None], -1), states)
    alpha, beta = lattice.forward_scores(arcs)[0], lattice.backward_scores(arcs, ends=2)[0]
    labels = forced_align(logits, targets, [logits.shape[1]], [targets.shape[1]])[0]
    begun = ((labels != 0) & (labels != after_start(labels)[:-1])).cumsum(0)
    return Lattice(
        alpha[1:], beta[1:], beta[0, 0].item(), list(enumerate((2 * begun - (labels != 0).long()).tolist()))
    )


def _transducer(logits: Tensor, targets: Tensor, monotonic: bool) -> Lattice:
    scores, (frames, states) = logits.double().log_softmax(-1), logits.shape[1:3]
    labels = scores[:, :, :-1].take_along_dim(targets[:, None, :, None], -1)[..., 0]
    arcs = lattice.transducer_arcs(scores[..., 0], labels, monotonic)
    steps = torch.arange(frames)[:, None] + torch.arange(states) * (not monotonic)  # at which a cell is left
    alpha, beta = (
        table[0].gather(0, steps) for table in (lattice.forward_scores(arcs), lattice.backward_scores(arcs))
    )
    written = transducer_align(logits, targets, [frames], [states - 1], monotonic=monotonic)[0]
    before = torch.searchsorted(
        written, torch.arange(frames + 1)
    ).tolist()  # labels written before each frame
    path = [(t, u) for t in range(frames) for u in range(before[t], before[t + (not monotonic)] + 1)]
    return Lattice(alpha, beta, beta[0, 0].item(), path)
