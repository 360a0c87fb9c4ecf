"""Streaming equals the masked pass, the stated look-ahead is the true one, and padding changes nothing."""

import random
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from asrlab import Context
from asrlab.blocks import CONFORMER, TRANSFORMER, Encoder, EncoderConfig, attention
from asrlab.stages import Stream
from asrlab.stream_pool import Piece, StreamPool

TINY = EncoderConfig(width=12, layers=3, heads=2, channels=8, kernel=5, dropout=0.0)


BLOCKS = [
    CONFORMER,
    CONFORMER,
    TRANSFORMER,
    ("lightconv", "att", "ff"),
    ("att|conv", "ff"),
    ("lstm", "att"),
    ("tds", "norm", "att"),
]


def random_case(seed, offline=False, smooth=False):
    """A float64 encoder, a window and two waves. Only `offline` ones may need the whole utterance."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    layers = draw.randint(1, 3)
    front_end = draw.choice(
        ["conv", "conv", "speech-transformer", "vgg", "stack", "interleaved", "separable"]
    )
    config = replace(
        TINY,
        layers=layers,
        block=draw.choice(BLOCKS + [("blstm", "att")] * offline),
        kernel=draw.choice([1, 2, 3, 4, 9]),
        causal=draw.random() < 0.5,
        positions=draw.choice(["relative", "relative", "absolute", "none"]),
        suppression=None if smooth else draw.choice([None, None, 0.0, 0.5]),
        conv_norm=draw.choice(["layer", "batch"]),
        features=draw.choice(["plain", "nemo"]),
        statistics=draw.choice(["fixed"] + ["utterance"] * offline),
        front_end="stack" if smooth and front_end == "vgg" else front_end,  # pooling hides all but one input
        attention_2d=int(offline and front_end == "speech-transformer"),
        stack=draw.choice([(4, 3), (2, 2), (2, 3)]),
        halve_before=tuple(range(1, layers)) if front_end == "interleaved" else (),
        pyramid=draw.random() < 0.5,
        pre_norm=draw.random() < 0.8,
    )
    if not config.causal and draw.random() < 0.3:
        config = replace(config, ahead=draw.randrange(config.kernel))
    if seed % 7 == 3:
        config = replace(config, branches=2, shared=seed % layers)
    elif seed % 7 == 5:
        config = replace(config, languages=("en",), one_hot=True, doubled=config.pyramid)
    encoder = Encoder(config).double().eval()

    def context(chunk, **copies):
        left = draw.choice([0, 1, 5, 16] + [None] * (not copies))
        return Context(chunk, left, right=0 if copies else draw.choice([0, 0, 1, 3]), **copies)

    chunks, kind = (
        [1, 2, 3, 8],
        draw.choice(["same", "same", "layers", "copies", "copies", "copies", "full", "slots", "slots"]),
    )
    if kind == "slots" and not encoder.blocks.needs_time_order:
        slots = {"memory": draw.choice([1, 3])}
        if draw.random() < 0.5:
            encoder, slots = (
                Encoder(replace(config, block=TRANSFORMER, branches=1, shared=0)).double().eval(),
                {"inherit": True},
            )
        window = context(draw.choice(chunks), peek=draw.randint(0, 3), history="recompute", **slots)
    elif kind == "copies" and not encoder.blocks.needs_time_order:
        history = draw.choice(["keep", "detach", "recompute"])
        window = context(draw.choice(chunks), peek=draw.randint(history == "keep", 5), history=history)
    elif kind == "layers":
        window = [context(draw.choice(chunks)) for _ in range(layers)]
    else:
        window = Context() if kind == "full" else context(draw.choice(chunks))
    samples = draw.choice([draw.randint(0, 2000), draw.randint(2000, 25_000), draw.randint(2000, 25_000)])
    return encoder, window, torch.randn(2, samples, dtype=torch.float64), draw


@pytest.mark.parametrize("seed", range(150))
@torch.no_grad()
def test_pieces_of_any_length_give_the_masked_pass_as_early_as_promised(seed):
    encoder, context, waves, draw = random_case(seed)
    stream, pieces = Stream(encoder, context), []
    while stream.received < waves.shape[1]:
        size = draw.choice([0, 1, 159, 640, 2561, 7000])
        pieces.append(stream.push(waves[:, stream.received : stream.received + size]))
        waiting_for = encoder.needs(stream.given, context).last
        assert waiting_for is None or waiting_for >= stream.received
    pieces.append(stream.push(waves[:, :0], last=True))
    assert_close(torch.cat(pieces, dim=1), encoder.encode(waves, context=context).values, atol=1e-10, rtol=0)


@pytest.mark.parametrize("seed", range(100))
def test_the_stated_reach_is_within_a_hop_of_the_last_sample_with_a_gradient(seed):
    encoder, context, _, draw = random_case(seed, smooth=True)
    wave = torch.randn(1, 70 * encoder.stride, dtype=torch.float64, requires_grad=True)
    frame = draw.randint(0, 20)
    output = encoder.encode(wave, context=context).values[0, frame]
    (output @ torch.randn_like(output)).backward()
    heard = wave.grad[0].nonzero()
    first, last = encoder.needs(frame, context)
    assert first <= heard.min()
    assert heard.max() > 68 * encoder.stride if last is None else last - 160 < heard.max() <= last


@pytest.mark.parametrize("seed", range(60))
@torch.no_grad()
def test_no_sample_past_the_stated_look_ahead_changes_an_output(seed):
    encoder, context, _, draw = random_case(seed)
    wave, frame = torch.randn(1, 60 * encoder.stride, dtype=torch.float64), draw.randint(0, 20)
    heard = int(min(wave.shape[1], (frame + 1) * encoder.stride + 16 * encoder.look_ahead(context).worst_ms))
    other = torch.cat([wave[:, :heard], 9 * torch.randn_like(wave[:, heard:])], dim=1)
    assert torch.equal(
        *(encoder.encode(each, context=context).values[:, : frame + 1] for each in (wave, other))
    )


@pytest.mark.parametrize("seed", range(100))
@torch.no_grad()
def test_padding_never_changes_an_output(seed):
    encoder, context, waves, _ = random_case(seed, offline=True)
    padded = torch.cat([waves, torch.randn(2, 9000, dtype=torch.float64)], dim=1)
    padded[0, waves.shape[1] :] = torch.nan
    together = encoder.encode(padded, torch.tensor([waves.shape[1], padded.shape[1]]), context)
    alone = encoder.encode(waves[:1], context=context)
    assert together.lengths[0] == alone.lengths[0] == alone.values.shape[1]
    assert_close(together.values[:1, : alone.lengths[0]], alone.values, atol=1e-10, rtol=0)


def test_padding_stays_out_of_batch_norm_and_of_gradients():
    encoder = Encoder(replace(TINY, conv_norm="batch")).double().train()
    waves, lengths = torch.randn(2, 9000, dtype=torch.float64), torch.tensor([9000, 4000])
    results = []
    for padding in (0, 5000):
        padded = torch.nn.functional.pad(waves, (0, padding), value=torch.nan)
        output = encoder.encode(padded, lengths, Context(chunk=2, left=0)).values[1, :6]
        results.append((output, torch.autograd.grad(output.cos().sum(), list(encoder.parameters()))))
    assert_close(*results)


@torch.no_grad()
def test_one_layer_of_peek_equals_looking_right():
    encoder = Encoder(replace(TINY, layers=1, block=TRANSFORMER)).double()
    wave = torch.randn(1, 15_000, dtype=torch.float64)
    peeked, looked = (encoder.encode(wave, context=Context(4, 3, **{way: 2})) for way in ("peek", "right"))
    assert_close(peeked.values, looked.values)


@pytest.mark.parametrize("causal", [True, False])
@torch.no_grad()
def test_a_first_chunk_with_copies_equals_full_attention_on_the_audio_cut_after_them(causal):
    encoder = Encoder(replace(TINY, causal=causal)).double()
    wave = torch.randn(1, 15_000, dtype=torch.float64)
    peeked = encoder.encode(wave, context=Context(4, peek=3)).values
    assert_close(peeked[:, :4], encoder.encode(wave[:, : 7 * 640 + 40]).values[:, :4])


@torch.no_grad()
def test_without_attention_copies_change_nothing_for_a_causal_convolution():
    encoder = Encoder(replace(TINY, block=("conv", "ff"), causal=True, kernel=9)).double()
    wave = torch.randn(1, 15_000, dtype=torch.float64)
    assert_close(encoder.encode(wave, context=Context(3, peek=4)).values, encoder.encode(wave).values)


@pytest.mark.parametrize("context", [Context(), Context(3, 4, right=1), Context(3, 4, peek=2)])
@torch.no_grad()
def test_taking_queries_in_lots_changes_nothing(context, monkeypatch):
    encoder, wave = Encoder(TINY).double(), torch.randn(2, 20_000, dtype=torch.float64)
    at_once = encoder.encode(wave, context=context).values
    monkeypatch.setattr(attention, "QUERIES_AT_ONCE", 7)
    assert_close(encoder.encode(wave, context=context).values, at_once)


@pytest.mark.parametrize(
    ("context", "causal", "frames"),
    [
        (Context(8, 32), True, 7),
        (Context(1, 32, right=2), True, 4 * 2),
        (Context(4, 8, peek=2), True, 5),
        (Context(4, 8, right=2), True, 17),
        (Context(4, 8), False, 16),  # a chunk's last frame convolves into the next chunk, in each layer
    ],
)
def test_worst_look_ahead_in_closed_form(context, causal, frames):
    encoder = Encoder(replace(TINY, layers=4, kernel=3, causal=causal))
    assert encoder.look_ahead(context).worst_ms == 40 * frames + 2.5


def test_mean_look_ahead_is_half_a_chunk_and_full_attention_waits_for_the_end():
    encoder = Encoder(replace(TINY, causal=True))
    assert encoder.look_ahead(Context(8)).mean_ms == 40 * 3.5 + 2.5
    assert encoder.look_ahead(Context()).worst_ms == float("inf")


@torch.no_grad()
def test_a_bounded_window_keeps_a_bounded_cache():
    def held(state):
        if isinstance(state, list):
            return sum(map(held, state))
        return 0 if state is None else sum(part.untyped_storage().nbytes() for part in state.parts)

    stream, sizes = Stream(Encoder(TINY), Context(4, 8, peek=2)), []
    for _ in range(60):
        stream.push(torch.randn(1, 2560))
        sizes.append(held(stream.state))
    assert sizes[-1] == sizes[10]


@torch.no_grad()
def test_the_caller_may_refill_one_buffer():
    encoder, wave, buffer = Encoder(TINY), torch.randn(1, 8000), torch.empty(1, 1000)
    stream = Stream(encoder, Context(2, 4))
    pieces = [stream.push(buffer.copy_(piece)) for piece in wave.split(1000, dim=1)]
    pieces.append(stream.push(wave[:, :0], last=True))
    assert_close(
        torch.cat(pieces, dim=1), encoder.encode(wave, context=Context(2, 4)).values, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("seed", range(80))
@torch.no_grad()
def test_streams_that_join_pause_and_leave_a_batch_each_get_the_masked_pass(seed):
    encoder, window, _, draw = random_case(seed)
    layers = encoder.blocks.contexts(window)
    window = [replace(one, chunk=one.chunk or 2, left=7 if one.left is None else one.left) for one in layers]
    pool = StreamPool(encoder, window, encoder.period(window) * draw.randint(1, 2), torch.zeros(()).double())
    waves = {name: torch.randn(draw.randint(0, 3 * pool.tick + 9000)).double() for name in "abcd"}
    expected = {name: encoder.encode(wave[None], context=window).values[0] for name, wave in waves.items()}
    stops, found = dict.fromkeys(waves, pool.phase), {name: [] for name in waves}
    while stops:
        pieces = {}
        for name in draw.sample(list(stops), draw.randint(1, len(stops))):
            junk = torch.randn(pool.tick).double() * 9
            padded = torch.cat([junk, waves[name], junk])[min(stops[name], pool.tick + len(waves[name])) :]
            pieces[name] = Piece(padded[: pool.tick], stops[name], min(stops[name], len(waves[name])))
        for name, frames, first in zip(pieces, *pool.push(pieces), strict=True):
            found[name].append(frames[max(0, -first) :])
            stops[name] += pool.tick
            if first + len(frames) >= len(expected[name]):
                del stops[name]
                pool.drop(name)
    for name, frames in expected.items():
        assert_close(torch.cat(found[name])[: len(frames)], frames, atol=1e-9, rtol=0)
