"""Gaussians, EM, tying and CTC-CRF."""

import itertools
import math

import librosa
import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal
from torch.testing import assert_close

from asrlab.blocks.cepstra import Cepstra
from asrlab.graphs import CtcCrf, Graph, HmmUnits, Lexicon, forward_backward, label_model
from asrlab.graphs.hmm import Transcribed, align_states, chain_arcs, expect
from asrlab.graphs.mixtures import Mixtures, moments
from asrlab.graphs.tying import gather_contexts, tie_states, untied
from asrlab.losses import ctc_loss
from asrlab.losses.lattice import forward_scores, keep_best, log_add
from asrlab.masks import Context
from asrlab.search import collapse
from asrlab.stages import Frames, Stream


def test_cepstra_are_librosas_and_stream():
    features = torch.randn(30, 80, dtype=torch.float64)
    ours = Cepstra()(Frames.of_one(features), Context())[0].values[0]
    mfcc = librosa.feature.mfcc(S=features.numpy().T, n_mfcc=13)
    mfcc[0] *= math.sqrt(2)  # the same scale for every term
    slopes = librosa.feature.delta(mfcc, width=5)
    expected = np.concatenate([mfcc, slopes, librosa.feature.delta(slopes, width=5)]).T
    np.testing.assert_allclose(ours[4:-4], expected[4:-4], atol=1e-4)
    stream = Stream(Cepstra())
    pieces = [stream.push(piece, last=len(piece[0]) == 22) for piece in features[None].split([1, 7, 22], 1)]
    assert_close(torch.cat(pieces, 1)[0], ours)


def test_mixtures_are_torchs():
    model, frames = Mixtures(3, 4, 5), torch.randn(2, 7, 5)
    (
        model.means.normal_(),
        model.variances.uniform_(0.3, 2),
        model.log_weights.copy_(torch.randn(3, 4).log_softmax(1)),
    )
    peer = MixtureSameFamily(
        Categorical(logits=model.log_weights), Independent(Normal(model.means, model.variances.sqrt()), 1)
    )
    assert_close(model(frames), peer.log_prob(frames[:, :, None]), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("combine", [log_add, keep_best])
def test_a_chain_on_the_lattice_is_the_same_as_its_graph(combine):
    scores = torch.randn(9, 4, dtype=torch.float64, requires_grad=True)
    total = forward_scores(chain_arcs(scores[None]), combine)[0, -1, -1]
    passed = forward_backward(
        Graph.chain([1, 2, 3, 4]).with_self_loops(), scores.detach(), combine is keep_best
    )
    assert passed.total == pytest.approx(total.item())
    np.testing.assert_allclose(passed.occupancy, torch.autograd.grad(total, scores)[0], atol=1e-12)


@pytest.mark.parametrize("viterbi", [False, True])
def test_em_never_loses_likelihood_and_finds_the_states(viterbi):
    lexicon, units, random = Lexicon.spelled(["a", "b", "ab"]), HmmUnits(untied(3)), np.random.default_rng(0)
    means, utterances, truths = 3 * torch.randn(9, 4), [], []
    for _ in range(60):
        words = random.choice(["a", "b", "ab"], random.integers(1, 4)).tolist()
        spoken = "".join(" " * random.integers(2) + word for word in [*words, ""])
        phones = [" ab".index(letter) for letter in spoken]
        truths.append(np.repeat([3 * phone + k for phone in phones for k in range(3)], random.integers(3, 6)))
        frames = means[truths[-1]] + 0.5 * torch.randn(len(truths[-1]), 4)
        utterances.append((frames, Transcribed.of(units.transcript_graph(lexicon, words))))
    utterances.append((torch.zeros(2, 4), utterances[0][1]))
    model, likelihoods = Mixtures(9, 1, 4), []
    for step in range(10):
        found = expect(model, utterances, viterbi and step > 0)
        model.update(found.counts, torch.full((4,), 0.01))
        likelihoods.append(found.log_likelihood)
    assert found.skipped == 1
    assert (np.diff(likelihoods[1:]) > -1e-4).all()
    assert (
        np.mean(np.concatenate(list(align_states(model, utterances))) // 3 == np.concatenate(truths) // 3)
        > 0.9
    )
    doubled = expect(model.split(found.counts.frames, torch.Generator()), utterances, viterbi)
    assert model.means.shape == (9, 2, 4)
    assert doubled.log_likelihood == pytest.approx(likelihoods[-1], abs=0.05)


def test_the_tree_splits_where_a_neighbour_matters():
    def run(left, phone, right, position):
        frames = torch.randn(80, 2) + phone + 6 * ((phone, position) == (2, 0) and left == 3)
        return np.tile([left, phone, right, position], (80, 1)), moments(frames).numpy()

    seen = itertools.product([1, 2, 3], [1, 2, 3], [1, 2], range(3))
    tying = tie_states(3, *gather_contexts(itertools.starmap(run, seen)), states=10, floor=np.full(2, 0.01))
    changed = np.argwhere(tying != untied(3))
    assert {tuple(place) for place in changed[:, [1, 3]].tolist()} == {(2, 0)}
    assert (
        tying[3, 2, 3, 0] == tying[3, 2, 1, 0] != tying[1, 2, 1, 0] == tying[2, 2, 3, 0]
    )  # right 3 is unseen


TRANSCRIPTS = [[1, 2], [1, 1], [2], [], [1, 2, 1], [1, 2]]


def test_crf_equals_enumeration():
    logits, crf = torch.randn(1, 5, 3, dtype=torch.float64), CtcCrf(label_model(TRANSCRIPTS, 2), 3)
    bigram = {
        (0, 0): 1 / 6,
        (0, 1): 4 / 6,
        (0, 2): 1 / 6,
        (1, 0): 2 / 6,
        (1, 1): 1 / 6,
        (1, 2): 3 / 6,
        (2, 0): 3 / 4,
        (2, 1): 1 / 4,
    }
    own = every = 0
    for path in itertools.product(range(3), repeat=5):
        labels = [token.label for token in collapse(path)]
        prior = math.prod(bigram.get(pair, 0) for pair in itertools.pairwise([0, *labels, 0]))
        mass = prior * logits[0].softmax(-1)[range(5), path].prod().item()
        own, every = own + mass * (labels == [1, 2]), every + mass
    assert crf(logits, torch.tensor([[1, 2]]), [5], [2]).item() == pytest.approx(
        -math.log(own / every), abs=1e-5
    )


def test_crf_passes_gradcheck():
    crf, targets = CtcCrf(label_model(TRANSCRIPTS, 3), 3), torch.tensor([[1, 2, 1], [1, 1, 0], [0, 0, 0]])
    logits = torch.randn(3, 6, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: crf(x, targets, [6, 4, 2], [3, 2, 0]), logits)


def test_crf_with_no_preference_is_ctc():
    crf = CtcCrf(Graph.of([(0, 0, label, label, 0) for label in (1, 2)], {0: 0}), 3)
    arguments = torch.randn(2, 6, 3), torch.tensor([[1, 2, 2], [2, 1, 0]]), [6, 4], [3, 2]
    assert_close(crf(*arguments), ctc_loss(*arguments, reduction="none"))


def test_an_impossible_crf_target_has_no_gradient():
    logits = torch.randn(3, 4, 3, requires_grad=True)
    losses = CtcCrf(label_model(TRANSCRIPTS, 2), 3)(
        logits, torch.tensor([[2, 2], [1, 1], [1, 2]]), [4, 2, 4], [2, 2, 2]
    )
    assert losses.isinf().tolist() == [True, True, False]
    losses.where(losses.isfinite(), 0).sum().backward()
    assert not logits.grad[:2].any() and logits.grad[2].any()
