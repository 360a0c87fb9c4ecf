"""Recognisers on graphs and with language models, through the calls and commands that users have."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

import asrlab
from asrlab import Context, Search
from asrlab.cli import main
from asrlab.corpora import Corpus, write_manifest
from asrlab.presets import fine_tuning, preset
from asrlab.training import Batching


@pytest.fixture(scope="module")
def small(starter):
    return Corpus("small", train=starter.train[:60])


def shrunk(name, **changes):
    full = preset(name)
    full = replace(full, hmm=full.hmm and replace(full.hmm, gaussians=2, **changes))
    if not full.encoder.block:
        return full
    return full.with_encoder(width=64, layers=2, dropout=0.0).with_recipe(
        steps=400, batching=Batching(seconds=8)
    )


@pytest.fixture(scope="module", params=["monophone", "triphone", "dnn-hmm"])
def hmm(request, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hmm")
    asrlab.train(shrunk(request.param), small, folder / "run", device="cpu", callbacks=[])
    return asrlab.load((folder / "run").rename(folder / "moved"), "cpu")


def test_an_hmm_learns_its_sentences_and_when_they_are_said(hmm, small):
    assert float(asrlab.evaluate(hmm, small.train[:12]).wer) < 0.15
    offsets = []
    for one in small.train[:8]:
        words = hmm.align(one.audio, one.text).words
        assert [word.text for word in words] == one.text.split()
        offsets += [
            abs(a.start - b.start) + abs(a.end - b.end) for a, b in zip(words, one.words, strict=True)
        ]
    assert torch.tensor(offsets).median() < 0.15


def test_an_hmm_takes_any_audio(hmm, small):
    speech = small.train[0].load()
    waves = [speech, speech[:0], speech[:300], torch.zeros(16_000), speech[:20_000]]
    together = hmm.transcribe_all(waves)
    assert [one.text for one in together] == [hmm.transcribe(wave).text for wave in waves]
    assert [one.text for one in together[1:4]] == [""] * 3
    listed = hmm.n_best(speech, search=replace(hmm.config.search, margin=400))
    assert listed[0].text == together[0].text and len(listed) > 1
    assert hmm.transcribe(speech, search=replace(hmm.config.search, route="fusion")).text == together[0].text
    long, text = torch.cat([speech] * 8), " ".join([small.train[0].text] * 8)
    assert hmm.align(long, text).text == text
    with pytest.raises(ValueError, match="too long for the audio"):
        hmm.align(speech[:4000], small.train[0].text)


def test_only_the_hybrid_streams_and_it_ends_as_offline(hmm, small):
    if hmm.hmm.mixtures is not None:
        with pytest.raises(ValueError, match="whole utterance's mean"):
            hmm.stream()
        return
    wave, live = torch.cat([one.load() for one in small.train[:4]]), hmm.stream()
    partial = [live.push(piece).text for piece in wave.split(3001)]
    assert live.finish().words == hmm.transcribe(wave).words and partial[len(partial) // 2]


def test_an_hmm_resumes_exactly_and_takes_a_dictionary(few, tmp_path):
    words = sorted({word for one in few.train for word in one.text.split()})
    lines = [f"{word.upper()}  {' '.join(word.upper()[:3])}" for word in words]
    (tmp_path / "d").write_text("\n".join(lines))
    system = shrunk("triphone", dictionary=tmp_path / "d", viterbi=True)
    whole = asrlab.train(system, few, callbacks=[])
    for steps in (4, 11, None):
        resumed = asrlab.train(system, few, tmp_path / "run", steps=steps, callbacks=[])
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match="'teeth' is not in the lexicon"):
        whole.align(few.train[0].audio, "teeth")
    (tmp_path / "d").write_text("\n".join(lines[1:]))
    with pytest.raises(ValueError, match=f"{words[0]!r} is not in the lexicon"):
        asrlab.train(system, few)


def test_ctc_crf_trains_and_saves(few, tmp_path):
    reports = []
    model = asrlab.train(shrunk("ctc-crf"), few, tmp_path, steps=60, device="cpu", callbacks=[reports.append])
    first, *_, last = reports[-1].history
    assert 0 < last["crf"] < first["crf"]
    assert asrlab.load(tmp_path, "cpu").transcribe(few.train[0].audio) == model.transcribe(few.train[0].audio)


@pytest.fixture(scope="module")
def commands(starter):
    return asrlab.train_lm(starter)


@pytest.mark.parametrize("route", ["fusion", "compiled"])
def test_a_ctc_graph_streams_to_the_offline_transcript(english, commands, starter, route):
    search, context = replace(Search().with_lm(commands).by("graph"), route=route), Context(8, 32)
    wave, live = starter.dev[1].load(), english.stream(context, search)
    for piece in wave.split(2500):
        live.push(piece)
    assert live.finish() == english.transcribe(wave, context, search)
    assert live.finish().text == starter.dev[1].text
    assert live.finish().available[0] < len(wave) / 16_000 / 2


def test_a_word_that_cannot_be_spelled_is_reported(english, starter):
    search = Search("graph", 100, 1000, lm=asrlab.train_lm(["the café"]))
    with pytest.warns(UserWarning, match="'café' is not in the lexicon"):
        assert set(english.transcribe(starter.dev[1].audio, search=search).text.split()) == {"the"}


def test_the_default_language_model_helps_and_is_not_carried_into_fine_tuning(english):
    fused, greedy = (asrlab.evaluate(english, "demos", search=search) for search in (None, "greedy"))
    assert float(fused.wer) < 0.85 * float(greedy.wer)
    assert fine_tuning(english).search.lm is None


@pytest.mark.parametrize("name", ["conformer-transducer", "chunk-sae"])
def test_a_language_model_goes_on_across_a_streams_segments(name, commands, starter):
    model = asrlab.load(name, "cpu")
    search, wave = (
        model.config.search.with_lm(commands, lm_weight=0.3),
        torch.cat([one.load() for one in starter.dev[:5]]),
    )
    live = model.stream(Context(8, 64) if model.transducer else None, search)
    for piece in wave.split(9000):
        live.push(piece)
    assert live.finish().text == model.transcribe(wave, live.context, search).text != ""


def test_tuning_mends_a_bad_weight_and_needs_development_data(english):
    demos, bad = asrlab.load_corpus("demos"), Search("prefix", 16, lm="english", lm_weight=4)
    tuned = asrlab.tune(english, demos.utterances, bad)
    before, after = (float(asrlab.evaluate(english, demos, search=each).wer) for each in (bad, tuned))
    assert after < 0.7 * before
    with pytest.raises(ValueError, match="development part"):
        asrlab.tune(english, demos)


def test_a_saved_model_takes_its_language_model_along(english, commands, tmp_path):
    for lm in (asrlab.train_lm(["a b"]), commands):
        asrlab.save_lm(lm, tmp_path / "lm.arpa")
        model = english.with_search(english.config.search.with_lm(tmp_path / "lm.arpa"))
        asrlab.models.save(model, tmp_path / "one")
    (tmp_path / "lm.arpa").unlink()
    assert len(list((tmp_path / "one").glob("lm-*"))) == 1
    assert (
        asrlab.load(shutil.move(tmp_path / "one", tmp_path / "two")).config.search.lm.counts
        == commands.counts
    )


def test_the_commands(starter, tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()[status]

    monkeypatch.chdir(tmp_path)
    write_manifest(Corpus("c", starter.train[:10], starter.dev[:3], starter.dev[3:6]), tmp_path / "c.jsonl")
    (tmp_path / "t.TXT").write_text("\ufeffTurn the lights ON!\r\n\r\nCall me.\r\n", "utf-8")
    assert "12 sentences" in run("lm t.TXT c.jsonl --out a.arpa --order 2")
    assert asrlab.load_lm("a.arpa").order == 2 and "on" in asrlab.load_lm("a.arpa").vocabulary
    assert "the file exists" in run("lm t.TXT --out a.arpa", 1)
    run("lm starter --kind lstm --steps 3 --out n.npz")
    for options in [
        "--lm a.arpa --tune",
        "--lm a.arpa --route compiled",
        "--lm n.npz --route rescore --beam 4",
        "--lm none",
    ]:
        found = json.loads(run(f"evaluate c.jsonl --json {options}"))
        assert (found["search"]["lm"] or "none") == options.split()[1]
    assert "takes its words from an n-gram" in run("evaluate c.jsonl --lm n.npz --search graph", 1)
    assert "not a file, nor a shipped" in run("transcribe a.wav --lm missing", 1)
    assert "not an ARPA file" in run("transcribe a.wav --lm t.TXT", 1)
    run("train monophone --corpus c.jsonl --out hmm --steps 8")
    assert json.loads(run("evaluate c.jsonl --model hmm --json"))["search"]["lm"].startswith("NGram")
    main(["evaluate", "c.jsonl", "--model", "hmm", "--beam", "1"])
    assert "asrlab: no path survives the beam of 1" in capsys.readouterr().err
