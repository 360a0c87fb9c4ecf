"""Awkward inputs give the right answer, and wrong ones an error that names them."""

import os
import subprocess
import sys
from math import inf, log, nan

import pytest
import torch
from torch.testing import assert_close

from asrlab import losses

LOSS = {"ctc": losses.ctc_loss, "rnnt": losses.rnnt_loss, "rna": losses.rna_loss}
both_layouts = pytest.mark.parametrize("kind", ["ctc", "rnnt"])


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_an_impossible_target_is_left_out(reduction, device):
    logits = torch.zeros(2, 3, 3, device=device, requires_grad=True)
    loss = losses.ctc_loss(logits, [[1, 1], [1, 1]], [2, 3], [2, 2], reduction=reduction)
    assert loss.tolist() == pytest.approx([inf, 3 * log(3)] if reduction == "none" else 3 * log(3))
    loss.sum().backward()
    assert not logits.grad[0].any()
    assert_close(logits.grad[1].cpu(), 1 / 3 - torch.eye(3)[[1, 0, 1]])


def test_a_batch_with_no_possible_target_has_mean_zero(device):
    logits = torch.zeros(1, 1, 3, device=device, requires_grad=True)
    loss = losses.ctc_loss(logits, [[1, 2]], [1], [2])
    loss.backward()
    assert loss == 0 and not logits.grad.any()


@pytest.mark.parametrize("kind", LOSS)
def test_empty_targets_and_utterances(kind, device):
    logits = torch.zeros(2, 4, *([] if kind == "ctc" else [1]), 4, device=device, requires_grad=True)
    loss = LOSS[kind](logits, [[], []], [4, 0], [0, 0], reduction="none")
    assert loss.tolist() == pytest.approx([4 * log(4), 0])
    loss.sum().backward()
    assert logits.grad[0, ..., 0].flatten().tolist() == pytest.approx([-0.75] * 4)
    assert not logits.grad[1].any()


def test_a_class_at_minus_infinity(device):
    logits = torch.tensor([[[0, 0, -inf]] * 3] * 2, device=device, requires_grad=True)
    loss = losses.ctc_loss(logits, [[1], [2]], [3, 3], [1, 1], reduction="none")
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([log(8 / 6), inf])
    assert logits.grad.isfinite().all() and not logits.grad[..., 2].any()


@pytest.mark.parametrize(("slots", "width"), [(4, 2), (3, 3), (4, 3)])
def test_spare_padding(slots, width, device):
    logits = torch.zeros(1, 5, slots, 4, device=device, requires_grad=True)
    loss = losses.rnnt_loss(logits, [[1] * width], [4], [2])
    loss.backward()
    assert loss.item() == pytest.approx(6 * log(4) - log(10))
    assert not logits.grad[:, 4:].any() and not logits.grad[:, :, 3:].any()


@both_layouts
def test_nan_in_real_logits_shows_and_stays_in_its_row(kind, device, ragged):
    logits, *rest = ragged(kind, [4, 4], [1, 1], 5, device)
    logits.detach()[0, 1] = nan
    assert LOSS[kind](logits, *rest, reduction="none").isnan().tolist() == [True, False]
    assert LOSS[kind](logits, *rest).isnan()
    with pytest.raises(ValueError, match="NaN"):
        (losses.forced_align if kind == "ctc" else losses.transducer_align)(logits, *rest)


@both_layouts
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_strides_and_int32_change_nothing(kind, dtype, fast_device, ragged):
    logits, *rest = ragged(kind, [9, 6], [3, 2], 7, fast_device, blank=6, dtype=dtype)
    truth = LOSS[kind](logits.float(), *rest, 6)
    strided = [torch.stack([x, x], -1)[..., 0] for x in (logits, *(x.int().cpu() for x in rest))]
    with torch.autocast(fast_device, dtype):
        found = LOSS[kind](*strided, blank=-1)
    assert_close(found, truth)
    assert_close(*(torch.autograd.grad(x, logits) for x in (found, truth)))


def test_inference_mode(device, ragged):
    logits, *rest = ragged("ctc", [4], [2], 4, device)
    truth = losses.ctc_loss(logits, *rest), losses.forced_align(logits, *rest)
    with torch.inference_mode():
        assert_close((losses.ctc_loss(logits * 1, *rest), losses.forced_align(logits * 1, *rest)), truth)


def test_a_target_that_cannot_be_aligned_is_signalled(device):
    arguments = torch.zeros(2, 2, 3, device=device), [[1, 2], [1, 1]], [2, 2], [2, 2]
    with pytest.raises(ValueError, match=r"targets\[1\] cannot be aligned"):
        losses.forced_align(*arguments)
    assert losses.forced_align(*arguments, strict=False).tolist() == [[1, 2], [-1, -1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"logits": torch.zeros(2, 4, 5)}, r"logits must have shape \[B, T, U\+1, V\]"),
        ({"logits": torch.zeros(2, 4, 2, 5)}, r"\[2, 4, 2, 5\] need U\+1 = 3 .* targets \[2, 2\]"),
        ({"logits": torch.zeros(2, 0, 3, 5)}, "empty"),
        ({"logits": torch.zeros(2, 4, 3, 5).long()}, "logits must be float"),
        ({"targets": [1, 2, 3]}, r"targets must have shape \[2, U\]"),
        ({"targets": [[1.0, 2], [3, 0]]}, "targets must be int32 or int64"),
        ({"targets": [[1, 5], [3, 0]]}, r"targets\[0, 1\] is 5, out of range"),
        ({"targets": [[1, 2], [-1, 0]]}, r"targets\[1, 0\] is -1, out of range"),
        ({"targets": [[1, 0], [3, 0]]}, r"targets\[0, 1\] is 0, which is the blank"),
        ({"input_lengths": [4, 5]}, r"input_lengths\[1\] is 5"),
        ({"input_lengths": [-1, 4]}, r"input_lengths\[0\] is -1"),
        ({"input_lengths": [4]}, r"input_lengths must have shape \[2\]"),
        ({"target_lengths": [3, 1]}, r"target_lengths\[0\] is 3"),
        ({"target_lengths": [2, -1]}, r"target_lengths\[1\] is -1"),
        ({"blank": 5}, "blank is 5"),
        ({"reduction": "average"}, "reduction must be"),
    ],
)
def test_bad_arguments_are_named(change, message, device):
    good = {"logits": torch.zeros(2, 4, 3, 5), "targets": [[1, 2], [3, 0]]}
    arguments = good | {"input_lengths": [4, 3], "target_lengths": [2, 1]} | change
    with pytest.raises(ValueError, match=message):
        losses.rnnt_loss(arguments.pop("logits").to(device), **arguments)


def test_a_new_process_imports_lazily_keeps_its_threads_and_compiles_nothing():
    program = """
import sys, torch
from asrlab.losses import ctc_loss
assert not {"numba", "triton"} & set(sys.modules)
torch.set_num_threads(1)
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    for size, frames, length in [(1, 1, 0), (3, 70, 9)]:
        logits = torch.zeros(size, frames, 4, requires_grad=True)
        ctc_loss(logits, [[1] * length] * size, [frames] * size, [length] * size).backward()
assert not compiled.buffer
assert torch.get_num_threads() == 1
"""
    losses.ctc_loss(torch.zeros(2, 5, 3, requires_grad=True), [[1], [2]], [5, 4], [1, 1]).backward()
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"NUMBA_NUM_THREADS": "2"})


@pytest.mark.parametrize("loss", ["ctc_loss", "rnnt_loss"])
def test_two_threads_give_what_one_does(loss):
    logits = torch.randn(6, 40, *[9] * (loss == "rnnt_loss"), 7, requires_grad=True)
    rest, before, found = (
        (torch.randint(1, 7, (6, 8)), [40, 31, 22] * 2, [8, 5] * 3),
        torch.get_num_threads(),
        [],
    )
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            value = getattr(losses, loss)(logits, *rest)
            found.append((value, *torch.autograd.grad(value, logits)))
    finally:
        torch.set_num_threads(before)
    assert_close(*found)
