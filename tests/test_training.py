import json
from dataclasses import dataclass, replace
from itertools import islice, repeat
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

import asrlab
from asrlab.corpora import Characters, Corpus
from asrlab.models import save
from asrlab.presets.folder import claim
from asrlab.stages import Frames
from asrlab.training import Batches, Batching, Encoded, Examples, Muon, Plan, consistency_term, fit


def train(*arguments, **options):
    return asrlab.train(*arguments, **{"device": "cpu", "callbacks": []} | options)


@dataclass
class Points:
    x: torch.Tensor
    y: torch.Tensor


def fit_line(penalty):
    model, x = torch.nn.Linear(1, 1), torch.linspace(-1, 1, 4)[:, None]

    def objective(batch):
        return {"squares": (model(batch.x).float() - batch.y).square()[:, 0] + penalty}

    optimiser = torch.optim.SGD(model.parameters(), lr=0.3)
    return model, fit(model, lambda _: repeat(Points(x, 2 * x + 1)), objective, [optimiser], Plan(100))


def test_fit_solves_least_squares_and_counts_impossible_examples():
    model, progress = fit_line(torch.tensor([0, 0, torch.inf, 0]))
    assert (model.weight.item(), model.bias.item()) == pytest.approx((2, 1), abs=0.02)
    assert progress.skipped == 100 and progress.history[-1]["squares"] < 1e-3


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        fit_line(torch.nan)


def test_the_rate_rises_to_its_peak_then_falls():
    assert [Plan(10, warm_up=0.2).rate(step) for step in (0, 1, 2, 6, 9)] == [0.5, 1, 1, 0.5, 0.125]


def test_muon_agrees_with_torchs():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(8, 24), (24, 8), (8, 24)]]
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    optimisers = [
        Muon(ours, torch.tensor(0.1), 0.1),
        torch.optim.Muon(theirs, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.05 * (other - before).norm()  # theirs iterates in bfloat16


def test_consistency_is_the_divergence_from_the_other_view():
    logits = torch.randn(2, 5, 4, requires_grad=True)
    views = (
        torch.distributions.Categorical(logits=logits[0, :3]),
        torch.distributions.Categorical(logits=logits[1, :3]),
    )
    model = SimpleNamespace(head=torch.nn.Identity())
    term = consistency_term(Encoded(model, None, Frames(logits, torch.tensor([3, 3]))))
    assert_close(term[0], torch.distributions.kl_divergence(views[1], views[0]).sum())
    assert not torch.autograd.grad(term[0], logits)[0][1].any()


def test_an_epoch_holds_every_utterance_in_few_shapes_with_little_padding(starter):
    utterances = starter.train[:150]
    tokens = Characters.from_texts(one.text for one in utterances)
    batches = Batches(Examples(utterances, tokens), Batching(seconds=15, buckets=6), 0, torch.device("cpu"))
    epoch = list(islice(batches(0), len(list(batches._epoch(0)))))
    seen = {tokens.decode(row.tolist()) for batch in epoch for row in batch.targets}
    assert seen == {one.text for one in utterances} | {""}
    assert len({(batch.features.shape, batch.targets.shape) for batch in epoch}) <= 8
    assert sum(batch.lengths.sum() for batch in epoch) > 0.8 * sum(
        batch.features[..., 0].numel() for batch in epoch
    )


def test_a_small_model_learns_a_few_sentences(tiny_preset, few):
    encoder = replace(tiny_preset.encoder, width=64, dropout=0.0, conv_norm="layer")
    recipe = replace(tiny_preset.recipe, rate=8e-3, batching=Batching(seconds=12, speed=0))
    model = train(replace(tiny_preset, encoder=encoder, recipe=recipe), few, steps=400)
    assert float(asrlab.evaluate(model, few.train).cer) < 0.15


def test_a_seed_repeats_and_a_stopped_run_resumes_exactly(tiny_preset, few, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "asrlab.presets.phases.Plan", lambda *fields, **rest: Plan(*fields, save_seconds=0, **rest)
    )

    def stop(progress):
        if progress.step == 40:
            raise KeyboardInterrupt

    before = torch.get_rng_state()
    unbroken = train(tiny_preset, few, seed=3)
    assert torch.equal(torch.get_rng_state(), before)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_preset, few, tmp_path, seed=3, callbacks=[stop])
    reports = []
    train(tiny_preset, few, tmp_path, seed=3, callbacks=[reports.append])
    assert [report.step for report in reports] == [40, 60]
    assert_close(asrlab.load(tmp_path, "cpu").state_dict(), unbroken.state_dict(), atol=0, rtol=0)
    assert not torch.equal(train(tiny_preset, few, seed=4).head.weight, unbroken.head.weight)


def test_a_folder_serves_one_run_only(tiny_preset, few, tmp_path):
    model = train(tiny_preset, few, tmp_path / "run", steps=2)
    card = json.loads((tmp_path / "run/config.json").read_text())["card"]
    assert (card["trained_on"]["corpora"], card["trained_on"]["utterances"], card["steps"]) == (
        ["few"],
        12,
        2,
    )
    with pytest.raises(ValueError, match="differs in its seed"):
        train(tiny_preset, few, tmp_path / "run", seed=1)
    with pytest.raises(ValueError, match="differs in its data"):
        train(tiny_preset, Corpus("few", train=few.train[1:]), tmp_path / "run")
    with pytest.raises(ValueError, match="already at step 2"):
        train(tiny_preset, few, tmp_path / "run", steps=1)
    with claim(tmp_path / "run"), pytest.raises(OSError, match="another process"):
        train(tiny_preset, few, tmp_path / "run")
    assert train(tiny_preset, few, tmp_path / "run", steps=5).card["steps"] == 5

    save(model, tmp_path / "saved")
    with pytest.raises(FileExistsError, match="did not make"):
        train(tiny_preset, few, tmp_path / "saved")


def test_text_too_long_for_its_audio_is_counted_and_harms_nothing(tiny_preset, few):
    first = few.train[0]
    crowded = replace(first, text="too many letters " * 30)
    model = train(tiny_preset, Corpus("odd", train=(*few.train, crowded)), steps=20)
    assert model.card["skipped"] > 0
    assert all(weight.isfinite().all() for weight in model.parameters())
