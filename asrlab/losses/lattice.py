"""One recursion for CTC, RNN-T and the monotonic transducer, in plain PyTorch.

A path starts in state 0, and at each step stays where it is or moves up by k states:

    alpha[n + 1, s] = ⊕ over k of (alpha[n, s − k] + arcs[n, s, k])

With ⊕ = `log_add`, alpha sums over paths, and its gradient is how likely each arc is to be used.
With ⊕ = `keep_best`, alpha follows the best path, and its gradient is 1 along that path.
A model only has to say what its arcs are. All scores are natural logarithms.
"""

from collections.abc import Callable
from math import inf

import torch
from torch import Tensor
from torch.nn.functional import pad

Combine = Callable[[Tensor], Tensor]


def log_add(scores: Tensor) -> Tensor:
    """Add probabilities along the last axis. Unlike logsumexp, all −inf has gradient 0, not NaN."""
    unreachable = scores.isneginf().all(-1)
    return scores.masked_fill(unreachable[..., None], 0).logsumexp(-1).masked_fill(unreachable, -inf)


def keep_best(scores: Tensor) -> Tensor:
    """The maximum along the last axis. Unlike amax, a tie sends the whole gradient to one winner."""
    return scores.max(-1).values


def forward_scores(arcs: Tensor, combine: Combine = log_add) -> Tensor:
    """alpha [B, N + 1, S]: the score of being in state s after n steps.

    arcs [B, N, S, K] holds the score of entering state s from state s − k at step n.
    """
    batch, _, states, moves = arcs.shape
    start = arcs.new_full((batch, states), -inf)
    start[:, 0] = 0
    alpha = [start]
    for step in arcs.unbind(1):
        sources = [pad(alpha[-1], (k, 0), value=-inf)[:, :states] for k in range(moves)]
        alpha.append(combine(torch.stack(sources, -1) + step))
    return torch.stack(alpha, 1)


def backward_scores(arcs: Tensor, ends: int = 1) -> Tensor:
    """beta [B, N + 1, S]: the score of going on from state s after n steps, to one of the top `ends` states.

    The losses do not need it, since alpha's gradient is the occupancy, alpha · beta / total.
    """
    batch, _, states, moves = arcs.shape
    beta = [arcs.new_full((batch, states), -inf)]
    beta[0][:, -ends:] = 0
    for step in reversed(arcs.unbind(1)):
        onward = [pad(beta[-1] + step[..., k], (0, k), value=-inf)[:, k:] for k in range(moves)]
        beta.append(log_add(torch.stack(onward, -1)))
    return torch.stack(beta[::-1], 1)


def ctc_states(targets: Tensor, blank: int = 0) -> Tensor:
    """The symbol of each CTC state: targets [B, U] with a blank around every label, [B, 2U + 1]."""
    states = targets.new_full((len(targets), 2 * targets.shape[1] + 1), blank)
    states[:, 1::2] = targets
    return states


def ctc_arcs(emissions: Tensor, states: Tensor) -> Tensor:
    """arcs [B, T, S, 3] from emissions [B, T, S], each frame's score for the symbols `states` [B, S].

    A path stays, advances, or skips a blank. It may not skip between equal labels, which would merge them.
    """
    repeated = states == states.roll(2, 1)
    return torch.stack([emissions, emissions, emissions.masked_fill(repeated[:, None], -inf)], -1)


def ctc_forward_scores(logits: Tensor, targets: Tensor, blank: int = 0) -> Tensor:
    """alpha [B, T, 2U + 1] after each frame of logits [B, T, V], for targets [B, U] with no padding.

    A path ends on the last label or the blank after it, so the loss is `-log_add(alpha[:, -1, -2:])`.
    """
    states = ctc_states(targets.long(), blank)
    emissions = logits.log_softmax(-1).take_along_dim(states[:, None], -1)
    return forward_scores(ctc_arcs(emissions, states))[:, 1:]


def transducer_arcs(blanks: Tensor, labels: Tensor, monotonic: bool = False) -> Tensor:
    """arcs [B, N, U + 1, 2] from the scores of blanks [B, T, U + 1] and of the next labels [B, T, U].

    The state counts the labels emitted: a blank stays and a label advances. In a monotonic transducer
    both use up a frame, so N = T. In RNN-T a label does not, so node (t, u) is left at step t + u, and
    N = T + U. Either way the loss is `-forward_scores(arcs)[:, -1, -1]`.
    """
    if not monotonic:
        count = labels.shape[2]
        blanks, labels = (_delay_columns(scores, count) for scores in (blanks, labels))
    return torch.stack([blanks, pad(labels, (1, 0), value=-inf)], -1)


def _delay_columns(scores: Tensor, extra: int) -> Tensor:
    """Move column u of [B, T, U] down by u rows, giving [B, T + extra, U]."""
    delayed = pad(scores, (0, 0, 0, extra), value=-inf)
    for u in range(scores.shape[2]):
        delayed[:, :, u] = delayed[:, :, u].roll(u, 1)
    return delayed
