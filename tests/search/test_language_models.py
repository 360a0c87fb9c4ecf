"""Every language model in every search: the scores add up, and the kernel equals the loop."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import asrlab
from asrlab import Search
from asrlab.blocks import EncoderConfig
from asrlab.corpora import Characters, Subwords
from asrlab.losses import ctc_loss
from asrlab.models import DecoderConfig, ModelConfig, Recogniser, TransducerConfig
from asrlab.models.searches import start_search
from asrlab.search import ByFrame, CtcPosteriors, Hypothesis, Pruning, Scorer, by_frame
from asrlab.stages import Frames

TEXT = ["a ab", "ab ba a", "b", "ba b ab", "a a b", "ab"] * 3
TOKENS = Characters((" ", "a", "b"))
KINDS = ["ngram", "lstm", "transformer"]


@pytest.fixture(scope="module", params=KINDS)
def lm(request):
    return asrlab.train_lm(TEXT, request.param, width=16, steps=80, rate=2e-2, callbacks=[], device="cpu")


def test_it_prefers_its_text_and_survives_saving(lm, tmp_path):
    assert lm.score("ab ba a") > lm.score("bb aa b") + 3
    assert lm.perplexity(TEXT) < 3.5
    asrlab.save_lm(lm, tmp_path / "lm.npz")
    again = asrlab.load_lm(tmp_path / "lm.npz")
    assert (again.fingerprint, again.score("a b?")) == (lm.fingerprint, lm.score("a b?"))


def test_a_token_at_a_time_equals_whole_sentences(lm):
    tokens = Characters((" ", "a", "b", "z"))
    texts = ["", "ab", "a zb a", "ab ba " * 12]  # the last is longer than a Transformer's window
    scorer, sentences = lm.scorer(tokens), [Hypothesis(tuple(tokens.encode(text))) for text in texts]
    np.testing.assert_allclose(Scorer.totals(scorer, sentences), scorer.totals(sentences), atol=1e-3)


def test_unpruned_fusion_equals_enumeration(lm):
    logits, scorer = torch.randn(4, 4, dtype=torch.float64), lm.scorer(TOKENS)
    search = by_frame([(1, CtcPosteriors()), (0.6, scorer)], Pruning(1000, math.inf, 0.3))
    found = {one.tokens: one.score for one in search.push(Frames.of_one(logits))[0]}
    expected = {}
    for tokens in (each for n in range(5) for each in itertools.product([1, 2, 3], repeat=n)):
        loss = ctc_loss(
            logits[None], torch.tensor([[*tokens, 1]]), [4], [len(tokens)], reduction="none"
        ).item()
        if loss < math.inf:
            expected[tokens] = -loss + 0.6 * scorer.totals([Hypothesis(tokens)])[0] + 0.3 * len(tokens)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("subwords", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_kernel_equals_the_loop(seed, subwords):
    torch.manual_seed(seed)
    tokens = Subwords.from_texts(TEXT, 6) if subwords else TOKENS
    logits, words = (
        3 * torch.randn(1, 40, len(tokens), dtype=torch.float64),
        asrlab.train_lm(TEXT).scorer(tokens),
    )
    pruning = Pruning(1 + 2 * seed, 4 + seed, 0.1 * seed)
    loop, kernel = (kind([(1, CtcPosteriors()), (0.8, words)], pruning) for kind in (ByFrame, by_frame))
    assert not isinstance(kernel, ByFrame)
    for start, stop in itertools.pairwise([0, 1, 17, 40]):
        piece = Frames(logits[:, start:stop], torch.tensor([stop]), stop == 40)
        (slow,), (fast,) = loop.push(piece), kernel.push(piece)
        assert [(one.tokens, one.frames, one.available) for one in fast] == [
            (one.tokens, one.frames, one.available) for one in slow
        ]
        assert [one.score for one in fast] == pytest.approx([one.score for one in slow])


@pytest.mark.parametrize("route", ["fusion", "rescore"])
@pytest.mark.parametrize("method", ["prefix", "attention", "joint", "triggered", "rescore", "transducer"])
@torch.no_grad()
def test_each_search_adds_the_whole_score(lm, method, route):
    heads = {
        "decoder": DecoderConfig(1, "triggered" if method == "triggered" else "full"),
        "transducer": TransducerConfig(monotonic=True),
    }
    model = Recogniser(ModelConfig(EncoderConfig(8, 1, 2, channels=2), TOKENS.symbols, **heads))
    frames, plain = Frames.of_one(torch.randn(3, 8)), Search(method, 500, math.inf)
    (before,) = start_search(model, plain).push(frames)
    (after,) = start_search(model, replace(plain, lm=lm, lm_weight=0.7, route=route)).push(frames)
    weight = 0.7 * (plain.ctc if (method, route) == ("rescore", "fusion") else 1)
    added = zip(before, lm.scorer(TOKENS).totals(before), strict=True)
    expected = {one.tokens: one.score + weight * total for one, total in added}
    assert {one.tokens: one.score for one in after} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Search(lm="english"), "greedy decoding cannot"),
        (lambda: Search("prefix", route="compiled"), "the search graph takes the route"),
        (lambda: Search("prefix", lm=3), "lm is a model"),
        (lambda: asrlab.train_lm(["", "?"]), "no words"),
        (
            lambda: asrlab.train_lm(TEXT, "lstm", steps=1, callbacks=[]).scorer(Subwords.from_texts(TEXT, 6)),
            "tokens",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
