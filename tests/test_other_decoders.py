"""LAS, LASO, SMAD and the second pass, against plain loops over their papers' equations."""

import math
from dataclasses import replace

import pytest
import torch
from test_presets import babbler, shrunk
from test_streaming_designs import attend
from torch.testing import assert_close

import asrlab
from asrlab import Context, Search
from asrlab.blocks import EncoderConfig
from asrlab.blocks.front_ends import halving
from asrlab.blocks.positions import sinusoids
from asrlab.corpora import Word
from asrlab.metrics import word_offsets
from asrlab.models import DecoderConfig
from asrlab.models.decoder import Memory
from asrlab.models.decoders import make_decoder, scorer_for
from asrlab.models.searches import start_search
from asrlab.models.warping import timed_by_attention
from asrlab.search import Hypothesis, Scorer
from asrlab.stages import Frames
from asrlab.training import Batch, Encoded, attention_term, word_error_term
from asrlab.training.word_errors import expected_errors

SIZES = EncoderConfig(8, heads=2, dropout=0.0)
LABELS = torch.tensor([[0, 3, 1, 4, 4]])


def decoded(decoder, x, labels=LABELS):
    frames = Frames.of_one(x)
    return decoder(labels, Memory(decoder.remember(frames), frames.real[:, None]))


@torch.no_grad()
def test_las_feeds_its_last_context_back_and_its_listener_joins_pairs_of_frames():
    decoder, h = (
        make_decoder(DecoderConfig(2, kind="lstm", heads=1), SIZES, 5).double(),
        torch.randn(7, 8).double(),
    )
    first, second, context, expected = None, None, torch.zeros(8).double(), []
    for label in LABELS[0]:
        first = decoder.cells[0](torch.cat([decoder.embedding(label), context]), first)
        second = decoder.cells[1](first[0], second)
        context = (decoder.key(h) @ decoder.query(second[0]) / math.sqrt(8)).softmax(0) @ h
        expected.append(decoder.output(decoder.hidden(torch.cat([second[0], context])).tanh()))
    assert_close(decoded(decoder, h).values[0], torch.stack(expected))

    pyramid = halving(replace(SIZES, pyramid=True)).double()
    pairs = torch.stack([torch.cat([h[t], h[t + 1]]) for t in (0, 2, 4)])
    assert_close(pyramid(Frames.of_one(h), Context())[0].values[0], pyramid.project.linear(pairs))


@torch.no_grad()
def test_smad_is_one_masked_attention_over_frames_and_labels_with_two_feed_forwards():
    decoder, s = make_decoder(DecoderConfig(3, kind="mixed"), SIZES, 5).double(), torch.randn(7, 8).double()
    ours, y = decoded(decoder, s), decoder.embedding(LABELS[0]) + sinusoids(torch.arange(5), 8)
    for n, layer in enumerate(decoder.to_labels):
        both = layer.norm(torch.cat([s, y]))
        y = y + torch.cat([attend(layer, both[7 + i, None], both[: 7 + i + 1]) for i in range(5)])
        y, s = decoder.feed_forward[n].transform(y), s + attend(layer, both[:7], both[:7])
        s = decoder.acoustic[n].transform(s) if n < 2 else s
    assert_close(ours.values[0], decoder.output(decoder.norm(y)))
    assert_close(ours.self_weights[1].sum(-1) + ours.cross_weights[1].sum(-1), torch.ones(1, 2, 5).double())


@torch.no_grad()
def test_laso_asks_by_position_and_writes_each_positions_best_in_one_pass():
    model, x = babbler("laso"), torch.randn(40, 16).double()
    decoder, passes = model.decoder, []
    y = sinusoids(torch.arange(1, 31), 16).double()
    for layer, feed_forward in zip(decoder.to_frames, decoder.feed_forward, strict=False):
        heads = zip(
            layer.query(layer.norm(y)).chunk(2, -1),
            layer.key_value(x)[:, :16].chunk(2, -1),
            layer.key_value(x)[:, 16:].chunk(2, -1),
            strict=True,
        )
        read = torch.cat([(q @ k.T / math.sqrt(8)).softmax(-1) @ v for q, k, v in heads], dim=-1)
        y = feed_forward.transform(y + layer.project(read))
    (layer,) = decoder.to_labels
    logits = decoder.output(
        decoder.norm(decoder.feed_forward[2].transform(y + attend(layer, layer.norm(y), layer.norm(y))))
    )
    assert_close(decoded(decoder, x).values[0], logits)

    decoder.register_forward_hook(lambda *_: passes.append(1))
    ((best,),) = start_search(model, Search("attention", 1)).push(Frames.of_one(x))
    expected = [*logits[:-1].argmax(-1).tolist(), 0]
    assert list(best.tokens) == expected[: expected.index(0)] and len(passes) == 1

    batch = Batch(x, x, torch.tensor([[3, 1, 0]]), torch.tensor([2]), Context())
    fillers_too = torch.nn.functional.cross_entropy(logits, torch.tensor([3, 1] + [0] * 28), reduction="sum")
    assert attention_term(Encoded(model, batch, Frames.of_one(x))).item() == pytest.approx(
        fillers_too.item(), rel=1e-5
    )


@pytest.mark.parametrize(
    "config",
    [
        DecoderConfig(3, encoder_layers=1, read_every=2),
        DecoderConfig(kind="lstm", encoder_layers=1),
        DecoderConfig(kind="mixed"),
        DecoderConfig(attention="counted", chunk=3),
    ],
)
@torch.no_grad()
def test_scoring_whole_sentences_at_once_equals_a_step_for_each_token(config):
    scorer = scorer_for(make_decoder(config, SIZES, 5).double(), alone=False)
    x = torch.randn(2, 9, 8).double()
    scorer.hear(Frames(x[:, :4], torch.tensor([4, 4]), last=False))
    scorer.score([Hypothesis()])
    scorer.hear(Frames(x[:, 4:], torch.tensor([9, 6])))
    sentences = [Hypothesis((1, 2, 3)), Hypothesis(()), Hypothesis((4, 4), row=1)]
    assert_close(scorer.totals(sentences), Scorer.totals(scorer, sentences))
    alone = scorer_for(scorer.decoder, alone=False)
    alone.hear(Frames.of_one(x[1, :6]))
    assert_close(scorer.totals(sentences)[2:], alone.totals([Hypothesis((4, 4))]))


def test_expected_errors_and_their_gradient_by_the_formula():
    scores, errors = torch.randn(1, 4, requires_grad=True), torch.tensor([[2.0, 0.0, 1.0, 9.0]])
    loss = expected_errors(scores, errors, torch.tensor([[True, True, True, False]]))
    p = scores[0, :3].detach().softmax(0)
    assert_close(loss[0], sum(p[m] * (errors[0, m] - 1) for m in range(3)))
    assert_close(torch.autograd.grad(loss, scores)[0][0, :3], p * (errors[0, :3] - p @ errors[0, :3]))


@torch.no_grad()
def test_the_second_pass_ranks_and_learns_from_the_transducers_own_list():
    model, frames = babbler("two-pass"), Frames.of_one(torch.randn(12, 16).double())
    (listed,) = start_search(model, Search("transducer", 4, margin=8)).push(frames)
    scorer = scorer_for(model.decoder)
    scorer.hear(frames)
    totals = Scorer.totals(scorer, [one._replace(states={}) for one in listed])
    (ranked,) = start_search(model, Search("rescore", 4, margin=8, ctc=0.25)).push(frames)
    expected = {
        one.tokens: 0.25 * one.score + 0.75 * total for one, total in zip(listed, totals, strict=True)
    }
    assert {one.tokens: one.score for one in ranked} == pytest.approx(expected) and len(listed) > 1

    said = listed[-1].tokens
    errors = [
        asrlab.error_rate(model.tokens.decode(said), model.tokens.decode(one.tokens)).errors for one in listed
    ]
    risk = torch.tensor(totals).softmax(0) @ (torch.tensor(errors).double() - sum(errors) / len(errors))
    batch = Batch(None, None, torch.tensor([[*said, 0]]), torch.tensor([len(said)]), Context())
    assert word_error_term(Encoded(model, batch, frames)).item() == pytest.approx(risk.item(), abs=1e-4)


def test_the_first_pass_is_frozen_and_a_run_stopped_in_any_phase_ends_as_an_unbroken_one(few, tmp_path):
    small, seen = shrunk("two-pass"), []
    whole = asrlab.train(small, few, device="cpu", callbacks=[seen.append])
    assert [report.step for report in seen] == [0, 4, 4, 7, 7, 9] and {report.steps for report in seen} == {9}
    for stop in (4, 7):

        def interrupt(progress, stop=stop):
            if progress.step == stop:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            asrlab.train(small, few, tmp_path, device="cpu", callbacks=[interrupt])
    assert_close(
        asrlab.train(small, few, tmp_path, device="cpu", callbacks=[]).state_dict(), whole.state_dict()
    )
    shorter = asrlab.train(small.with_recipe(steps=6, second_pass=1 / 3), few, device="cpu", callbacks=[])
    differ = {
        name.split(".")[0]
        for name, w in whole.state_dict().items()
        if not torch.equal(w, shorter.state_dict()[name])
    }
    assert differ == {"decoder"}
    with pytest.raises(ValueError, match="differs in its recipe"):
        asrlab.train(small, few, tmp_path, steps=20, device="cpu", callbacks=[])


def test_timing_heads_are_taught_each_words_ends_and_give_them_back():
    model, frames = babbler("two-pass"), Frames.of_one(torch.randn(12, 16).double())
    labels, words = model.tokens.encode("ab c"), torch.tensor([[[5.0, 17], [5, 17], [25, 41], [25, 41]]])
    batch = Batch(None, None, torch.tensor([labels]), torch.tensor([4]), Context(), words)
    result = decoded(model.decoder, frames.values[0], torch.tensor([[0, *labels]]))
    heads, times = result.cross_weights[-1][0], [(1, 4), (1, 4), (6, 10), (6, 10)]
    astray = -sum(
        heads[n, u, t - 1 : t + 2].sum().log() for u, pair in enumerate(times) for n, t in enumerate(pair)
    )
    written = torch.nn.functional.cross_entropy(result.values[0], torch.tensor([*labels, 0]), reduction="sum")
    assert attention_term(Encoded(model, batch, frames)).item() == pytest.approx(
        (written + 0.2 * astray).item(), rel=1e-4
    )

    scorer, weights = scorer_for(model.decoder), torch.zeros(2, 2, 5, 12)
    for u, pair in enumerate(times):
        weights[-1, [0, 1], u, list(pair)] = 1
    scorer.attention = lambda _: [weights]
    (timed,) = timed_by_attention(scorer, [Hypothesis(tuple(labels), available=(0,) * 4)])
    heard = model.speller(None).add(timed, 0, 1.0, True).words
    assert heard == [Word("ab", 0.04, 0.2), Word("c", 0.24, 0.44)]
    ((start, end),) = word_offsets([Word("x", 0, 0.1), Word("c", 0.2, 0.5)], heard)
    assert (start, end) == pytest.approx((0.04, -0.06))
