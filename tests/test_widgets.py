"""What each widget computes. `test_browser.py` drives them in JupyterLab."""

import gc
import tracemalloc
import weakref
from functools import cache
from html import unescape
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from test_presets import DESIGNS, OFFLINE, babbler
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import asrlab
from asrlab import Context, views
from asrlab.blocks import EncoderConfig, block, suppression_shares
from asrlab.blocks.costs import block_costs
from asrlab.losses import ctc_loss, ctc_occupancy, transducer_occupancy
from asrlab.models import Recogniser, shipped_models
from asrlab.models.decoder import after_start
from asrlab.presets import preset
from asrlab.stages import Frames
from asrlab.views.widgets.scene import Box, Image, Panel, Points, Prose, is_shown

load = cache(lambda name: asrlab.load(name, "cpu"))
LISTENING = [
    views.AttentionExplorer, views.StreamingWindow, views.StreamPlayer, views.AlignmentViewer,
    views.TriggerViewer, views.SuppressionViewer, views.BeamStepper, views.TokenStepper, views.LmWeigher,
]  # fmt: skip
REFUSED = {
    views.StreamPlayer: {"speech-transformer"},
    views.AlignmentViewer: {"speech-transformer"},
    views.TokenStepper: {"speech-transformer", "conformer-transducer"},
    views.TriggerViewer: {
        "english",
        "was",
        "speech-transformer",
        "conformer-transducer",
        "augmented-memory",
        "two-pass",
    },
}
CAUSES = {views.TokenStepper: "no CTC head", views.AlignmentViewer: "a CTC head or a transducer"}


def marks(widget, title, kind, **state):
    (panel,) = (item for item in widget.scene() if isinstance(item, Panel) and item.title == title)
    return [
        mark for mark in panel.marks if isinstance(mark, kind) and is_shown(mark, widget.settings | state)
    ]


def shown(widget, title):
    raster = next(mark for mark in marks(widget, title, Image) if mark.key or mark.legend).raster
    return raster.levels / 255


def prose(widget):
    return " ".join(item.text for item in widget.scene() if isinstance(item, Prose))


@pytest.mark.parametrize("widget", LISTENING)
@pytest.mark.parametrize("name", shipped_models())
def test_any_model_shows_or_is_refused_and_every_control_works_at_both_ends(widget, name, starter):
    wave = asrlab.load_audio(starter.dev[1].audio)[:20_000]
    if name in REFUSED.get(widget, ()):
        with pytest.raises(ValueError, match=CAUSES.get(widget, "decoder")):
            widget(load(name), wave)
        return
    view = widget(load(name), wave)
    for control in view._scene["controls"]:
        for value, _ in control["stops"][-1:] + control["stops"][:1]:
            setattr(view, control["name"], value)
            assert view.message == ""
    for odd in (torch.zeros(8000), wave[:700]):
        view.listen_to(odd)
    with pytest.raises(ValueError, match="shorter than one"):
        view.listen_to(wave[:10])
    assert len(view.clip.wave) == 700


@pytest.mark.parametrize("widget", [*LISTENING, views.BlockBuilder, views.MaskView])
def test_each_has_a_matplotlib_twin(widget):
    view = widget()
    titles = {axes.get_title("left") for axes in view.figure().axes}
    assert {item.title for item in view.scene() if isinstance(item, Panel)} <= titles
    assert view._repr_mimebundle_()[0]["image/png"].startswith(b"\x89PNG")


@pytest.mark.parametrize("widget", LISTENING)
def test_a_minute_of_audio_makes_a_small_scene(widget, starter):
    view = widget(None, torch.cat([asrlab.load_audio(one.audio) for one in starter.dev[:20]]))
    assert view.message == "the clip: showing the first 60 s"
    assert sum(len(raster["levels"]) for raster in view._scene["rasters"]) < 5e6


def test_the_streaming_window_shows_the_models_own_mask_map_and_words(english, starter):
    audio, context = starter.dev[0].audio, Context(3, 5, peek=2, history="detach")
    view = views.StreamingWindow(english, audio)
    view.pinned = True
    view.window, view.chunk, view.left, view.peek, view.layer, view.head = "state reuse", 3, 5, 2, 2, 1
    weights = english.attention(audio, context).weights[2, 1]
    assert np.array_equal(shown(view, "Mask"), context.mask(len(weights)))
    assert np.allclose(shown(view, "Attention"), (weights / weights.max()).sqrt(), atol=0.003)
    assert view.heard == english.transcribe(audio, context).text
    assert "Pinned, Context(chunk=8, left=32)" in prose(view) and str(english.look_ahead(context)) in prose(
        view
    )
    view.head = 99
    assert view.head == 3
    view.left, view.window = None, "chunk-SAE"
    assert "bounded left" in view.message
    view.left = 4
    assert view.message == ""


def test_the_masks_sent_ahead_are_those_of_their_settings():
    view = views.MaskView(Context(6, 12))
    for change, context in [
        ({"chunk": 2}, Context(2, 12)),
        ({"left": None}, Context(6)),
        ({"right": 3}, Context(6, 12, 3)),
    ]:
        assert np.array_equal(marks(view, "Mask", Image, **change)[-1].raster.levels > 0, context.mask(48))


@pytest.mark.parametrize("name", ["english", "triggered"])
def test_the_player_replays_a_real_stream(name, starter):
    model = load(name)
    wave, context = asrlab.load_audio(starter.dev[1].audio), Context(4, 8)
    view = views.StreamPlayer(model, wave, context)
    (timed,) = (item.timed for item in view.scene() if isinstance(item, Prose) and item.timed)
    for seconds in (0.7, 1.5, 2.3):
        live = model.stream(context)
        assert (
            live.push(wave[: round(16_000 * seconds)]).text
            == [unescape(text) for time, text in timed if time <= seconds][-1]
        )
        cache, chunk, _ = marks(view, "The stream", Box, time=seconds)
        assert (*cache.x, chunk.x[1]) == pytest.approx([0.04 * (live.frames + n) for n in (-8, 0, 4)])


def test_a_ctc_lattice_agrees_with_the_kernels(english, starter):
    clip = starter.dev[0]
    found, logits = (
        english.lattice(clip.audio, clip.text),
        english.logits(english.with_tail(asrlab.load_audio(clip.audio))),
    )
    rest = torch.tensor([english.tokens.encode(clip.text)]), [len(logits)], [len(clip.text)]
    assert found.total == pytest.approx(-ctc_loss(logits[None], *rest).item(), abs=1e-3)
    assert_close(found.occupancy.float(), ctc_occupancy(logits[None], *rest)[0], atol=1e-4, rtol=0)
    assert all(found.occupancy[cell] > 0.01 for cell in found.path)


@pytest.mark.parametrize("name", ["lstm-transducer", "rna", "neural-transducer"])
@torch.no_grad()
def test_a_transducer_lattice_agrees_with_the_kernels(name, english):
    model, wave = Recogniser(preset(name).model_config(english.tokens)), torch.randn(9000)
    found, targets = model.lattice(wave, "abc"), torch.tensor([model.tokens.encode("abc")])
    logits = model.transducer.logits(model.encoder.encode(wave[None]), after_start(targets))
    expected = transducer_occupancy(logits.values, targets, logits.lengths, [3], monotonic=name == "rna")
    assert_close(found.occupancy.float(), expected[0].sum(-1), atol=1e-4, rtol=0)
    assert len(found.path) == logits.lengths + 3 * (name != "rna") and found.path[0] == (0, 0)


def test_a_text_that_cannot_be_aligned_is_a_message(english, starter):
    view = views.AlignmentViewer(english, starter.dev[0].audio)
    for text, cause in [("room 7", "'7'"), ("a" * 300, "too long"), ("", ""), ("Hello, World", "")]:
        view.text = text
        assert cause in view.message and bool(cause) == bool(view.message)
    assert [box.text for box in marks(view, "CTC trellis", Box)] == ["hello", "world"]


@pytest.mark.parametrize("name", ["speech-transformer", "triggered", "chunk-sae"])
def test_decoder_maps_are_those_that_the_search_used(name, starter):
    model, outputs = load(name), []
    with model.decoder.output.register_forward_hook(lambda module, inputs, output: outputs.append(output)):
        maps = model.decoder_attention(starter.dev[1].audio)
    written = outputs[-1][0].log_softmax(-1)[range(len(maps.visible)), [*maps.best.tokens, 0]]
    assert written.sum().item() == pytest.approx(maps.best.scores["attention"], abs=1e-3)
    assert not maps.cross[:, :, ~maps.visible].any() and not maps.own.triu(1).any()


def test_the_suppression_viewer_counts_as_the_library_does(starter):
    view = views.SuppressionViewer(load("was"), starter.dev[0].audio)
    view.gamma = 0.2
    shares = suppression_shares([load("was").with_suppression(0.2).attention(starter.dev[0].audio)])
    assert [bar.y[1] for bar in marks(view, "By layer", Box)] == pytest.approx(100 * shares.by_layer.numpy())


@pytest.mark.parametrize("part", ["ff", "att", "conv", "lightconv", "att|conv"])
def test_the_builders_costs_are_torchs_count(part):
    config = EncoderConfig(32, block=(part,), positions="absolute")
    with FlopCounterMode(display=False) as counter:
        block(config)(Frames(torch.randn(1, 20, 32), torch.tensor([20])), Context())
    assert 2 * 20 * block_costs(config, keys=20)[0].products == counter.get_total_flops()


def test_the_builder_starts_from_a_model_and_gives_a_config(english):
    view = views.BlockBuilder(english)
    assert view.config == english.config.encoder
    view.convolution, view.feed_forward = "none", "one"
    assert view.config.block == ("att", "ff", "norm")


@pytest.mark.parametrize("name", ["english", "triggered", "chunk-sae", "conformer-transducer"])
def test_a_trace_ends_with_the_transcript(name, starter):
    model, clip = load(name), starter.dev[1].audio
    search = "prefix" if name == "english" else None
    steps = model.trace(clip, search=search)
    assert model.tokens.decode(steps[-1][0].hypothesis.tokens) == model.transcribe(clip, search=search).text
    assert any(entry.fate == "merged" for step in steps for entry in step) == (name != "chunk-sae")
    for before, step in pairwise(steps):
        for one, _, parents in step:
            assert all(
                one.tokens[: len(before[n].hypothesis.tokens)] == before[n].hypothesis.tokens for n in parents
            )


def test_memory_is_flat_over_moves_and_reruns(english, monkeypatch):
    shell = SimpleNamespace(parent_header={"metadata": {"cellId": "one"}}, execution_count=0)
    monkeypatch.setattr("asrlab.views.widgets.base.get_ipython", lambda: shell)
    kept, clips, wave = [], [], torch.randn(4000) / 10
    for shell.execution_count in range(30):
        kept.append(views.StreamingWindow(english, wave))  # as the notebook's output history does
        clips.append(weakref.ref(kept[-1].clip))
    gc.collect()
    assert [clip() is None for clip in clips] == [True] * 29 + [False]

    view, sizes = views.StreamingWindow(load("was"), wave), []
    for move in range(200):
        view.left = move
        if move == 160:
            tracemalloc.start()
        if move in (170, 199):
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 100_000


def test_tokens_step_through_the_graph_to_the_sentence_that_was_said():
    view = views.TokenStepper(sentences="the plane | the train | a train")
    assert "the best whole sentence is “the train”" in prose(view)
    for view.beam in (1, 3):
        tokens = [box for box in marks(view, "TLG", Box, time=1e9) if box.legend.startswith("a token")]
        assert len(tokens) == view.beam
    playing = [box for box in marks(view, "TLG", Box, time=0) if box.legend.startswith("a token")]
    assert [box.x[0] < 0 for box in playing] == [True]  # the start
    view.beam, view.sentences = 1, "the train was late again so"
    assert "no path survives the beam" in prose(view)
    view.sentences = "naïve"
    assert "'ï'" in view.message


def test_the_list_reorders_with_the_weight(english):
    view, lm = views.LmWeigher(), asrlab.load_lm("english")
    assert view.ranking[0] == english.transcribe(view.clip.wave, search=asrlab.Search("prefix", 24)).text
    before = view.ranking
    view.weight = 1.0
    assert sorted(view.ranking) == sorted(before) and lm.score(view.ranking[0]) > lm.score(before[0])


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_shows_in_the_explorer_and_if_it_streams_in_the_player(name, starter):
    model, wave = babbler(name).float(), starter.dev[1].load()[:24_000]
    explorer = views.AttentionExplorer(model, wave)
    kinds = [kind for kind, _ in explorer._scene["controls"][0]["stops"]]
    assert kinds == (
        ["cross"] if name == "las" else ["encoder", "decoder", "cross"][: 3 if model.decoder else 1]
    )
    for explorer.kind in kinds:
        assert explorer.message == "" and shown(explorer, "Where each row looks").max() == 1
    if name not in OFFLINE:
        player = views.StreamPlayer(model, wave)
        assert player.model.transcribe(wave, player.context).text in prose(player)


def test_memory_slots_and_a_scouts_boundaries_are_drawn_where_they_are(starter):
    wave = starter.dev[1].load()
    frames = len(wave) // 640
    model = load("augmented-memory")
    columns = shown(views.AttentionExplorer(model, wave), "Where each row looks").shape[1]
    assert columns == frames + 3 * -(-frames // 12)
    (slots,) = marks(views.StreamPlayer(model, wave), "The stream", Points, time=1.5)
    assert slots.x == pytest.approx([0.72, 0.24])

    model = load("scout")
    ends = ((model.boundaries(wave).ends.nonzero()[:, 0] + 1) * 0.04).tolist()
    (lines,) = marks(views.AttentionExplorer(model, wave), "Where each row looks", Points)
    assert lines.x[::3] == pytest.approx(ends)
    so_far = [line.x[0] for line in marks(views.StreamPlayer(model, wave), "The stream", Points, time=2.01)]
    assert so_far == pytest.approx([end for end in ends if end < 2.005]) and len(so_far) > 2
