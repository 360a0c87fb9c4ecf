"""Every preset, shrunk: it trains, saves, and gives the same words however it is asked."""

import random
from dataclasses import replace

import pytest
import torch

import asrlab
from asrlab import Context
from asrlab.corpora import Characters
from asrlab.models import Recogniser, TransducerConfig
from asrlab.models.offline import segments_of
from asrlab.models.searches import methods
from asrlab.models.timing import triggered_delay_ms
from asrlab.presets import PRESETS, Run, preset, train_together

# Those that decode on a graph are in test_classical.py, and `multilingual` is in test_languages.py.
NAMES = [
    name
    for name in PRESETS
    if name not in ("english", "multilingual") and preset(name).search.method != "graph"
]
OFFLINE = {
    "conformer-ctc",
    "small-ctc",
    "small-transducer",
    "speech-transformer",
    "hybrid",
    "was",
    "conformer-transducer",
    "las",
    "laso",
    "smad",
    "multi-encoder-decoder",
    "sot",
    "pit",
}
DESIGNS = [
    *NAMES[NAMES.index("augmented-memory") : NAMES.index("two-pass") + 1],
    "multi-encoder-decoder",
    "sot",
    "pit",
]
LETTERS = Characters(tuple(" abcdefghijklmnopqrstuvwxyz'"))


def shrunk(name, layers=1, size="classroom"):
    full = preset(name, size)
    shared = min(full.encoder.shared, 1)
    layers = 3 if full.encoder.halve_before else layers + shared
    encoder = replace(full.encoder, width=16, heads=2, layers=layers, channels=4, shared=shared)
    steps, stages = (9, {"second_pass": 0.6, "word_errors": 0.5}) if full.recipe.second_pass else (3, {})
    recipe = replace(full.recipe, steps=steps, batching=replace(full.recipe.batching, seconds=8), **stages)
    full = replace(full, decoder=full.decoder and replace(full.decoder, length=30))
    return replace(full, encoder=encoder, recipe=recipe, search=replace(full.search, beam=3))


def babbler(name, layers=1):
    """Untrained, with large weights, so that it writes a good deal and its choices are not ties."""
    model = Recogniser(replace(shrunk(name, layers).model_config(LETTERS), longest=50, tail=0.2)).double()
    with torch.no_grad():
        model.encoder.standardise.mean.fill_(-10)
        for head in (model.head, model.transducer and model.transducer.output):
            if head is not None:
                head.weight *= 12
                head.bias[0] += 5
        if name == "mocha":  # or no scan would ever stop
            for layer in model.decoder.to_frames:
                layer.offset.fill_(-0.3)
    return model


@pytest.mark.parametrize("name", NAMES)
def test_it_trains_every_weight_and_comes_back_whole(name, few, tmp_path):
    reports, small = [], shrunk(name)
    model = asrlab.train(small, few, tmp_path, device="cpu", callbacks=[reports.append])
    terms = {"ctc": model.head, "attention": model.decoder, "transducer": model.transducer}
    terms |= {"boundary": name == "scout", "count": name == "scama", "word errors": name == "two-pass"}
    assert set().union(*reports[-1].history) == {"step", *(term for term, head in terms.items() if head)}
    torch.manual_seed(0)
    fresh = dict(Recogniser(model.config).named_parameters())
    assert [name for name, weight in model.named_parameters() if torch.equal(weight, fresh[name])] == []
    loaded, clip = asrlab.load(tmp_path, "cpu"), few.train[0]
    assert loaded.config.search.named() == model.config.search.named()
    assert replace(loaded.config, search=model.config.search) == model.config
    assert loaded.transcribe(clip.audio) == model.transcribe(clip.audio)
    words = loaded.align(clip.audio, clip.text).words
    assert [word.text for word in words] == clip.text.split()
    assert [word.start for word in words] == sorted(word.start for word in words)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in OFFLINE])
def test_a_stream_ends_with_the_offline_transcript_under_every_search(name, starter):
    model, draw = babbler(name), random.Random(name)
    wave = torch.cat([asrlab.load_audio(one.audio) for one in starter.dev[:2]]).double()  # several segments
    for method in methods(model.config):
        expected, live, heard = model.transcribe(wave, search=method), model.stream(search=method), 0
        while heard < len(wave):
            size = draw.choice([0, 1, 700, 5120, 20_000])
            so_far, heard = live.push(wave[heard : heard + size]), heard + size
            due = [
                token.text for token in expected.tokens if token.available < min(heard, len(wave)) / 16_000
            ]
            assert [token.text for token in so_far.tokens[: len(due)]] == due
        assert live.finish() == expected
        assert expected.text or method == "attention"


@pytest.mark.parametrize(
    "name", ["augmented-memory", "contextual-block", "tds", "scama", "incremental", "two-pass"]
)
def test_callers_that_join_a_batch_late_get_their_own_transcripts(name, starter):
    model, waves = babbler(name, layers=2), [one.load()[:40_000].double() for one in starter.dev[:3]]
    batch, callers = model.stream_batch(), []
    for wave in waves:
        callers.append(batch.open())
        callers[-1].push(wave)
        callers[-1].finish()
        batch.step()
    while batch.step():
        pass
    assert [caller.transcript.text for caller in callers] == [model.transcribe(wave).text for wave in waves]


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_gives_the_transcripts_of_single_calls(name, starter):
    model, speech = babbler(name), asrlab.load_audio(starter.dev[0].audio).double()
    waves = [speech[:12_000], speech[:0], speech, speech[:100], speech[9000:30_000]]
    together = model.transcribe_all(waves)
    assert together == [model.transcribe(wave) for wave in waves]
    assert together[1].text == together[3].text == "" and model.transcribe_all([]) == []


@pytest.mark.parametrize(
    ("name", "millions"),
    [("conformer-transducer", 10.3), ("vgg-transducer", 45.7)],  # as their papers give them
)
def test_a_paper_size_has_about_the_papers_parameters(name, millions):
    paper = preset(name, "paper")
    config = replace(paper.model_config(LETTERS), symbols=tuple(map(chr, range(256, 256 + paper.subwords))))
    count = sum(weight.numel() for weight in Recogniser.empty(config).parameters())
    assert count / 1e6 == pytest.approx(millions, rel=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_every_paper_size_builds_and_streams_as_its_classroom_size_does(name):
    sizes = [Recogniser.empty(each.model_config(LETTERS)) for each in PRESETS[name].values()]
    assert [model.streams() for model in sizes] == [name not in OFFLINE] * len(sizes)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_paper_size_trains_and_transcribes_when_narrowed(name, few):
    small = shrunk(name, size="paper")
    small = small.with_encoder(expansion=1, scout=min(small.encoder.scout, 1))
    small = replace(small, transducer=small.transducer and TransducerConfig(), subwords=small.subwords and 60)
    model, wave = asrlab.train(small, few, device="cpu", callbacks=[]), few.train[0].load()
    heard = model.transcribe(wave)
    if name not in OFFLINE:
        live = model.stream()
        live.push(wave[:9000]), live.push(wave[9000:])
        assert live.finish().text == heard.text
    assert model.card["steps"] == small.recipe.steps and not model.card["skipped"]


def test_triggered_attention_states_its_delay_both_ways():
    config = preset("triggered", "paper").model_config(LETTERS)
    assert triggered_delay_ms(config) == 1230
    assert triggered_delay_ms(config, Context(1, right=3)) == 2190
    assert triggered_delay_ms(config, Context(1, right=2), replace(config.search, look_ahead=6)) == 1230
    assert Recogniser.empty(config).look_ahead() == (1202.5, 1202.5)


def test_a_model_that_needs_the_whole_utterance_says_so():
    with pytest.raises(ValueError, match="its decoder reads the whole utterance"):
        babbler("speech-transformer").stream()
    with pytest.raises(ValueError, match="no CTC head"):
        babbler("rna").logits(torch.zeros(2000))
    with pytest.raises(ValueError, match="too long for the audio"):
        babbler("rna").align(torch.zeros(2000), "far too many letters")


@pytest.mark.parametrize("name", ["conformer-ctc", "triggered", "rna"])
def test_subwords_are_learned_and_saved(name, few, tmp_path):
    asrlab.train(replace(shrunk(name), subwords=60), few, tmp_path, device="cpu", callbacks=[])
    model, clip = asrlab.load(tmp_path, "cpu"), few.train[0]
    assert len(model.tokens) == 61 and len(model.tokens.encode(clip.text)) < 0.8 * len(clip.text)
    assert model.align(clip.audio, clip.text).text == clip.text
    asrlab.train(replace(shrunk(name), subwords=60), few, tmp_path, steps=4, device="cpu", callbacks=[])
    assert asrlab.load(tmp_path, "cpu").tokens == model.tokens
    with pytest.raises(ValueError, match="5 subwords are too few"):
        asrlab.train(replace(shrunk(name), subwords=5), few)


def test_runs_train_side_by_side_and_a_failure_stops_no_other(few, tmp_path):
    small = shrunk("hybrid")
    runs = [
        Run(small, tmp_path / "missing", tmp_path / "bad"),
        *(Run(small, few, tmp_path / str(n), seed=n) for n in (0, 1)),
    ]
    finished = []
    with pytest.raises(ExceptionGroup, match="1 of 3 runs failed"):
        finished.extend(train_together(runs, workers=2, device="cpu"))
    assert sorted(asrlab.load(run.out).card["seed"] for run in finished) == [0, 1]
    with pytest.raises(ValueError, match="a folder of its own"):
        next(train_together([runs[1], runs[1]]))


@pytest.mark.parametrize("name", ["chunk-sae", "triggered", "speech-transformer", "rna"])
@torch.no_grad()
def test_finished_segments_hold_no_caches(name, starter):
    model, wave = babbler(name), asrlab.load_audio(starter.dev[1].audio).double()
    (segments,) = segments_of(model, [wave], model.config.window(None), model.config.search)
    assert len(segments) > 1 and not any(one.states for segment in segments for one in segment.hypotheses)
