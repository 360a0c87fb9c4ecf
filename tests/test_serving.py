import random

import pytest
import torch

import asrlab
from asrlab import Context
from asrlab.models import capacity


@pytest.mark.parametrize(
    ("name", "context"),
    [
        ("english", Context(4, 16)),
        ("chunk-sae", None),
        ("triggered", None),
        ("conformer-transducer", Context(8, 16)),
    ],
)
def test_each_caller_gets_what_a_stream_of_its_own_would(name, context, starter, monkeypatch):
    monkeypatch.setattr("asrlab.models.live_batch._CPU_POOL", 3)  # so that there are two pools
    model, draw = asrlab.load(name, "cpu").double(), random.Random(0)
    waves = [*(one.load() for one in starter.dev[:3]), torch.zeros(0), torch.zeros(100)]
    batch, callers, left = model.stream_batch(context), [], []
    while len(callers) < len(waves) or len(batch):
        if len(callers) < len(waves) and draw.random() < 0.4:
            left.append(waves[len(callers)])
            callers.append(batch.open())
        for index, caller in enumerate(callers):
            if left[index] is not None:
                size = draw.choice([0, 1, 3000, 12_000])
                caller.push(left[index][:size])
                left[index] = left[index][size:] if size < len(left[index]) else caller.finish()
        batch.step()
    for caller, wave in zip(callers, waves, strict=True):
        alone = model.stream(context)
        alone.push(wave)
        assert caller.done and caller.transcript.words == alone.finish().words
    assert callers[0].transcript.text


def test_a_chunk_is_heard_as_soon_as_it_is_whole(english, starter):
    batch, alone = english.stream_batch(), english.stream()
    caller = batch.open()
    for piece in starter.dev[0].load().split(640):
        caller.push(piece)
        while batch.step():
            pass
        assert caller.transcript.text == alone.push(piece).text


def test_capacity_is_the_most_streams_within_the_budget(english, monkeypatch):
    def serve(batch, batched, waves, streams):
        while True:
            yield 10 + streams

    monkeypatch.setattr("asrlab.models.serving._serve", serve)
    assert 290 <= capacity(english).streams <= 310
    assert 95 <= capacity(english, budget_ms=400).streams <= 107  # less a look-ahead of 282.5 ms
    assert capacity(english, budget_ms=285).streams == 0
    with pytest.raises(ValueError, match=r"look-ahead alone is 282\.5 ms"):
        capacity(english, budget_ms=200)
