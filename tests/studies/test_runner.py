import shutil
from dataclasses import replace

import pandas as pd
import pytest

import asrlab
from asrlab import Search
from asrlab.cli import main
from asrlab.corpora import Corpus
from asrlab.studies import CONTROL, STUDIES, Claim, Study, Variant, job, read_results, study
from asrlab.studies.data import prepare
from asrlab.studies.measures import measure


@pytest.fixture
def trainings(monkeypatch):
    """The folder of each call that had steps to take."""
    folders, train = [], job.train

    def counted(preset, corpus, out, **options):
        if not (out / "training.state").exists():
            folders.append(out.name)
        return train(preset, corpus, out, **options)

    monkeypatch.setattr(job, "train", counted)
    return folders


def test_a_row_is_what_training_and_scoring_by_hand_give(run, tiny_study, small, tmp_path):
    longer = tiny_study.with_steps(40)
    results = run(longer, seeds=2, threads=2)
    model = asrlab.train(longer.variants[1].preset, small, seed=1, device="cpu", callbacks=[])
    row = pd.read_csv(tmp_path / "results.csv").iloc[-1]
    assert list(row.index[:6]) == ["variant", "corpus", "seed", "params", "wer", "cer"]
    assert list(row[:4]) == ["deep", "small", 1, sum(weight.numel() for weight in model.parameters())]
    assert asrlab.load(tmp_path / "runs" / row.run, "cpu").head.weight.equal(model.head.weight)
    scores = asrlab.evaluate(model, small)
    assert results.runs["deep"][1]["details"]["cer"]["errors"] == list(scores.cer.utterance_errors)
    assert row.cer == pytest.approx(float(scores.cer), 1e-5)
    assert repr(read_results(tmp_path)) == repr(results)


def test_nothing_trains_twice_and_nothing_stale_is_served(run, tiny_study, small, trainings, tmp_path):
    base = tiny_study.variants[0].preset
    first = run(tiny_study)
    assert len(trainings) == 2 and run(tiny_study).table.equals(first.table)

    variants = [
        Variant("same", replace(base, name="other")),
        Variant("beam", replace(base, search=Search("prefix"))),
    ]
    table = run(Study("other", variants, control=False), threads=2).table
    assert len(trainings) == 2 and table.run.nunique() == 1 and table.config.nunique() == 2

    changed = replace(
        tiny_study, variants=[tiny_study.variants[0], Variant("deep", base.with_recipe(rate=1e-3))]
    )
    assert run(changed).table.config[1] != first.table.config[1] and len(trainings) == 3
    assert len(run(tiny_study.with_steps(5)).table) == 2 and len(trainings) == 5
    assert set(pd.read_csv(tmp_path / "results.csv").steps) == {5}

    moved = replace(small.train[0], audio=tmp_path / "moved.opus")
    shutil.copy(small.train[0].audio, moved.audio)
    elsewhere = replace(small, train=(moved, *small.train[1:]))
    assert run(tiny_study, elsewhere).table.equals(first.table) and len(trainings) == 5
    shutil.copy(small.train[1].audio, moved.audio)
    assert run(tiny_study, elsewhere).table.data[0] != first.table.data[0] and len(trainings) == 7


def test_a_failure_is_recorded_ends_nothing_and_is_tried_again(run, tiny_study, trainings):
    base, deep = tiny_study.variants
    broken = Variant("broken", base.preset.with_recipe(rate=1e30))
    both = replace(tiny_study, variants=[base, broken, deep], control=True)
    results = run(both)
    assert list(results.table.status) == ["unlearned", "failed", "unlearned", "unlearned"]
    assert results.table.error[1] and results.variants[-1] == CONTROL
    assert "1 failed, of broken" in repr(results) and "never learned: base (1); deep (1)" in repr(results)
    run(both)
    assert trainings[4:] == [trainings[1]]


def test_a_corpus_with_no_parts_is_split_and_a_leak_is_reported(run, tiny_study, small, starter):
    assert run(tiny_study.only("base"), Corpus("mine", unsplit=starter.train[:20])).table.leaked[0] == 0
    leaky = run(tiny_study.only("base"), replace(small, test=small.test + small.train[:2]))
    assert "2 of the test recordings are also in the training part" in repr(leaky)


def test_long_utterances_keep_every_word_and_speaker(starter, tmp_path):
    corpus = Corpus("some", train=starter.train[:40], dev=starter.dev[:20], test=starter.test[:40])
    joined = prepare(corpus, 10, tmp_path).corpus
    assert prepare(corpus, 10, tmp_path).corpus == joined
    for speaker in {one.speaker for one in corpus.test}:
        before, after = ([one for one in part.test if one.speaker == speaker] for part in (corpus, joined))
        assert " ".join(one.text for one in before) == " ".join(one.text for one in after)
        short, long = ([len(asrlab.load_audio(one.audio)) for one in part] for part in (before, after))
        assert sum(short) == sum(long) and (min(long) >= 160_000 or len(long) == 1)
    one = joined.test[0]
    last = asrlab.load(device="cpu").align(one.audio, one.text).words[-1]
    assert one.words[-1].start == pytest.approx(last.start, abs=0.3) and last.start > 5


def test_files_that_no_study_wrote_are_left_alone(run, tiny_study, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="no study wrote"):
        run(tiny_study)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_the_command_writes_a_table_and_figures(small, tmp_path, capsys, monkeypatch, tiny_study):
    monkeypatch.setitem(STUDIES, "depth", lambda size: tiny_study)
    monkeypatch.setattr("asrlab.studies.runner.load_corpus", lambda name: small)
    arguments = ["--corpus", "x", "--seeds", "2", "--steps", "2", "--workers", "1", "--out", str(tmp_path)]
    assert main(["ablate", "depth", *arguments]) == 0
    assert "unresolved  Depth helps." in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "results.csv").steps) == [2] * 4
    assert [(tmp_path / f"depth.{end}").read_bytes()[:4] for end in ("png", "pdf")] == [b"\x89PNG", b"%PDF"]
    assert main(["ablate", "nothing", *arguments]) == 1
    assert "there is no study 'nothing'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda one: {"name": "../up"}, "cannot name"),
        (lambda one: {"variants": []}, "needs variants"),
        (lambda one: {"variants": [one, one]}, "a name of its own"),
        (lambda one: {"claims": [Claim("?", "base", "absent")]}, "no variant 'absent'"),
        (lambda one: {"variants": [one, Variant("deep", one.preset.with_recipe(steps=9))]}, "equal budgets"),
    ],
)
def test_a_bad_study_is_refused(tiny_study, change, message):
    with pytest.raises(ValueError, match=message):
        replace(tiny_study, **change(tiny_study.variants[0]))


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_builds_at_its_papers_size(name):
    def size(variant):
        model = asrlab.models.Recogniser.empty(variant.preset.model_config(asrlab.corpora.Characters(("a",))))
        model.look_ahead()
        return sum(weight.numel() for weight in model.parameters())

    for large, small in zip(study(name, "paper").rows, study(name).rows, strict=True):
        assert large.name == small.name
        if large.preset.hmm:  # its size is known only once it has been trained
            assert (large.preset.hmm.states or 0) >= 10 * (small.preset.hmm.states or 0)
        else:
            assert size(large) > 15 * size(small) or large.name == CONTROL


def test_a_timed_study_aligns_a_corpus_once_and_measures_word_times(small, tmp_path, monkeypatch):
    bare = small.with_parts(
        {name: [replace(one, words=()) for one in part] for name, part in small.parts.items()}
    )
    data = prepare(bare, 0, tmp_path, timed=True)
    assert all([word.text for word in one.words] == one.text.split() for one in data.corpus.train)
    monkeypatch.setattr("asrlab.studies.data.force_aligned", None)
    assert prepare(bare, 0, tmp_path, timed=True) == data and prepare(bare, 0, tmp_path).key != data.key
    row = measure(asrlab.load("triggered", "cpu"), small)["row"]
    assert 10 < row["start_error_ms"] < 200 and 10 < row["end_error_ms"] < 200 < row["word_delay_ms"]
