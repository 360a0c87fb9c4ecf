"""The papers' other blocks and front ends."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import asrlab
from asrlab import Context
from asrlab.blocks import Convolution, Encoder, EncoderConfig
from asrlab.blocks.attention_2d import Attention2D
from asrlab.blocks.linear import Int8Linear, Linear
from asrlab.blocks.recurrent import BLSTM
from asrlab.blocks.subsampling import Stack
from asrlab.presets import CONFORMER_SIZES, conformer_tables, count_parameters
from asrlab.stages import Frames

CONFIG = EncoderConfig(width=32, layers=2, heads=4, kernel=5, channels=8, dropout=0.0)


def run(stage, values):
    return stage(Frames(values, torch.full((len(values),), values.shape[1])), Context())[0].values


def test_the_papers_sizes_have_the_parameters_that_their_equations_give():
    for config in CONFORMER_SIZES.values():
        d = config.width
        block = 24 * d * d + (32 + 32) * d  # matrices; 32 taps, and 32 biases and gains, for each channel
        front_end = 10 * d + (9 * d * d + d) + (20 * d * d + d)
        assert count_parameters(config) == config.layers * block + front_end


def test_the_tables_have_their_rows_and_table_3_keeps_its_size():
    tables = conformer_tables()
    assert {number: len(set(rows.values())) for number, rows in tables.items()} == {
        3: 5,
        4: 4,
        5: 3,
        6: 4,
        7: 5,
    }
    for config in (*tables[3].values(), tables[5]["single FFN"]):
        assert count_parameters(config) == pytest.approx(count_parameters(CONFORMER_SIZES["L"]), rel=2e-4)


OTHERS = [
    {"front_end": "speech-transformer", "attention_2d": 2, "statistics": "utterance"},
    {"front_end": "vgg", "block": ("att", "ff"), "positions": "none", "suppression": 0.5},
    {"front_end": "stack", "block": ("lstm",)},
    {"front_end": "separable", "features": "nemo", "block": ("blstm",)},
    {"front_end": "interleaved", "halve_before": (1,)},
]
VARIANTS = {config for rows in conformer_tables(CONFIG).values() for config in rows.values()}


@pytest.mark.parametrize(
    "config", [*sorted(VARIANTS, key=repr), *(replace(CONFIG, **other) for other in OTHERS)]
)
def test_every_variant_trains_all_its_weights_and_reloads(config, tiny_preset, few, tmp_path):
    recipe = replace(
        tiny_preset.recipe,
        steps=2,
        batching=replace(tiny_preset.recipe.batching, contexts=([Context(4), Context(2, 4)],)),
    )
    model = asrlab.train(
        replace(tiny_preset, encoder=config, recipe=recipe), few, tmp_path, device="cpu", callbacks=[]
    )
    wave = asrlab.load_audio(few.train[0].audio)
    assert_close(asrlab.load(tmp_path, "cpu").logits(wave), model.logits(wave))
    model.head(model.encoder.encode(wave[None]).values).square().sum().backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    ("changes", "frame_ms"),
    [({"front_end": "vgg"}, 60), ({"front_end": "stack"}, 30), ({"front_end": "separable"}, 80)],
)
def test_frame_rates(changes, frame_ms):
    assert Encoder(replace(CONFIG, **changes)).frame_ms == frame_ms


def test_interleaved_subsampling_reaches_its_papers_140_ms():
    encoder = Encoder(
        replace(CONFIG, layers=3, block=("att", "ff"), front_end="interleaved", halve_before=(1, 2))
    )
    assert encoder.frame_ms == 80
    assert encoder.needs(5, Context(1)).last == (5 * 8 + 14) * 160 + 199


def test_stacking_joins_the_latest_frames():
    assert run(Stack(1, 4, 3), torch.arange(1.0, 8)[None, :, None]).tolist() == [[[0, 1, 2, 3], [3, 4, 5, 6]]]


def test_a_lightweight_convolution_shares_softmax_taps_within_a_head():
    layer, x = Convolution(replace(CONFIG, causal=True), lightweight=True), torch.randn(1, 9, 32)
    gated, taps = (
        F.pad(F.glu(layer.expand(layer.norm(x))), (0, 0, 4, 0)),
        layer.depthwise.weight[:, 0].softmax(-1),
    )
    mixed = sum(gated[:, j : j + 9] * taps[torch.arange(32) // 8, j] for j in range(5))
    assert_close(run(layer, x), x + layer.project(F.silu(layer.inner_norm(mixed))))


def test_2d_attention_follows_its_equations():
    layer, x = Attention2D(bands=5, channels=3, heads=2), torch.randn(1, 7, 5, 3)
    layer.eval()
    layer.qkv_norm.variance.fill_(4 - 1e-5)
    layer.norm.variance.fill_(9 - 1e-5)
    q, k, v = (layer.qkv(x[0].permute(2, 0, 1)) / 2).chunk(3)
    over_time = [(q[c] @ k[c].T / 5**0.5).softmax(-1) @ v[c] for c in range(2)]
    over_bands = [((q[c].T @ k[c] / 7**0.5).softmax(-1) @ v[c].T).T for c in range(2)]
    expected = x + layer.project(torch.stack(over_time + over_bands)).permute(1, 2, 0) / 3
    assert_close(run(layer, x.flatten(2)), expected.flatten(2))


def test_the_blstm_equals_torchs():
    layer, peer, x = (
        BLSTM(CONFIG),
        torch.nn.LSTM(32, 16, batch_first=True, bidirectional=True),
        torch.randn(2, 9, 32),
    )
    peer.load_state_dict(
        layer.ahead.state_dict() | {f"{k}_reverse": v for k, v in layer.behind.state_dict().items()}
    )
    assert_close(run(layer, x), x + peer(layer.norm(x))[0])


@pytest.mark.parametrize("frames", [0, 1, 37])
@torch.no_grad()
def test_wide_layers_agree_with_a_plain_product(frames):
    layer, x = Linear(512, 640), torch.randn(2, frames, 512) * torch.logspace(-3, 3, frames)[:, None]
    exact = F.linear(x.double(), layer.weight.double(), layer.bias.double())
    assert ((layer(x) - exact).norm(dim=-1) <= 1e-5 * exact.norm(dim=-1)).all()
    assert ((Int8Linear(layer)(x) - exact).norm(dim=-1) <= 0.015 * exact.norm(dim=-1)).all()


@pytest.mark.parametrize(
    "change", [{"heads": 5}, {"block": ("mlp",)}, {"front_end": "cnn"}, {"suppression": -1}, {"layers": 0}]
)
def test_a_wrong_config_names_its_field(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(CONFIG, **change)
