"""The mathematics of decoders and their losses, against plain loops and closed forms."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from asrlab.blocks.cross_attention import monotonic_weights
from asrlab.corpora import Characters
from asrlab.losses import first_emissions
from asrlab.models import Recogniser
from asrlab.models.decoder import triggered_mask
from asrlab.models.long_audio import at_pauses
from asrlab.models.warping import warp
from asrlab.presets import preset
from asrlab.stages import Frames
from asrlab.training import Batch, Batches, Batching, Encoded, Examples, attention_term, transducer_term
from asrlab.training.decoder_terms import smoothed_cross_entropy, straying


def test_monotonic_weights_follow_the_recurrence_and_do_not_underflow():
    energies, mask = 3 * torch.randn(9, dtype=torch.float64), torch.arange(9) < 7
    p = energies.sigmoid() * mask
    assert_close(
        monotonic_weights(energies, mask), torch.stack([p[t] * (1 - p[:t]).prod() for t in range(9)])
    )
    sure = torch.tensor([-200.0, 200, 200, -200], requires_grad=True)
    weights = monotonic_weights(sure, torch.ones(4, dtype=torch.bool))
    assert weights.tolist() == [0, 1, 0, 0] and torch.autograd.grad(weights[2], sure)[0].isfinite().all()


def test_each_label_reads_to_its_trigger_and_the_end_reads_everything():
    path = ["-dog".index(symbol) for symbol in "--dd-og-"]
    triggers = first_emissions(9 * torch.eye(4)[path][None], torch.tensor([[1, 2, 3, 1]]), [8], [3])
    assert triggered_mask(triggers, torch.tensor([8]), 10, 0)[0].sum(1).tolist() == [3, 6, 7, 8, 8]
    assert triggered_mask(triggers, torch.tensor([8]), 10, 2)[0].sum(1).tolist() == [5, 8, 8, 8, 8]


def test_uniform_smoothing_agrees_with_torch():
    logits, targets = torch.randn(2, 4, 5), torch.tensor([[1, 2, 3], [4, 4, 4]])
    labels = torch.tensor([[1, 2, 3, 0], [4, 0, -100, -100]])
    expected = F.cross_entropy(logits.mT, labels, label_smoothing=0.1, reduction="none").sum(1)
    assert_close(smoothed_cross_entropy(logits, targets, torch.tensor([3, 1]), 0.1, False), expected)


def test_neighbourhood_smoothing_shares_with_the_labels_nearby():
    logits = torch.randn(2, 4, 4)
    wanted = torch.tensor(
        [[0, 0, 5 / 7, 2 / 7], [2 / 12, 5 / 12, 0, 5 / 12], [5 / 12, 2 / 12, 5 / 12, 0], [0, 0, 2 / 7, 5 / 7]]
    )
    wanted = 0.2 * wanted + 0.8 * torch.eye(4)[[1, 2, 3, 0]]
    losses = smoothed_cross_entropy(logits, torch.tensor([[1, 2, 3]] * 2), torch.tensor([3, 0]), 0.2, True)
    assert_close(losses[0], F.cross_entropy(logits[0], wanted, reduction="sum"))
    assert_close(losses[1], -logits[1, 0].log_softmax(0)[0])


def test_straying_is_the_surprise_of_attending_beside_the_trigger():
    weights = torch.full((1, 2, 4, 10), 0.1)
    assert straying(weights, torch.tensor([[0, 5, -1]])).item() == pytest.approx(-np.log(0.2 * 0.3), abs=1e-4)


@pytest.mark.parametrize(
    "name", ["speech-transformer", "triggered", "chunk-sae", "transformer-transducer", "neural-transducer"]
)
def test_padding_changes_no_loss(name):
    model = Recogniser(preset(name).model_config(Characters(tuple("abc"))))
    term = attention_term if model.decoder else transducer_term
    frames, targets = torch.randn(1, 14, model.encoder.width), torch.tensor([[1, 2, 2, 3, 1]])

    def loss(frames, targets):
        batch = Batch(None, None, targets, torch.tensor([3]), None)
        return term(Encoded(model, batch, Frames(frames, torch.tensor([7]))))

    assert_close(loss(frames, targets), loss(frames[:, :7], targets[:, :3]))


@pytest.mark.parametrize("shape", [(1, 4), (3, 5), (4, 2), (3, 1)])
def test_warping_finds_the_best_of_all_paths(shape):
    weights = np.random.default_rng(0).random(shape)
    ways = itertools.combinations_with_replacement(range(shape[1]), shape[0] - 1)
    paths = [[range(a, b + 1) for a, b in itertools.pairwise((0, *turns, shape[1] - 1))] for turns in ways]
    assert warp(weights) == max(
        paths, key=lambda path: sum(row[span].sum() for row, span in zip(weights, path, strict=True))
    )


def test_long_audio_is_cut_in_its_pauses():
    pause = torch.randn(6400) / 1000
    wave = torch.cat([part for seconds in (3, 2, 4, 3) for part in (torch.randn(16_000 * seconds), pause)])[
        :-6000
    ]
    pieces = at_pauses(wave, 640, 125)
    assert torch.equal(torch.cat(pieces), wave) and max(map(len, pieces)) <= 125 * 640
    assert all(piece[:1000].abs().max() < 0.01 for piece in pieces[1:])


def test_joined_examples_hold_both_texts_in_the_usual_shapes(starter):
    said = starter.train[:100]
    tokens, batching = Characters.from_texts(one.text for one in said), Batching(seconds=15)
    examples, texts = Examples(said, tokens, noises=0.2), {one.text for one in said} | {""}
    plain, joined = (
        list(itertools.islice(Batches(examples, each, 0, torch.device("cpu"))(0), 90))
        for each in (batching, replace(batching, joined=1))
    )
    shapes = [{(batch.features.shape, batch.targets.shape) for batch in run} for run in (plain, joined)]
    seen = {tokens.decode(row.tolist()) for batch in joined for row in batch.targets}
    assert shapes[1] <= shapes[0]
    assert seen - texts and seen <= {f"{one} {other}".strip() for one in texts for other in texts}
