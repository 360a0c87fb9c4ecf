"""Studies whose runs descend from other runs, and whose speech is partly unlabelled."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from test_presets import shrunk
from torch.testing import assert_close

import asrlab
from asrlab import Search
from asrlab.cli import main
from asrlab.corpora import Corpus, write_manifest
from asrlab.studies import STUDIES, Earlier, Lineage, Study, Variant, job, study
from asrlab.studies.extras import Extras, for_study, withhold
from asrlab.studies.job import config_hash
from asrlab.training.fit import Step

QUIETLY = {"device": "cpu", "callbacks": []}
STRATEGIES = ["transducer-training", "semi-supervised", "pretraining", "regularisers"]


def weights(folder, results, name):
    return asrlab.load(folder / "runs" / results.runs[name][0]["run"], "cpu").state_dict()


def test_a_lineage_is_those_calls_of_train_and_resumes_after_a_stop(
    run, small, starter, tmp_path, monkeypatch
):
    base, other = shrunk("small-ctc"), Corpus("other", starter.train[20:30])
    source, first = Earlier(base, Lineage(speech="other")), Earlier(base)
    taught = base.with_strategy(distillation=1)
    rows = [Variant("first", base), Variant("heir", taught, lineage=Lineage(source, ("encoder",), first))]
    family, step, taken = Study("family", rows, control=False), Step.__call__, []

    def dies_in_the_last_run(self, batch):
        if len(taken) == 7:
            raise MemoryError
        taken.append(step(self, batch))

    monkeypatch.setattr(Step, "__call__", dies_in_the_last_run)
    assert list(run(family, transfer_from=other).table.status) == ["unlearned", "failed"]
    monkeypatch.setattr(Step, "__call__", lambda self, batch: taken.append(step(self, batch)))
    results = run(family, transfer_from=other)
    assert len(taken) == 7 + 3
    assert list(results.table.earlier_steps) == [0, 6] and list(results.table.transfer_from) == ["", "other"]

    start, teacher = (asrlab.train(base, each, **QUIETLY) for each in (other, small))
    by_hand = asrlab.train(taught, small, start=start, parts=["encoder"], teacher=teacher, **QUIETLY)
    assert_close(weights(tmp_path, results, "heir"), by_hand.state_dict(), atol=0, rtol=0)
    elsewhere = run(family, transfer_from=Corpus("other", starter.train[30:40])).table
    assert list(elsewhere.run == results.table.run) == [True, False]


def test_a_key_changes_with_all_that_an_ancestor_hands_down():
    base = shrunk("small-ctc")
    beam, longer = Earlier(replace(base, search=Search("prefix"))), Earlier(base.with_recipe(steps=9))
    lineages = [Lineage(), Lineage(speech="all"), Lineage(start=longer), Lineage(labeller=beam)]
    lineages += [Lineage(**{role: Earlier(base)}) for role in ("start", "teacher", "labeller")]
    lineages += [Lineage(start=Earlier(base, Lineage(start=longer))), Lineage(longer, ("encoder",))]
    assert len({config_hash(base, one) for one in lineages}) == len(lineages)
    assert config_hash(base, Lineage(start=beam)) == config_hash(base, Lineage(start=Earlier(base)))
    scaled = Study("s", [Variant("a", base, lineage=lineages[-2])]).with_steps(6).variants[0]
    assert [one.preset.recipe.steps for one in scaled.runs] == [18, 6, 6]


def test_withholding_parts_whole_speakers(starter):
    named = [replace(one, speaker=str(n // 3)) for n, one in enumerate(starter.train[:48])]
    parts = withhold(named)
    assert list(map(len, parts)) == [12, 24, 12] and set().union(*parts) == set(named)
    assert sum(len({one.speaker for one in part}) for part in parts) == 16


def test_no_stretch_of_a_scored_recording_is_heard_as_unlabelled_speech(small, tiny_study, tmp_path):
    whole = small.test[0]
    corpus = replace(small, test=(replace(whole, start=0.5, end=1.0),))
    given = [whole, replace(whole, end=0.6), replace(whole, end=0.5), replace(whole, start=1.0), small.dev[0]]
    kept = for_study(tiny_study, corpus, Extras(given), tmp_path).unlabelled
    assert [one.clip for one in kept] == [one.clip for one in given[2:4]]


def narrowed(name):
    def narrow(preset):
        small = preset.with_encoder(width=16, heads=2, layers=1, channels=4).with_recipe(steps=2)
        return small.with_recipe(batching=replace(preset.recipe.batching, seconds=8))

    whole = study(name)
    rows = [
        replace(one, preset=narrow(one.preset), lineage=one.lineage.changed(narrow)) for one in whole.variants
    ]
    return replace(whole, variants=rows, control=False)


@pytest.fixture
def brief(starter):
    """Short sentences in several voices, so that untrained searches are quick."""
    train, dev, test = (sorted(part, key=lambda one: len(one.text)) for part in starter.parts.values())
    return Corpus("brief", tuple(train[:16]), tuple(dev[:3]), tuple(test[:4]))


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_row_runs_and_only_the_ceilings_read_withheld_transcripts(name, run, brief, monkeypatch):
    calls, train = [], job.train

    def watched(preset, corpora, out, **options):
        heard = [one for each in corpora for one in each.for_training] + list(options.get("unlabelled", ()))
        given = {one.clip for one in heard if one.text and not one.labelled_by}
        calls.append((out.name, given, options.get("text", ())))
        return train(preset, corpora, out, **options)

    monkeypatch.setattr(job, "train", watched)
    own = narrowed(name)
    other = {"transfer_from": Corpus("other", withhold(brief.train)[0][:3])} if name == STRATEGIES[0] else {}
    table = run(own, brief, **other).table
    assert list(table.error) == [""] * len(own.variants)
    _, withheld, unheard = withhold(brief.train)
    ceilings = set(table.run[table.variant.str.startswith("all labels")])
    for folder, given, text in calls if own.scarce else ():
        assert bool(given & {one.clip for one in withheld}) == (folder in ceilings)
        assert not given & {one.clip for one in unheard} and list(text) in ([], [one.text for one in unheard])


def test_a_manifest_without_text_is_unlabelled_speech(brief, starter, tmp_path, monkeypatch, capsys):
    pair = narrowed("semi-supervised").only("labels made afresh", "all labels")
    monkeypatch.setitem(STUDIES, "pair", lambda size: pair)
    write_manifest(brief, tmp_path / "mine.jsonl")
    files = [one.audio for one in (*starter.train[100:105], brief.test[0])]
    pd.DataFrame({"Audio": files}).to_csv(tmp_path / "more.csv", index=False)
    corpora = ["--corpus", str(tmp_path / "more.csv"), "--corpus", str(tmp_path / "mine.jsonl")]
    assert (
        main(["ablate", "pair", *corpora, "--seeds", "1", "--workers", "1", "--out", str(tmp_path / "out")])
        == 0
    )
    assert "left out for want of the unlabelled speech's transcripts: all labels" in capsys.readouterr().err
    row = pd.read_csv(tmp_path / "out/results.csv").iloc[-1]
    card = json.loads((tmp_path / "out/runs" / row.run / "config.json").read_text())["card"]
    assert (row.variant, row.leaked, card["trained_on"]["unlabelled"]) == ("labels made afresh", 0, 5)
    assert main(["ablate", "was", *corpora, "--out", str(tmp_path / "out")]) == 1
    assert "no variant here uses unlabelled" in capsys.readouterr().err


def test_rows_that_lack_what_they_need_are_named_before_training(run, brief):
    nameless = brief.with_parts(
        {name: [replace(one, speaker="") for one in part] for name, part in brief.parts.items()}
    )
    with pytest.warns(UserWarning, match="two named speakers: centre loss"):
        results = run(narrowed("regularisers").only("centre loss"), nameless)
    assert results.variants == ["SpecAugment"] and list(results.verdicts.evidence) == ["not measured"]
