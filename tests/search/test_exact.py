"""Unpruned, every search equals enumeration; pruned, it is the same in pieces, in batches and compiled."""

import itertools
import math
import random
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
import torch

from asrlab import Search
from asrlab.blocks import EncoderConfig
from asrlab.losses import ctc_loss, rna_loss, rnnt_loss
from asrlab.models import DecoderConfig, ModelConfig, Recogniser, TransducerConfig
from asrlab.models.decoder import Memory, after_start, triggered_mask
from asrlab.models.decoder_scorer import DecoderScorer
from asrlab.models.searches import start_search
from asrlab.models.transducer_scorer import TransducerScorer
from asrlab.search import (
    ByFrame,
    ByLabel,
    CtcPosteriors,
    Pruning,
    Rescored,
    Scorer,
    Scores,
    by_frame,
    greedy_ctc,
)
from asrlab.search.ctc_prefix_score import CtcPrefixScorer
from asrlab.search.transducer_step import transducer_step
from asrlab.stages import Frames

ALL = Pruning(None, math.inf)
WIDTH = 8
TRANSDUCERS = {
    "lstm": TransducerConfig(layers=2, width=6, embedding=4, joiner=10),
    "transformer": TransducerConfig("transformer", 2, 8, 4, joiner=10, activation="relu"),
    "limited": TransducerConfig("transformer", 2, 8, 8, left=1, joiner=10),
    "no labels": TransducerConfig("transformer", 1, 8, 8, left=0, joiner=10),
    "rna": TransducerConfig(width=6, joiner=10, monotonic=True),
    "blocks": TransducerConfig(width=6, joiner=10, block=2),
}


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def tiny(symbols="ab", **heads):
    encoder = EncoderConfig(WIDTH, layers=1, heads=2, channels=2)
    model = Recogniser(ModelConfig(encoder, tuple(symbols), **heads)).double()
    for weight in model.parameters():
        weight.normal_(0, 0.7)
    return model


def whole(*clips):
    padded = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True, padding_value=9.0)
    return Frames(padded, torch.tensor([len(clip) for clip in clips]))


def sentences(longest, tokens=(1, 2)):
    return [each for length in range(longest + 1) for each in itertools.product(tokens, repeat=length)]


def ctc_masses(logits):
    """Each sentence's log mass, from every path."""
    masses, posteriors = defaultdict(float), logits.softmax(-1)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        text = tuple(label for label, _ in itertools.groupby(path) if label)
        masses[text] += posteriors[range(len(path)), path].prod().item()
    return {text: math.log(mass) for text, mass in masses.items()}


def attention_score(model, frames, text, visible=None):
    """By the pass that training uses."""
    targets = torch.tensor([text], dtype=torch.long)
    visible = torch.ones(1, 1, len(frames), dtype=torch.bool) if visible is None else visible
    logits = model.decoder(
        after_start(targets), Memory(model.decoder.remember(whole(frames)), visible)
    ).values
    return logits[0].log_softmax(-1)[range(len(text) + 1), [*text, 0]].sum().item()


def assert_found(found, expected):
    assert len(found) == len(expected)
    assert {one.tokens: one.score for one in found} == pytest.approx(expected, abs=1e-9)
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)


class Bigram(Scorer):
    name = "lm"

    def __init__(self):
        self.table = torch.randn(3, 3, dtype=torch.float64).log_softmax(-1).numpy()

    def score(self, hypotheses, frame=None):
        return Scores(self.table[[one.last for one in hypotheses]], [None] * len(hypotheses))

    def of(self, text):
        return sum(self.table[pair] for pair in itertools.pairwise((0, *text, 0)))


@pytest.mark.parametrize(
    "search", [partial(ByFrame, pruning=ALL), partial(by_frame, pruning=Pruning(999, math.inf))]
)
def test_prefix_search_equals_enumeration(search):
    logits = torch.randn(6, 3, dtype=torch.float64)
    assert_found(search([(1, CtcPosteriors())]).push(whole(logits))[0], ctc_masses(logits))


def test_prefix_search_merges_paths_where_greedy_decoding_cannot():
    logits = torch.tensor([[0.2, 0.8], [0.6, 0.4], [0.2, 0.8]]).log()
    (found,) = by_frame([(1, CtcPosteriors())], Pruning()).push(whole(logits))
    assert [one.tokens for one in found] == [(1,), (1, 1), ()]
    assert [math.exp(one.score) for one in found] == pytest.approx([0.592, 0.384, 0.024])
    assert len(greedy_ctc(logits)) == 2


def test_a_language_model_and_a_bonus_join_any_search():
    logits, lm, pruning = torch.randn(4, 3, dtype=torch.float64), Bigram(), Pruning(None, math.inf, bonus=0.7)
    expected = {text: mass + 0.4 * lm.of(text) + 0.7 * len(text) for text, mass in ctc_masses(logits).items()}
    first = ByFrame([(1, CtcPosteriors())], pruning)
    for search in (
        ByFrame([(1, CtcPosteriors()), (0.4, lm)], pruning),
        ByLabel([(1, CtcPrefixScorer()), (0.4, lm)], pruning),
        Rescored(first, [(0.4, lm)]),
    ):
        (found,) = search.push(whole(logits))
        assert_found(found, expected)
        assert [one.scores["lm"] for one in found] == pytest.approx([lm.of(one.tokens) for one in found])


@pytest.mark.parametrize("penalty", [0, 1])
def test_attention_search_equals_enumeration(penalty):
    model, frames = tiny(decoder=DecoderConfig()), torch.randn(4, WIDTH, dtype=torch.float64)
    expected = {
        text: attention_score(model, frames, text) / ((5 + len(text)) / 6) ** penalty for text in sentences(4)
    }
    assert_found(ByLabel([(1, DecoderScorer(model.decoder))], ALL, penalty).push(whole(frames))[0], expected)


@pytest.mark.parametrize("method", ["joint", "rescore"])
def test_joint_search_and_rescoring_equal_enumeration(method):
    model, frames = tiny(decoder=DecoderConfig()), torch.randn(5, WIDTH, dtype=torch.float64)
    masses = ctc_masses(model.head(frames))
    (found,) = start_search(model, Search(method, 999, math.inf, ctc=0.3)).push(whole(frames))
    assert_found(
        found,
        {text: 0.3 * mass + 0.7 * attention_score(model, frames, text) for text, mass in masses.items()},
    )
    assert {one.tokens: one.scores["ctc"] for one in found} == pytest.approx(masses)


@pytest.mark.parametrize("look_ahead", [0, 1, 9])
def test_triggered_search_equals_enumeration_under_each_sentences_triggers(look_ahead):
    model = tiny(decoder=DecoderConfig(2, "triggered", look_ahead))
    frames = torch.randn(5, WIDTH, dtype=torch.float64)
    (found,) = start_search(model, Search("triggered", 999, math.inf)).push(whole(frames))
    triggers, expected = {one.tokens: one.frames for one in found}, {}
    for text, mass in ctc_masses(model.head(frames)).items():
        assert list(triggers[text]) == sorted(set(triggers[text]))
        visible = triggered_mask(
            torch.tensor([triggers[text]], dtype=torch.long), torch.tensor([5]), 5, look_ahead
        )
        expected[text] = (mass + attention_score(model, frames, text, visible)) / 2
    assert_found(found, expected)


def hard_monotonic_score(decoder, frames, text):
    """The paper's equations, one label, layer and frame at a time."""
    from asrlab.blocks.positions import sinusoids

    values = decoder.embedding(torch.tensor([0, *text])) + sinusoids(torch.arange(len(text) + 1), WIDTH)
    causal = torch.ones(len(values), len(values), dtype=torch.bool).tril()
    for to_labels, to_frames, feed_forward in zip(
        decoder.to_labels, decoder.to_frames, decoder.feed_forward, strict=True
    ):
        values, end = to_labels(values[None], causal, None)[0][0], 0
        keys, contents = to_frames.key_value(frames).chunk(2, dim=1)
        for u in range(len(values)):
            p = torch.sigmoid(
                keys @ to_frames.query(to_frames.norm(values[u])) / WIDTH**0.5 + to_frames.offset
            )
            stops = [t for t in range(end, len(p)) if p[t] > 0.5]
            end, count = (stops[0], stops[0] + 1) if stops else (end, len(p))
            read = sum(p[t] * (1 - p[:t]).prod() * contents[t] for t in range(count))
            values[u] += to_frames.project(read)
        values = feed_forward.transform(values)
    return decoder.output(decoder.norm(values)).log_softmax(-1)[range(len(values)), [*text, 0]].sum().item()


@pytest.mark.parametrize("seed", range(3))
def test_monotonic_search_equals_enumeration(seed):
    torch.manual_seed(seed)
    model, frames = tiny(decoder=DecoderConfig(2, "monotonic")), torch.randn(4, WIDTH, dtype=torch.float64)
    expected, scorer = (
        {text: hard_monotonic_score(model.decoder, frames, text) for text in sentences(4)},
        DecoderScorer(model.decoder),
    )
    (found,) = ByLabel([(1, scorer)], ALL).push(whole(frames))
    assert_found(found, expected)
    assert scorer.totals(found) == pytest.approx([one.score for one in found])


@pytest.mark.parametrize("name", TRANSDUCERS)
@pytest.mark.parametrize("fusion", [0, 0.5])
def test_transducer_search_equals_the_loss(name, fusion):
    config, frames = TRANSDUCERS[name], whole(torch.randn(3, WIDTH, dtype=torch.float64))
    model, lm = tiny(transducer=config), Bigram()
    search = ByFrame([(1, TransducerScorer(model.transducer)), (fusion, lm)], ALL)
    search.step = partial(transducer_step, most=3)  # so sentences of up to three tokens lose no path
    found, expected = [one for one in search.push(frames)[0] if len(one.tokens) <= 3], {}
    for text in sentences(3):
        targets = torch.tensor([text], dtype=torch.long)
        logits = model.transducer.logits(frames, after_start(targets))
        loss = (rna_loss if config.monotonic else rnnt_loss)(
            logits.values, targets, logits.lengths, [len(text)]
        )
        expected[text] = fusion * lm.of(text) - loss.item()
    assert_found(found, expected)


def test_truncating_the_ctc_prefix_score_loses_little_and_reads_only_to_the_next_token():
    path = [0, 1, 0, 0, 2, 2, 0, 1, 0, 0]
    logits = 12 * torch.eye(3, dtype=torch.float64)[path] + torch.randn(10, 3)
    (best, *_), mass = ByLabel([(1, CtcPrefixScorer(truncate=1e-3))], Pruning(1)).push(whole(logits))[0], 0
    mass -= ctc_loss(logits[None], torch.tensor([[1, 2, 1]]), [10], [3]).item()
    assert (best.tokens, best.frames, best.available) == ((1, 2, 1), (1, 4, 7), (1, 4, 7))
    assert mass - 3e-3 < best.score <= mass


def assert_same(found, expected):
    assert [(one.tokens, one.frames, one.available) for one in found] == [
        (one.tokens, one.frames, one.available) for one in expected
    ]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_the_ctc_kernel_equals_the_readable_loop(seed):
    draw, _ = random.Random(seed), torch.manual_seed(seed)
    logits = draw.choice([1, 4]) * torch.randn(
        draw.randint(0, 60), draw.randint(2, 7), dtype=draw.choice([torch.float32, torch.float64])
    )
    logits[:, 1:][torch.rand(len(logits), logits.shape[1] - 1) < 0.1] = -math.inf
    pruning = Pruning(draw.choice([1, 2, 5, 30]), draw.choice([2, 6, math.inf]), draw.choice([0, 1.5, -1]))
    (expected,) = ByFrame([(1, CtcPosteriors())], pruning).push(whole(logits))
    assert_same(by_frame([(1, CtcPosteriors())], pruning).push(whole(logits))[0], expected)


SEARCHES = [
    ("prefix", {}),
    *((method, {"decoder": DecoderConfig()}) for method in ("attention", "joint", "rescore")),
    *((method, {"decoder": DecoderConfig(2, "monotonic")}) for method in ("attention", "joint", "rescore")),
    ("triggered", {"decoder": DecoderConfig(2, "triggered", 2)}),
    *(("transducer", {"transducer": config}) for config in TRANSDUCERS.values()),
]


@pytest.mark.parametrize(("method", "heads"), SEARCHES)
@pytest.mark.parametrize("seed", range(3))
def test_a_pruned_search_is_the_same_in_pieces_and_in_a_batch(method, heads, seed):
    draw, _ = random.Random(seed), torch.manual_seed(seed)
    model, search = tiny("abc", **heads), Search(method, beam=3, margin=6)
    clips = [3 * torch.randn(length, WIDTH, dtype=torch.float64) for length in (11, 1, 17, 6)]
    for clip, in_batch in zip(clips, start_search(model, search).push(whole(*clips)), strict=True):
        (alone,) = start_search(model, search).push(whole(clip))
        assert_same(in_batch, alone)
        loop, heard = start_search(model, search), 0
        while heard < len(clip):
            piece = clip[heard : heard + draw.randint(1, 4)]
            heard += len(piece)
            ((partial_result, *_),) = loop.push(Frames(piece[None], torch.tensor([heard]), last=False))
            known = int(np.searchsorted(alone[0].available, heard))  # tokens said to be there by now
            assert partial_result.tokens[:known] == alone[0].tokens[:known]
        assert_same(loop.push(Frames(clip[None, :0], torch.tensor([heard])))[0], alone)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Pruning(0), "beam must be"),
        (lambda: Pruning(10**6), "limited to"),
        (lambda: Search(margin=math.nan), "margin"),
        (lambda: Search("viterbi"), "one of greedy"),
        (lambda: Search(ctc=2), "0 to 1"),
        (lambda: ByFrame([(1, Bigram())], ALL), "starts with a CTC or transducer"),
        (lambda: ByLabel([(1, Bigram()), (1, Bigram())], ALL), "different names"),
        (lambda: tiny().transcribe(torch.zeros(9), search="joint"), "greedy or prefix, not joint"),
    ],
)
def test_a_wrong_setting_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
