"""Weak-attention suppression against its paper's equations, and its kernel against its readable twin."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch
from torch.testing import assert_close

from asrlab import Context
from asrlab.blocks import AttentionMaps, attention_weights, suppression_shares
from asrlab.blocks.positions import skew

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HAS_KERNEL = find_spec("triton") and (DEVICE == "cuda" or "TRITON_INTERPRET" in os.environ)


@pytest.mark.parametrize("gamma", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("context", [Context(), Context(3, 2), Context(1, 0)])
def test_each_row_follows_the_paper_over_its_visible_keys(gamma, context):
    (q, k), mask = torch.randn(2, 9, 4, dtype=torch.float64), context.mask(9)
    expected = torch.zeros(9, 9, dtype=torch.float64)
    for row in range(9):
        p = (k[mask[row]] @ q[row] / 2).softmax(0)
        kept = p * (p >= 1 / len(p) - gamma * p.std()) if len(p) > 1 else p
        expected[row, mask[row]] = kept / kept.sum()
    assert_close(attention_weights(q, k, mask, suppression=gamma), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_uniform_row_keeps_every_key(dtype):
    q, mask = torch.zeros(70, 4, dtype=dtype), Context(1).mask(70)
    assert torch.equal(attention_weights(q, q, mask, suppression=0.0) > 0, mask)


def test_gradients_pass_through_the_kept_weights():
    q, k = torch.randn(2, 6, 4, dtype=torch.float64, generator=torch.manual_seed(0)).requires_grad_().unbind()
    assert torch.autograd.gradcheck(
        lambda q, k: attention_weights(q, k, Context(2).mask(6), suppression=0.5), (q, k)
    )


def test_shares_count_visible_weights_only():
    before = Context(1).mask(3).float()[None, None]
    after = before * torch.tensor([[1, 1, 1], [0, 1, 1], [0, 1, 1]])
    shares = suppression_shares([AttentionMaps(after, before)] * 2, reach=2)
    assert_close(shares.by_layer, torch.tensor([2 / 6]))
    assert_close(shares.by_offset, torch.tensor([[1, 0.5, 0, torch.nan, torch.nan]]), equal_nan=True)
    assert_close(shares.by_key[1], torch.tensor([[2 / 3, 0, 0]]))


def test_a_model_shows_its_maps_before_and_after(english, starter):
    audio, model = starter.dev[0].audio, english.with_suppression(0.0)
    plain, maps = english.attention(audio), model.attention(audio, layers=[-1, 0], heads=[2])
    assert model.head.weight is english.head.weight and english.config.encoder.suppression is None
    assert_close(maps.before_suppression[1], plain.weights[0, [2]])
    assert torch.equal(maps.suppressed, maps.before_suppression < 1 / maps.weights.shape[-1])
    assert_close(maps.weights.sum(-1), torch.ones(maps.weights.shape[:-1]))
    assert not plain.suppressed.any()
    with pytest.raises(ValueError, match="past the limit"):
        english.attention(torch.zeros(16_000 * 3600))


@pytest.mark.skipif(not HAS_KERNEL, reason="needs a GPU, or Triton's interpreter as the next test starts it")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("gamma", [0.5, None])
@pytest.mark.parametrize(
    ("context", "rows", "size", "relative"),
    [
        (Context(), range(70), 20, False),
        (Context(), range(3, 70), 36, True),
        (Context(1, 9, right=2), range(15, 90), 16, True),
        (Context(3, 7, peek=2), range(10, 80), 16, False),
        (Context(4, 3, peek=1, history="recompute"), range(72), 16, False),
    ],
)
def test_the_kernel_equals_the_readable_version(context, rows, size, relative, gamma, dtype):
    from asrlab.blocks.fused_attention import fused_attention

    torch.manual_seed(0)
    columns = range(context.bounds(rows[0])[0], rows.stop)
    here, there = (
        context.slots(torch.arange(each.start, each.stop, device=DEVICE)) for each in (rows, columns)
    )
    real = (there.frame >= 0) & (there.frame < torch.tensor([[999], [30]], device=DEVICE))
    qkv = [
        torch.randn(2, 2, len(each), size, device=DEVICE).to(dtype).requires_grad_()
        for each in (rows, columns, columns)
    ]
    mask = context.visible(here, there) & real[:, None, None]
    q, k, v = (each.double() for each in qkv)
    distances = (
        torch.randn(2, 2, len(rows), len(rows) + len(columns), device=DEVICE).to(dtype).requires_grad_()
    )
    bias, inputs = (skew(distances.double()), [*qkv, distances]) if relative else (None, qkv)
    expected = attention_weights(q, k, mask, bias, gamma) @ v * mask.any(-1, keepdim=True)
    fused = fused_attention(qkv, rows, columns, real, context, gamma, distances if relative else None)
    direction = torch.randn_like(qkv[0])
    results = [
        (each.to(dtype), *torch.autograd.grad(each.to(dtype), inputs, direction))
        for each in (fused, expected)
    ]
    assert_close(*results, atol=1e-4 if dtype == torch.float32 else 1e-2, rtol=0)


@pytest.mark.skipif(HAS_KERNEL or not find_spec("triton"), reason="needs Triton and no GPU")
def test_under_the_interpreter():
    command = [sys.executable, "-m", "pytest", f"{__file__}::test_the_kernel_equals_the_readable_version"]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert "20 passed" in done.stdout, done.stdout
