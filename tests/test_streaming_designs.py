"""Each streaming design's defining property, against a plain loop over its paper's equations."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_presets import LETTERS, babbler, shrunk
from torch.testing import assert_close

import asrlab
from asrlab import Context, Search
from asrlab.blocks import TRANSFORMER, Encoder, EncoderConfig
from asrlab.blocks.chunkwise import chunkwise_weights, expected_stops
from asrlab.blocks.cross_attention import CrossAttention
from asrlab.blocks.layers import Layers
from asrlab.blocks.scout import chunk_ends
from asrlab.corpora import Corpus, Subwords, Utterance, Word
from asrlab.metrics import boundary_errors
from asrlab.models import score_boundaries
from asrlab.models.decoder import Memory, after_start
from asrlab.models.decoders import scorer_for
from asrlab.models.searches import start_search
from asrlab.presets import force_aligned
from asrlab.presets.streaming_designs import post_norm
from asrlab.search import Hypothesis, Pruning, Scorer, Scores, StablePrefix
from asrlab.stages import Chain, Frames, Stream
from asrlab.training import Batches, Batching, Examples
from asrlab.training.decoder_terms import overrun

PLAIN = EncoderConfig(8, 3, 2, TRANSFORMER, positions="none", channels=2, dropout=0.0)


def attend(layer, queries, sources, gamma=None):
    """Multi-head attention from rows [Q, width] to rows [K, width], both normalised already."""
    q, (_, k, v), heads = layer.qkv(queries).chunk(3, -1)[0], layer.qkv(sources).chunk(3, -1), []
    for q_h, k_h, v_h in zip(*(each.chunk(layer.heads, -1) for each in (q, k, v)), strict=True):
        p = (q_h @ k_h.T / math.sqrt(q_h.shape[1])).softmax(-1)
        if gamma is not None:
            p = p * (p >= p.mean(1, keepdim=True) - gamma * p.std(1, keepdim=True))
        heads.append(p / p.sum(1, keepdim=True) @ v_h)
    return layer.project(torch.cat(heads, -1))


def through_layers(encoder, x, context):
    stages = Chain([(name, getattr(encoder, name)) for name in ("add_copies", "blocks", "drop_copies")])
    return stages(Frames.of_one(x), context)[0].values[0, : len(x)]


def blocks_of(x, context):
    """Each block's frames, and where its centre lies among them."""
    for start in range(0, len(x), context.chunk):
        first = max(0, start - context.left)
        yield (
            x[first : start + context.chunk + context.peek],
            slice(start - first, start - first + context.chunk),
        )


@pytest.mark.parametrize("gamma", [None, 0.5])
@pytest.mark.parametrize("slots", [1, 2, 9])
@torch.no_grad()
def test_augmented_memory_is_the_segment_by_segment_recurrence(gamma, slots):
    encoder, x = Encoder(replace(PLAIN, suppression=gamma)).double(), torch.randn(23, 8).double()
    context, banks, expected = Context(4, 3, peek=2, history="recompute", memory=slots), [[], [], []], []
    for segment, centre in blocks_of(x, context):
        for (attention, feed_forward), bank in zip(encoder.blocks, banks, strict=True):
            normed = attention.norm(segment)
            queries = torch.cat([normed, normed[centre].mean(0, keepdim=True)])
            read = attend(attention, queries, torch.cat([*bank[-slots:], normed]), gamma)
            bank.append(read[-1:].tanh())
            segment = feed_forward.transform(segment + read[:-1])
        expected.append(segment[centre])
    assert_close(through_layers(encoder, x, context), torch.cat(expected))


@torch.no_grad()
def test_a_contextual_block_reads_the_last_blocks_vector_from_the_layer_below():
    encoder, x = Encoder(PLAIN).double(), torch.randn(23, 8).double()
    context, before, expected = Context(4, 3, peek=2, history="recompute", inherit=True), None, []
    for block, centre in blocks_of(x, context):
        vectors = [block.mean(0, keepdim=True)]
        for n, (attention, feed_forward) in enumerate(encoder.blocks):
            inherited = [vectors[0]] if n == 0 else [before[n]] if before else []
            queries = torch.cat([block, vectors[n]])
            read = attend(attention, attention.norm(queries), attention.norm(torch.cat([block, *inherited])))
            block, vector = feed_forward.transform(queries + read).split([len(block), 1])
            vectors.append(vector)
        before = vectors
        expected.append(block[centre])
    assert_close(through_layers(encoder, x, context), torch.cat(expected))


@pytest.mark.parametrize("name", ["augmented-memory", "contextual-block"])
def test_a_row_of_attention_is_shared_between_frames_and_earlier_slots(name, starter):
    model = babbler(name, layers=2)
    maps = model.attention(starter.dev[0].audio)
    total = maps.weights.sum(-1) + maps.memory.sum(-1)
    assert_close(total, torch.ones_like(total))
    chunk = torch.arange(total.shape[-1])[:, None] // model.config.context.chunk
    back = chunk - torch.arange(maps.memory.shape[-1])
    seen = (back >= 1) & (back <= max(1, model.config.context.memory))
    assert torch.equal(maps.memory[1].sum(0) > 0, seen) or name == "augmented-memory"  # which suppresses some
    assert maps.memory[1].sum() > 0 and not maps.memory[1][:, ~seen].any()


@pytest.mark.parametrize("post", [False, True])
def test_transformer_xl_reads_the_last_chunks_states_and_passes_them_no_gradient(post):
    encoder = Encoder(post_norm(PLAIN) if post else PLAIN).double()
    x, cached, expected = torch.randn(14, 8, dtype=torch.float64, requires_grad=True), {}, []
    for chunk in x.split(4):
        for n, layer in enumerate(encoder.blocks):
            both, cached[n] = torch.cat([cached.get(n, chunk[:0]), chunk]), chunk.detach()
            if post:
                attention, first, feed_forward, second = layer
                chunk = first.norm(chunk + attend(attention, chunk, both))
                chunk = second.norm(chunk + feed_forward.project(F.silu(feed_forward.expand(chunk))))
            else:
                attention, feed_forward = layer
                chunk = feed_forward.transform(
                    chunk + attend(attention, attention.norm(chunk), attention.norm(both))
                )
        expected.append(chunk)
    ours, expected = through_layers(encoder, x, Context(4, 4, history="detach")), torch.cat(expected)
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(each[5:9].cos().sum(), x) for each in (ours, expected)))


@torch.no_grad()
def test_tds_mixes_channels_within_groups_and_pads_unevenly():
    config = post_norm(replace(PLAIN, layers=1, block=("tds",), activation="relu", kernel=5, ahead=1))
    ((tds, norm),), x = Layers(config).double(), torch.randn(9, 8).double()
    mixed = tds.grouped.bias.repeat(9, 1)
    for t, out, tap, inner in np.ndindex(9, 8, 5, 4):
        if 0 <= (source := t + tap - 3) < 9:
            mixed[t, out] += tds.grouped.weight[out, inner, tap] * x[source, out // 4 * 4 + inner]
    assert_close(norm.norm(tds(Frames.of_one(x), Context())[0].values[0]), norm.norm(x + mixed.relu()))
    assert torch.equal(tds.band(9)[0, 4] > 0, torch.tensor([0, 1, 1, 1, 1, 1, 0, 0, 0]).bool())
    assert Encoder(replace(config, layers=6)).look_ahead(Context()).worst_ms == 6 * 40 + 2.5


def scouting(seed):
    torch.manual_seed(seed)
    draw = random.Random(seed)
    changes = draw.choice(
        [{}, {"positions": "relative", "suppression": 0.5}, {"block": ("att", "conv"), "causal": True}]
    )
    encoder = Encoder(replace(PLAIN, scout=2, **changes)).double().eval()
    encoder.blocks.scout.output[1].bias.data.zero_()
    wave = torch.randn(1, draw.randint(5000, 30_000)).double() * torch.rand(1).double()
    chances = encoder.scouted(wave[0], Context(5, scout=0.5)).logits.sigmoid()
    threshold = draw.choice([0.0, 1.0, *[chances.quantile(0.7).item() + 1e-9] * 4])
    return encoder, Context(draw.choice([1, 3, 7]), draw.choice([0, 4, None]), scout=threshold), wave, draw


def test_a_chunk_ends_at_a_boundary_or_at_its_greatest_length():
    found, expected, length = torch.rand(200) < 0.15, [], 0
    for is_boundary in found:
        length = 0 if is_boundary or length == 3 else length + 1
        expected.append(length == 0)
    assert chunk_ends(found[None], 4)[0].tolist() == expected


@torch.no_grad()
def test_under_a_scout_every_layer_sees_up_to_the_next_boundary():
    encoder, x = Encoder(replace(PLAIN, scout=1)).double().eval(), torch.randn(30, 8).double()
    ours = encoder.blocks(Frames.of_one(x), Context(6, 3, scout=0.12))[0]
    ends = [*ours.scouted.ends[0].nonzero()[:, 0].tolist(), 29]
    assert len(set(np.diff(ends))) > 2
    for attention, feed_forward in encoder.blocks:
        normed, stops = attention.norm(x), [min(end for end in ends if end >= t) + 1 for t in range(30)]
        rows = [attend(attention, normed[t, None], normed[max(0, t - 3) : stops[t]]) for t in range(30)]
        x = feed_forward.transform(x + torch.cat(rows))
    assert_close(ours.values[0], x)


@pytest.mark.parametrize("seed", range(30))
@torch.no_grad()
def test_a_scouted_stream_gives_each_chunk_as_soon_as_its_boundary_is_heard(seed):
    encoder, context, wave, draw = scouting(seed)
    ends = encoder.scouted(wave[0], context).ends.nonzero()[:, 0].tolist()
    arrival, stream, pieces = encoder.arrivals(context, ends), Stream(encoder, context), []
    while stream.received < wave.shape[1]:
        size = draw.choice([0, 1, 159, 640, 2561, 7000])
        pieces.append(stream.push(wave[:, stream.received : stream.received + size]))
        assert arrival(stream.given) > stream.received / 16_000
        assert not stream.given or arrival(stream.given - 1) <= stream.received / 16_000
        assert encoder.needs(stream.given, context).last >= stream.received
    pieces.append(stream.push(wave[:, :0], last=True))
    alone = encoder.encode(wave, context=context).values
    assert_close(torch.cat(pieces, dim=1), alone)
    padded = torch.cat([F.pad(wave, (0, 4000), value=torch.nan), torch.randn(1, wave.shape[1] + 4000)])
    together = encoder.encode(padded, torch.tensor([wave.shape[1], padded.shape[1]]), context)
    assert_close(together.values[:1, : alone.shape[1]], alone)


@torch.no_grad()
def test_a_scouted_decoder_reads_up_to_the_boundary_after_its_trigger():
    decoder, x = babbler("scout").decoder, torch.randn(12, 16).double()
    x[:, -1] = torch.tensor([0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0])
    scorer = scorer_for(decoder)
    scorer.hear(Frames.of_one(x))
    for frame, stop in [(0, 3), (2, 3), (3, 4), (4, 9), (9, 12)]:
        cut = Frames.of_one(x[:stop])
        expected = decoder(torch.tensor([[0]]), Memory(decoder.remember(cut), cut.real[:, None])).values[0]
        assert_close(torch.tensor(scorer.score([Hypothesis()], frame).values), expected.log_softmax(-1))


def test_boundaries_are_scored_by_edit_distance(starter):
    true, found = [[3, 9, 15, 20], [4]], [[3, 10, 20], [4, 7]]
    assert boundary_errors(true, found) == (0.2, 0.2, 0.2)
    assert boundary_errors(true, found, tolerance=1) == (0, 0.2, 0.2)
    model = babbler("scout")
    assert score_boundaries(model, starter.dev[:2], Context(8, scout=1)) == (0, 1, 0)
    assert score_boundaries(model, starter.dev[:2], Context(8, scout=0))[:2] == (0, 0)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Context(4, 2, memory=2), "history='recompute'"),
        (lambda: Context(4, 2, peek=1, scout=0.5), "a scout sets the look-ahead"),
        (lambda: Context(scout=0.5), "needs a chunk size"),
        (lambda: EncoderConfig(scout=1), "only attention looks ahead"),
        (lambda: babbler("tds").transcribe(torch.zeros(4000), Context(4, scout=0.5)), "has no scout"),
        (lambda: babbler("u2").stream(babbler("contextual-block").config.context), "inherit applies"),
        (lambda: babbler("scout").stream_batch(), "cannot share a batch"),
    ],
)
def test_what_does_not_fit_together_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def mocha_by_loops(p, u, w):
    """The recursion for alpha, and the sum for beta, of Chiu and Raffel's equations 9 to 14."""
    (labels, frames), alpha, beta = p.shape, [np.eye(p.shape[1])[0]], np.zeros(p.shape)
    for i in range(labels):
        q = [alpha[i][0]]
        for j in range(1, frames):
            q.append((1 - p[i, j - 1]) * q[-1] + alpha[i][j])
        alpha.append(p[i] * q)
        for j in range(frames):
            for k in range(j, min(j + w, frames)):
                beta[i, j] += alpha[-1][k] * np.exp(u[i, j]) / np.exp(u[i, max(0, k - w + 1) : k + 1]).sum()
    return np.array(alpha[1:]), beta


@pytest.mark.parametrize("w", [1, 2, 5])
def test_mochas_expected_alignment_is_the_papers_recursion(w):
    energies, u = 2 * torch.randn(2, 4, 11, dtype=torch.float64)
    alpha, beta = mocha_by_loops(energies.sigmoid().numpy()[:, :9], u.numpy()[:, :9], w)
    stops = expected_stops(energies, torch.arange(11) < 9)
    assert_close(stops, F.pad(torch.tensor(alpha), (0, 2)))
    assert_close(chunkwise_weights(stops, u, w), F.pad(torch.tensor(beta), (0, 2)))


def test_it_stays_exact_in_float32_where_the_closed_form_underflows():
    energies = torch.where(torch.arange(300) >= 7 * torch.arange(1, 41)[:, None], 6.0, -6.0)
    energies = torch.where(torch.arange(300) < 7 * torch.arange(40)[:, None], 9.0, energies).requires_grad_()
    assert (1 - energies.sigmoid()).cumprod(-1)[-1, 200] == 0
    stops = expected_stops(energies, torch.tensor(True).expand(300))
    alpha = mocha_by_loops(energies.detach().double().sigmoid().numpy(), np.zeros((40, 300)), 1)[0]
    assert_close(stops.double(), torch.tensor(alpha), atol=5e-3, rtol=0)
    assert torch.autograd.grad(stops[-1, 280], energies)[0].isfinite().all()


@torch.no_grad()
def test_hard_mocha_reads_the_frames_before_its_first_stop_and_nothing_without_one():
    layer = CrossAttention(PLAIN, monotonic=True, chunk=3).double().eval()
    layer.offset.fill_(-0.2)
    x, frames, earliest = (
        torch.randn(1, 40, 8).double(),
        torch.randn(1, 12, 8).double(),
        torch.arange(40) % 12,
    )
    read = layer(x, memory := layer.remember(frames), torch.ones(1, 1, 12).bool(), earliest[None])
    keys, normed = memory[0, 0, 0], layer.norm(x[0])
    for label in range(40):
        energies, expected = (
            keys @ layer.query(normed[label]) / 8**0.5 + layer.offset,
            torch.zeros(12).double(),
        )
        if stops := [t for t in range(earliest[label], 12) if energies[t].sigmoid() > 0.5]:
            window = slice(max(0, stops[0] - 2), stops[0] + 1)
            expected[window] = (keys[window] @ layer.chunk_query(normed[label]) / 8**0.5).softmax(0)
        assert_close(read.weights[0, 0, label], expected)
    assert 0 < (read.ends == 12).sum() < 40


@torch.no_grad()
def test_scama_takes_the_counted_steps_in_each_chunk_and_at_most_two_more():
    model, x = babbler("scama"), torch.randn(29, 16).double()
    decoder = model.decoder
    decoder.counter.layers[2].weight *= 9
    chunks = F.pad(x, (0, 0, 0, 3)).view(4, -1)
    counts = [int(decoder.counter.layers(chunk).argmax()) for chunk in chunks]
    stops = [8 * (n + 1) for n, count in enumerate(counts) for _ in range(count)] + [29] * 3
    tokens = []
    for step in range(sum(counts) + 2):
        visible = torch.arange(29) < torch.tensor(stops[: step + 1])[None, :, None]
        memory = Memory(decoder.remember(Frames.of_one(x)), visible)
        logits = decoder(after_start(torch.tensor([tokens]).long()), memory).values[0, -1]
        token = int(logits[1:].argmax() + 1 if step < sum(counts) else logits.argmax())
        if not token:
            break
        tokens.append(token)
    ((best,),) = start_search(model, Search("attention", 1)).push(Frames.of_one(x))
    assert list(best.tokens) == tokens and len(set(counts)) > 1
    assert list(best.available[: sum(counts)]) == [min(stop - 1, 29) for stop in stops[:-3]]
    assert decoder.counter.counts(torch.tensor([[0, 7, 8, 30, -1]]), 4).tolist() == [[2, 1, 0, 1]]


def test_the_attention_constraint_is_the_mass_after_each_words_end():
    weights, ends = torch.rand(2, 3, 5, 7).softmax(-1), torch.tensor([[1, 1, 4, 6], [0, 5, -1, -1]])
    expected = [
        sum(weights[b, :, u, end + 1 :].sum() / 3 for u, end in enumerate(ends[b]) if end >= 0)
        for b in (0, 1)
    ]
    assert_close(overrun(weights, ends), torch.stack(expected))


class Scripted(Scorer):
    """Token n ends at frame 4n + 3. Token 2 is a toss-up until frame 20 has been heard."""

    name = "script"

    def hear(self, frames):
        self.heard = int(frames.lengths[0])

    def score(self, hypotheses, frame=None):
        values = np.full((len(hypotheses), 4), -99.0)
        for row, one in zip(values, hypotheses, strict=True):
            n = len(one.tokens)
            row[0 if 4 * n >= self.heard else 1 if n != 2 else 3 if self.heard > 20 else [2, 3]] = 0
        return Scores(
            values, [None] * len(values), needs=np.array([4 * len(h.tokens) + 3 for h in hypotheses])
        )


@pytest.mark.parametrize(
    ("beam", "wait", "third", "shown"),
    [
        (2, 0, 3, [5, 11, 23, 23, 23, 23, 29]),
        (2, 3, 3, [11, 11, 23, 23, 23, 29, 30]),
        (1, 0, 2, [5, 11, 11, 17, 23, 23, 29]),
    ],
)
def test_a_prefix_is_shown_once_the_beam_shares_it_and_its_end_point_has_settled(beam, wait, third, shown):
    loop = StablePrefix([(1, Scripted())], Pruning(beam), every=6, wait=wait)
    best = loop.push(Frames.of_one(torch.zeros(30, 1)))[0][0]
    assert isinstance(best, Hypothesis) and best.tokens == (1, 1, third, 1, 1, 1, 1, 1)
    assert list(best.available) == [*shown, 30]


@pytest.mark.parametrize("subwords", [False, True])
def test_each_label_gets_its_words_times_through_joining_and_a_change_of_speed(subwords, few):
    utterances = few.train[:8]
    tokens = Subwords.from_texts([one.text for one in utterances], 45) if subwords else LETTERS
    examples = Examples(utterances, tokens, timed=True)
    batches = Batches(examples, Batching(seconds=60, joined=1), 0, torch.device("cpu"))
    for rows in ([0, -1], [1, 2]):
        own = [row for row in rows if row >= 0]
        length = int(examples.frames[own].sum())
        batches.label_widths[:] = 200
        batch = batches._gather(0, np.array([rows]), np.array([length // 2]), Context())
        words = [
            (w, examples.frames[own[:n]].sum()) for n, row in enumerate(own) for w in utterances[row].words
        ]
        place, count = -1, int(batch.target_lengths)
        for n, label in enumerate(batch.targets[0, :count].tolist()):
            place += n == 0 or tokens.decode([label]).startswith(" ")
            word, shift = words[place]
            assert batch.words[0, n].tolist() == pytest.approx(
                [(100 * t + shift) / 2 for t in (word.start, word.end)], abs=1.2
            )
        assert place == len(words) - 1 and (batch.words[0, count:] < 0).all()


def test_an_hmm_gives_word_times_where_a_corpus_has_none(starter):
    known = starter.train[:60]
    kept = Utterance(known[0].audio, "kept", "", words=(Word("kept", 0.1, 0.2),))
    aligned = force_aligned(Corpus("bare", tuple(replace(one, words=()) for one in known), dev=(kept,)))
    pairs = [
        pair
        for ours, true in zip(aligned.train, known, strict=True)
        for pair in zip(ours.words, true.words, strict=True)
    ]
    assert np.median([abs(ours.end - true.end) for ours, true in pairs]) < 0.08
    assert aligned.dev == (kept,) and force_aligned(starter) is starter


def test_a_scout_trains_on_a_corpus_without_word_times(few):
    bare, reports = Corpus("bare", tuple(replace(one, words=()) for one in few.train)), []
    asrlab.train(shrunk("scout"), bare, device="cpu", callbacks=[reports.append])
    assert reports[-1].history[-1]["boundary"] > 0.1
