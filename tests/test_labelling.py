"""Speech with no text: finding it, and labelling it by a model."""

import json

import openpyxl
import pandas as pd
import pytest
import torch

import asrlab
from asrlab.cli import main
from asrlab.corpora import load_unlabelled

LISTS = {
    "bare.csv": "audio\na.wav\nb c.wav\n",
    "titled.csv": "Week 3\n\nID;File name;Date\n1;a.wav;today\n\n2;B C.WAV;today\n",
    "paths.txt": "a.wav\nb c.wav\n",
    "nemo.jsonl": '{"audio_filepath": "a.wav", "duration": 1}\n{"audio_filepath": "b c.wav"}\n',
    "secret.tsv": "path\ttext\tsplit\na.wav\tsecret\ttrain\nb c.wav\tsecret\ttrain\nd.wav\tsecret\ttest\n",
    "metadata.csv": "a|secret\nb c|secret\n",
}


@pytest.mark.parametrize("name", [*LISTS, "sheet.xlsx", "frame", "folder"])
def test_any_list_of_recordings_loads_with_no_text(name, write_wav, tmp_path):
    paths, source = [write_wav(each, torch.zeros(800)) for each in ("a.wav", "b c.wav")], tmp_path / name
    if name in LISTS:
        source.write_text(LISTS[name])
    elif name == "sheet.xlsx":
        book = openpyxl.Workbook()
        for row in (["Audio", "Notes"], ["a.wav"], ["b c.wav", "x"]):
            book.active.append(row)
        book.save(source)
    else:
        source = pd.DataFrame({"path": [*paths, None]}) if name == "frame" else tmp_path
    assert [(one.audio, one.text, one.words) for one in load_unlabelled(source)] == [
        (path, "", ()) for path in paths
    ]


def test_a_corpus_gives_its_training_audio_and_nothing_of_what_was_said(starter, tmp_path):
    found = load_unlabelled(starter)
    assert [one.clip for one in found] == [one.clip for one in starter.train]
    assert not any(one.text or one.words for one in found)
    with pytest.raises(ValueError, match="no recordings"):
        load_unlabelled(tmp_path)


def test_a_folder_becomes_a_manifest_to_train_on(starter, write_wav, tmp_path, capsys):
    said = [one for one in starter.train if one.speaker == starter.train[0].speaker][:12]
    write_wav("long.wav", torch.cat([part for one in said for part in (one.load(), torch.zeros(8000))]))
    write_wav("short.wav", starter.dev[0].load())
    write_wav("silent.wav", torch.zeros(9000))
    (tmp_path / "broken.mp3").write_text("not sound")
    out = tmp_path / "labelled.jsonl"
    assert main(["label", str(tmp_path), "--out", str(out), "--model", "was"]) == 0
    complaints = capsys.readouterr().err
    assert "broken.mp3" in complaints and "silent.wav: no words were heard" in complaints

    *segments, short = asrlab.load_corpus(out).utterances
    assert {json.loads(line)["labelled_by"] for line in out.read_text().splitlines()} == {"was"}
    assert short.text == asrlab.load("was").transcribe(short.audio).text and not short.clip.is_segment
    assert len(segments) > 2 and all(one.words[-1].end <= one.end - one.start <= 15 for one in segments)
    assert [one.start for one in segments] == [0, *(one.end for one in segments[:-1])]
    assert float(asrlab.error_rate(*(" ".join(one.text for one in each) for each in (said, segments)))) < 0.1

    model = asrlab.train("small-ctc", out, steps=2, device="cpu", callbacks=[])
    assert f"{len(segments) + 1} of the references are model-labelled" in repr(asrlab.evaluate(model, out))
    before = out.read_bytes()
    assert main(["label", str(tmp_path), "--out", str(out)]) == 1 and out.read_bytes() == before
