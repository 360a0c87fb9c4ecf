"""Training an HMM's Gaussians by EM: find where the frames belong, move the Gaussians there, repeat."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from asrlab.graphs.forward_backward import forward_backward
from asrlab.graphs.graph import Graph
from asrlab.graphs.mixtures import Counts, Mixtures, by_gaussian, moments
from asrlab.search.hypothesis import Array


class Transcribed(NamedTuple):
    """An utterance's graph, renumbered to read only the few states that it uses."""

    graph: Graph
    states: Array

    @classmethod
    def of(cls, graph: Graph) -> Self:
        labels, inputs = np.unique(graph.inputs, return_inverse=True)
        return cls(replace(graph, inputs=inputs + 1), labels.astype(np.int64) - 1)


class Expected(NamedTuple):
    counts: Counts
    log_likelihood: float  # for each frame, with each transition's ½ left out
    skipped: int  # utterances with fewer frames than states


def expect(mixtures: Mixtures, utterances: Iterable[tuple[Tensor, Transcribed]], viterbi: bool) -> Expected:
    """The E step for frames [T, D]: Baum-Welch shares each among the states, and Viterbi gives it to one."""
    weights, counts, total, skipped = mixtures.linear_form(), Counts(*mixtures.means.shape), 0.0, 0
    for frames, (graph, states) in utterances:
        each = by_gaussian(weights[states], frames)
        scores = each.logsumexp(1)
        log_likelihood, occupancy = forward_backward(graph, scores.numpy(), best=viterbi)
        if log_likelihood == -inf:
            skipped += 1
            continue
        total += log_likelihood
        times, places = np.nonzero(occupancy > 1e-6)
        shares = torch.zeros_like(each)
        shares[times, :, places] = (
            each[times, :, places].softmax(1) * torch.from_numpy(occupancy[times, places, None]).float()
        )
        counts.sums[states] += (
            (shares.flatten(1).T @ moments(frames)).unflatten(0, each.shape[1:]).transpose(0, 1)
        )
    if not (frame_count := float(counts.frames.sum())):
        raise ValueError("no utterance has enough frames for its transcript: each unit takes three")
    return Expected(counts, total / frame_count, skipped)


def align_states(mixtures: Mixtures, utterances: Iterable[tuple[Tensor, Transcribed]]) -> Iterator[Array]:
    """Each frame's state [T] on the best path; empty where there is none."""
    weights = mixtures.linear_form()
    for frames, (graph, states) in utterances:
        scores = by_gaussian(weights[states], frames).logsumexp(1)
        yield states[forward_backward(graph, scores.numpy(), best=True).occupancy.nonzero()[1]]


def chain_arcs(emissions: Tensor) -> Tensor:
    """A plain left-to-right HMM for `losses.lattice`: emissions [B, T, S] to arcs [B, T, S + 1, 2].

    State 0 comes before the first frame. With no choice of silence or pronunciation, no graph is needed.
    """
    return torch.nn.functional.pad(emissions, (1, 0), value=-inf)[..., None].expand(-1, -1, -1, 2)
