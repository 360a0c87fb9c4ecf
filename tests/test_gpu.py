"""A GPU gives what the CPU gives, and a CUDA graph what eager steps give."""

from dataclasses import replace
from importlib import import_module

import pytest
import torch
from torch.testing import assert_close

import asrlab
from asrlab.audio import log_mel

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_features_match_the_cpu(starter):
    wave = asrlab.load_audio(starter.dev[0].audio)
    assert_close(log_mel(wave.cuda()).cpu(), log_mel(wave), atol=5e-3, rtol=0)


def test_graphs_train_as_eager_steps_do(tiny_preset, few, monkeypatch):
    preset = replace(tiny_preset, recipe=replace(tiny_preset.recipe, consistency=0.2))
    graphed, eager = [], []
    asrlab.train(preset, few, callbacks=[graphed.append])
    monkeypatch.setattr(import_module("asrlab.training.fit"), "Graphed", lambda step: step)
    asrlab.train(preset, few, callbacks=[eager.append])
    losses = [[row["ctc"] for row in run[-1].history] for run in (graphed, eager)]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)
    assert losses[0][-1] < losses[0][0]


def test_a_run_resumes_across_devices(tiny_preset, few, tmp_path):
    for steps, device in [(20, "cuda"), (40, "cpu"), (60, "cuda")]:
        model = asrlab.train(tiny_preset, few, tmp_path, steps=steps, device=device, callbacks=[])
    assert model.card["steps"] == 60


@pytest.mark.parametrize("context", [asrlab.Context(), asrlab.Context(8, 32, peek=2)])
def test_the_shipped_model_hears_the_same_words(english, starter, context):
    on_gpu, utterance = asrlab.load(), starter.dev[0]
    expected, live = english.transcribe(utterance.audio, context), on_gpu.stream(context)
    for piece in asrlab.load_audio(utterance.audio).split(3000):
        live.push(piece)
    assert on_gpu.head.weight.is_cuda
    assert on_gpu.transcribe(utterance.audio, context).text == live.finish().text == expected.text
    assert on_gpu.align(utterance.audio, utterance.text).text == utterance.text


@pytest.mark.parametrize("name", ["speech-transformer", "chunk-sae", "triggered", "conformer-transducer"])
def test_every_search_finds_the_same_words(name, starter):
    on_cpu, on_gpu, clip = asrlab.load(name, "cpu"), asrlab.load(name), starter.dev[0]
    assert on_gpu.transcribe(clip.audio).text == on_cpu.transcribe(clip.audio).text
    assert on_gpu.align(clip.audio, clip.text).text == clip.text


@pytest.mark.parametrize(
    "name", ["chunk-sae", "triggered", "rna", "transformer-transducer", "neural-transducer"]
)
def test_every_head_learns_inside_a_graph(name, few):
    reports = []
    asrlab.train(name, few, steps=60, callbacks=[reports.append])
    first, *_, last = (sum(row.values()) - row["step"] for row in reports[-1].history)
    assert last < first


@pytest.mark.parametrize(
    "name",
    [
        "AttentionExplorer",
        "StreamingWindow",
        "StreamPlayer",
        "AlignmentViewer",
        "TriggerViewer",
        "SuppressionViewer",
        "BeamStepper",
    ],
)
def test_a_widget_computes_on_the_gpu_and_shows_the_same_words(name):
    widget = getattr(asrlab.views, name)
    on_gpu, on_cpu = widget(), widget(asrlab.load(widget.default_model, "cpu"))
    words = [
        [item.text for item in view.scene() if getattr(item, "style", "") == "transcript"]
        for view in (on_gpu, on_cpu)
    ]
    assert on_gpu.clip.wave.is_cuda and words[0] == words[1]
