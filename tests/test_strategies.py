"""Regularisers, distillation, minimum risk and unlabelled speech, against direct formulas."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from rapidfuzz.distance import Levenshtein
from test_presets import babbler, shrunk
from torch.testing import assert_close

import asrlab
from asrlab import Context, Search
from asrlab.corpora import Characters, Corpus
from asrlab.models import Recogniser, TimedToken, Transcript
from asrlab.models.decoder import Memory
from asrlab.models.voices import Voices
from asrlab.presets import LmRecipe, fine_tuning, noisy_student
from asrlab.presets.noisy_student import balanced, filter_scores
from asrlab.stages import Frames
from asrlab.training import Batch, Encoded, ctc_term
from asrlab.training.fit import Step
from asrlab.training.predictive_coding import SpeechCoding, TextCoding, hide_spans
from asrlab.training.regularisers import CentreLoss, SemanticMask, speaker_variance_term
from asrlab.training.teaching import PseudoLabels, distillation_term, weigh_guesses
from asrlab.training.word_errors import risk_term

QUIETLY = {"device": "cpu", "callbacks": []}


def test_a_semantic_mask_hides_whole_words_at_its_rate_and_keeps_the_text():
    words = torch.tensor([[2, 9.5], [2, 9.5], [14, 19.5], [14, 19.5], [14, 19.5], [-1, -1]]).expand(
        2000, -1, -1
    )
    features, targets = torch.randn(2000, 30, 3), torch.ones(2000, 6).long()
    batch = Batch(features, torch.full((2000,), 25), targets, torch.full((2000,), 5), Context(), words)
    masked = SemanticMask(0.15)(batch)
    hidden = (masked.features != features).any(2)
    expected = torch.zeros_like(hidden)
    expected[:, 2:10], expected[:, 14:20] = hidden[:, 2, None], hidden[:, 14, None]
    assert torch.equal(hidden, expected) and masked.targets is targets
    assert hidden[:, [2, 14]].float().mean(0).tolist() == pytest.approx([0.15, 0.15], abs=0.025)
    assert_close(masked.features[hidden], features[:, :25].mean(1, keepdim=True).expand_as(features)[hidden])


def test_the_speaker_losses_are_sums_over_speakers_means():
    values, lengths, speakers = (
        torch.randn(5, 9, 4),
        torch.tensor([9, 4, 7, 5, 6]),
        torch.tensor([3, 0, 3, -1, 7]),
    )
    encoded = Encoded(
        None, Batch(None, None, None, None, Context(), speakers=speakers), Frames(values, lengths)
    )
    normed, loss = [F.layer_norm(row[:n], [4]) for row, n in zip(values, lengths, strict=True)], CentreLoss(4)
    means = torch.stack([torch.cat([normed[row] for row in rows]).mean(0) for rows in ([0, 2], [1], [4])])
    loss.centre.data.normal_()
    assert_close(loss(encoded).sum(), (means - loss.centre).square().sum())
    assert_close(speaker_variance_term(encoded), means.var(0, correction=0).sum().expand(5))
    shrunken = replace(encoded, frames=Frames(values / 3, lengths))
    assert_close(speaker_variance_term(shrunken), speaker_variance_term(encoded), atol=1e-3, rtol=0)


def divergence(teacher, student):
    return (teacher.softmax(-1) * (teacher.log_softmax(-1) - student.log_softmax(-1))).sum().item()


@pytest.mark.parametrize("name", ["small-ctc", "hybrid", "lstm-transducer"])
@torch.no_grad()
def test_distillation_is_the_divergence_at_every_real_place(name):
    student, teacher = babbler(name), babbler(name)
    clean, noisy = torch.randn(2, 2, 40, 80).double()
    targets, lengths, counts = (
        torch.tensor([[3, 1, 4], [2, 0, 0]]),
        torch.tensor([40, 24]),
        torch.tensor([3, 1]),
    )
    batch = Batch(noisy, lengths, targets, counts, Context(), clean=clean)
    ours = distillation_term(
        Encoded(student, batch, student.encoder.encode_features(Frames(noisy, lengths), Context())), teacher
    )
    for row in (0, 1):

        def logits(model, features, row=row):
            frames = model.encoder.encode_features(Frames.of_one(features[row, : lengths[row]]), Context())
            labels = torch.tensor([[0, *targets[row, : counts[row]]]])
            if model.transducer:
                return model.transducer.logits(frames, labels).values
            if model.decoder:
                return model.decoder(
                    labels, Memory(model.decoder.remember(frames), frames.real[:, None])
                ).values
            return model.head(frames.values)

        nodes = int(counts[row]) + 1 if student.transducer else 1
        assert ours[row].item() == pytest.approx(
            divergence(logits(teacher, clean), logits(student, noisy)) / nodes, rel=1e-4
        )


@pytest.mark.parametrize("name", ["rna", "small-ctc"])
def test_the_risk_and_its_gradient_are_those_of_enumerating_every_path(name):
    """With three frames, two letters and a wide beam, the list holds every possible sentence."""
    config = shrunk(name).model_config(Characters(("a", "b")))
    model = Recogniser(config).double()
    x, said = torch.randn(1, 3, 16, dtype=torch.float64, requires_grad=True), [1, 2]
    risk = 0
    for path in itertools.product(range(3), repeat=3):
        written, chance = [], 1
        for t, label in enumerate(path):
            if head := model.transducer:
                logits = head.join(head.project(x[0, t]), head.predict(torch.tensor([[0, *written]]))[0, -1])
            else:
                logits = model.head(x[0, t])
            chance = chance * logits.softmax(-1)[label]
            written += [label] * bool(label and (head or not t or label != path[t - 1]))
        risk = risk + chance * Levenshtein.distance(said, written)
    batch = Batch(None, None, torch.tensor([said]), torch.tensor([2]), Context())
    ours = risk_term(Encoded(model, batch, Frames(x, torch.tensor([3]))), Search("prefix", 32, math.inf))
    assert_close(*(torch.autograd.grad(each, x) for each in (ours, risk)), atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("name", ["small-ctc", "rna"])
def test_pseudo_labels_are_the_models_own_and_replace_only_missing_ones(name, starter):
    model, wave = babbler(name), starter.dev[0].load()[:16_000].double()
    expected = model.transcribe(wave, search="greedy" if model.head else Search("transducer", 1, margin=8))
    wave = model.with_tail(wave)
    features = model.encoder.log_mel(Frames.of_one(wave), Context())[0].values.expand(2, -1, -1)
    lengths, origins = torch.full((2,), features.shape[1]), torch.tensor([0, 2])
    batch = Batch(
        features, lengths, torch.tensor([[5], [0]]), torch.tensor([1, 0]), Context(), origins=origins
    )
    labelled = PseudoLabels(model.train())(batch)
    assert model.training and labelled.targets[0].tolist() == [5] + [0] * (labelled.targets.shape[1] - 1)
    assert (
        model.tokens.decode(labelled.targets[1, : labelled.target_lengths[1]].tolist()).split()
        == expected.text.split()
        != []
    )
    if model.head:
        encoded = Encoded(
            model, labelled, model.encoder.encode_features(Frames(features, lengths), Context())
        )
        assert_close(weigh_guesses(encoded, ctc_term, 0.5, 0.25), ctc_term(encoded) * torch.tensor([1, 0.25]))


def test_the_transcripts_of_unlabelled_speech_never_reach_training(few, starter):
    small, extra = shrunk("small-ctc").with_strategy(self_training=True), starter.train[20:30]
    lies = [replace(one, text="ж ж", words=()) for one in extra]
    honest, lied_to = (asrlab.train(small, few, unlabelled=each, **QUIETLY) for each in (extra, lies))
    assert_close(honest.state_dict(), lied_to.state_dict(), atol=0, rtol=0)
    assert (
        honest.card["trained_on"] == lied_to.card["trained_on"]
        and honest.card["trained_on"]["unlabelled"] == 10
    )
    assert len(asrlab.evaluate(honest, extra).trained_on) == 10


def test_all_combine_resume_and_leave_the_teacher_alone(few, starter, tmp_path):
    base = shrunk("small-transducer")
    teacher = asrlab.train(base, starter.with_parts({"train": starter.train[:40]}), **QUIETLY)
    before, reports = {name: weight.clone() for name, weight in teacher.state_dict().items()}, []
    weights = dict.fromkeys(
        ["semantic_mask", "centre", "speaker_variance", "distillation", "risk", "guessed"], 0.3
    )
    small = base.with_strategy(self_training=True, **weights).with_recipe(steps=21)
    voices = few.with_parts({"train": starter.train[::50]})
    options = {"teacher": teacher, "unlabelled": starter.dev[:4], "start": teacher, "device": "cpu"}
    whole = asrlab.train(small, voices, **options, callbacks=[reports.append])
    assert set(reports[-1].history[-1]) == {
        "step",
        "ctc",
        "transducer",
        "distillation",
        "centre",
        "speaker variance",
        "risk",
    }
    assert_close(teacher.state_dict(), before, atol=0, rtol=0)
    assert whole.tokens == teacher.tokens and whole.card["taught_by"]["preset"] == "small-transducer"
    asrlab.train(small, voices, tmp_path, **options, callbacks=[])
    assert_close(
        asrlab.train(small, voices, tmp_path, **options, callbacks=[]).state_dict(), whole.state_dict()
    )
    with pytest.raises(ValueError, match="differs in its data"):
        asrlab.train(small, voices, tmp_path, **options | {"unlabelled": starter.dev[:3]})


def test_only_the_parts_named_are_taken_over(few):
    small = shrunk("lstm-transducer").with_recipe(rate=1e-12)
    source, fresh = (asrlab.train(small, few, seed=seed, **QUIETLY) for seed in (1, 0))
    model = asrlab.train(small, few, start=source, parts=["transducer.predictor"], **QUIETLY)
    for name, weight in model.state_dict().items():
        assert_close(
            weight, (source if name.startswith("transducer.predictor") else fresh).state_dict()[name]
        )


@pytest.mark.parametrize(
    ("name", "strategy", "options", "cause"),
    [
        ("small-ctc", {"centre": 1}, {}, "two speakers or more"),
        ("small-ctc", {"distillation": 1}, {}, "needs a teacher"),
        ("small-ctc", {"self_training": True}, {}, "needs unlabelled speech"),
        ("small-ctc", {}, {"unlabelled": "starter"}, "needs self_training"),
        ("speech-transformer", {"risk": 1}, {}, "a transducer or a CTC head"),
        ("rna", {"distillation": 1}, {"teacher": "was"}, "the teacher has no transducer"),
        ("laso", {"distillation": 1}, {"teacher": "triggered"}, "only one of them has subwords"),
        ("vgg-transducer", {"distillation": 1}, {"teacher": "conformer-transducer"}, "the same frame rate"),
        ("small-ctc", {"text_coding": 1}, {}, "needs a Transformer decoder"),
        ("small-ctc", {"risk": 1, "risk_lm": 1}, {}, "needs a language model"),
        ("small-ctc", {}, {"text": ["a"]}, "this one has neither"),
        ("monophone", {"semantic_mask": 0.1}, {}, "takes no strategy"),
    ],
)
def test_a_method_that_lacks_what_it_needs_says_so_before_training(
    name, strategy, options, cause, few, tmp_path
):
    options = (
        options | {"teacher": asrlab.load(options["teacher"], "cpu")} if "teacher" in options else options
    )
    nameless = Corpus("nameless", tuple(replace(one, speaker="") for one in few.train))
    with pytest.raises(ValueError, match=cause):
        asrlab.train(
            asrlab.presets.preset(name).with_strategy(**strategy), nameless, tmp_path / "run", **options
        )
    assert not (tmp_path / "run").exists()


def test_filter_scores_take_out_the_effect_of_length():
    def heard(count, score):
        return Transcript("", (), tokens=(TimedToken("a", 0, 0),) * count, score=score)

    random = np.random.default_rng(0)
    dev = [
        heard(n, -0.3 * n - 2 + 0.5 * math.sqrt(n) * random.normal()) for n in random.integers(5, 80, 4000)
    ]
    scores = filter_scores([heard(9, -4.7 + 1.5), heard(64, -21.2 - 8), heard(0, 0)], dev)
    assert scores.tolist() == pytest.approx([1, -2, -math.inf], abs=0.12)
    assert filter_scores(dev, dev).std() == pytest.approx(1)


def test_balancing_moves_the_tokens_towards_the_labelled_ones():
    counts, wanted = np.array([[9, 1]] * 70 + [[1, 9]] * 30), np.array([50, 50])
    chosen = balanced(counts, wanted)
    assert len(chosen) == 100 and np.bincount(chosen).max() == 2
    assert counts[chosen].sum(0).tolist() == pytest.approx([500, 500], abs=20)


def test_noisy_students_learn_from_the_last_generations_labels_and_resume(
    few, starter, tmp_path, monkeypatch
):
    corpus, small = few.with_parts({"train": few.train, "dev": starter.dev[:5]}), shrunk("small-ctc")
    options = {"cut_offs": [-math.inf, math.inf], "balance": True, **QUIETLY}
    models = noisy_student(small, corpus, starter.train[20:26], tmp_path, **options)
    guessed = [model.card["trained_on"].get("labelled_by") for model in models]
    assert guessed == [None, {"small-ctc, generation 0": 6}, None]
    assert [model.card["recipe"]["augmentation"]["mask_frames"] for model in models] == [10, 15, 20]
    monkeypatch.setattr(Step, "__call__", None)
    again = noisy_student(small, corpus, starter.train[20:26], tmp_path, **options)
    assert_close(again[1].state_dict(), models[1].state_dict())


@pytest.mark.parametrize("statistics", ["fixed", "utterance"])
def test_speech_coding_is_the_absolute_error_in_whole_hidden_spans(statistics):
    model = Recogniser(
        shrunk("small-ctc").with_encoder(statistics=statistics).model_config(Characters(("a",)))
    )
    features, lengths = torch.randn(300, 96, 80), torch.tensor([96, 62] * 150)
    batch = hide_spans(Batch(features, lengths, None, None, Context()))
    assert (
        torch.equal((batch.features != features).any(2), batch.hidden) and not batch.hidden[1::2, 62:].any()
    )
    assert batch.hidden[::2].float().mean().item() == pytest.approx(0.2, abs=0.03)
    inner = [
        run for row in batch.hidden[::2].tolist() for run in "".join("01"[x] for x in row).split("0")[1:-1]
    ]
    assert {len(run) % 12 for run in inner} == {0}

    term, frames = SpeechCoding(model.encoder), Frames(torch.randn(300, 24, 16), lengths // 4)
    term.weight.data.normal_()
    ours = term(Encoded(model, batch, frames))
    for row in range(4):
        own, expected = features[row, : lengths[row]], 0.0
        wanted = own if statistics == "fixed" else (own - own.mean(0)) / own.std(0)
        for t in batch.hidden[row, : lengths[row] // 4 * 4].nonzero().flatten():
            predicted = (term.weight @ frames.values[row, t // 4]).view(4, 80)[t % 4]
            expected += (predicted - wanted[t]).abs().mean().item() / (4 * 0.2)
        assert ours[row].item() == pytest.approx(expected, rel=1e-3)


@torch.no_grad()
def test_text_coding_is_each_sentences_own_log_loss():
    model, sentences = babbler("hybrid"), [[3, 1, 4, 1], [5], [2, 6]]
    expected = [
        F.cross_entropy(
            model.decoder(torch.tensor([[0, *one]])).values[0], torch.tensor([*one, 0]), reduction="sum"
        )
        for one in sentences
    ]
    ours = TextCoding(sentences, "cpu")(Encoded(model, None, Frames(torch.zeros(40, 1, 16), torch.ones(40))))
    assert_close(
        ours.round(decimals=3).unique(), torch.stack(expected).sort().values.float(), atol=2e-3, rtol=0
    )


def test_each_coding_trains_its_own_part_and_reads_no_unlabelled_text(few, starter):
    small, extra = shrunk("hybrid").with_recipe(weight_decay=0), starter.train[20:30]
    fresh = asrlab.train(small.with_recipe(rate=0), few, **QUIETLY)

    def changed(**strategy):
        model = asrlab.train(small.with_strategy(transcribed=0, **strategy), few, **QUIETLY)
        pairs = zip(model.named_parameters(), fresh.parameters(), strict=True)
        return {name.split(".")[0] for (name, new), old in pairs if not torch.equal(new, old)}

    assert changed(speech_coding=1) == {"encoder"} and changed(text_coding=1) == {"decoder"}
    both = small.with_strategy(speech_coding=0.2, text_coding=0.2)
    honest, lied_to, more = (
        asrlab.train(both, few, unlabelled=speech, text=text, **QUIETLY).state_dict()
        for speech, text in [
            (extra, []),
            ([replace(one, text="a") for one in extra], []),
            (extra, ["ж", "set"]),
        ]
    )
    assert_close(honest, lied_to, atol=0, rtol=0)
    assert not torch.equal(honest["decoder.output.weight"], more["decoder.output.weight"])


def test_a_language_model_changes_the_weights_only_where_the_risk_asks_for_it(few):
    start = asrlab.load("two-pass", "cpu")
    base = replace(fine_tuning(start), decoder=None, search=Search("transducer"))
    base = base.with_recipe(steps=3, second_pass=0, word_errors=0).with_strategy(risk=1)
    fused = replace(base, lm=LmRecipe())
    presets = [base, fused, fused.with_strategy(risk_lm=2)]
    plain, after, during = (
        asrlab.train(one, few, start=start, **QUIETLY).transducer.output.weight for one in presets
    )
    assert torch.equal(plain, after) and not torch.equal(plain, during)
    settings = [one.training_settings() for one in (*presets, replace(presets[2], lm=LmRecipe(order=2)))]
    assert settings[0] == settings[1] and settings[2] != settings[3]


def test_the_speaker_probe_leaves_each_utterance_out():
    random, speakers = np.random.default_rng(0), np.arange(30) % 4
    points = random.normal(size=(30, 5)) + np.eye(5)[speakers]
    right = 0
    for n, point in enumerate(points):
        means = [points[(speakers == one) & (np.arange(30) != n)].mean(0) for one in range(4)]
        right += np.linalg.norm(point - means, axis=1).argmin() == speakers[n]
    assert 0.25 < Voices(points, speakers).probe() == right / 30 < 1
