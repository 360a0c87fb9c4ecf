import json
from pathlib import Path

import pytest
import torch

from asrlab.cli import main
from asrlab.course.lab import lay_out_course
from asrlab.paths import NOTEBOOKS


@pytest.fixture
def asrlab_command(capsys):
    def run(*arguments):
        status, printed = main([*map(str, arguments)]), capsys.readouterr()
        return status, printed.out.splitlines(), printed.err.splitlines()

    return run


def test_bad_files_get_a_line_each_and_the_rest_are_transcribed(
    run_python, starter, english, tmp_path, write_wav
):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("not audio")
    good, silent = starter.dev[0].audio, write_wav("silent.wav", torch.zeros(16_000))
    done = run_python("-m", "asrlab", "transcribe", "missing.wav", good, "empty.wav", "notes.mp3", silent)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [english.transcribe(good).text, ""]
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [
        "missing.wav",
        "empty.wav",
        "notes.mp3",
    ]


@pytest.mark.parametrize(("search", "needed"), [("greedy", set()), (None, {"numba", "scipy"})])
def test_a_first_transcript_imports_no_heavy_library(search, needed, run_python, starter):
    code = (
        f"import sys, asrlab; asrlab.load().transcribe(sys.argv[1], search={search!r}); print(*sys.modules)"
    )
    modules = set(run_python("-c", code, starter.dev[0].audio).stdout.split())
    heavy = {
        "torchaudio",
        "librosa",
        "numba",
        "scipy",
        "pandas",
        "matplotlib",
        "pooch",
        "kaldifst",
        "torch._dynamo",
    }
    assert "torch" in modules
    assert not modules & (heavy - needed)


def test_transcribe_as_json_under_a_window(asrlab_command, starter):
    status, (line,), _ = asrlab_command(
        "transcribe", starter.dev[0].audio, "--json", "--chunk", 8, "--left", 32
    )
    heard = json.loads(line)
    assert (status, Path(heard["path"])) == (0, starter.dev[0].audio)
    assert " ".join(word["text"] for word in heard["words"]) == heard["text"] != ""
    assert all(0 <= word["start"] < word["end"] for word in heard["words"])


def test_train_then_evaluate(asrlab_command, tmp_path):
    status, out, _ = asrlab_command(
        "train", "conformer-ctc", "--corpus", "demos", "--out", tmp_path, "--steps", 2
    )
    assert status == 0 and "2 steps" in out[0]
    status, (line,), _ = asrlab_command("evaluate", "demos", "--model", tmp_path, "--json")
    scores = json.loads(line)
    assert (
        scores["wer"]
        == (scores["substitutions"] + scores["deletions"] + scores["insertions"]) / scores["words"]
    )
    assert scores["utterances"] == 12 and scores["cer"] > 0.5


def test_evaluate_shows_errors_delays_and_the_papers_figure(asrlab_command):
    status, out, _ = asrlab_command("evaluate", "demos", "--model", "triggered", "--beam", 2, "--errors")
    assert status == 0 and out[0].startswith("said:") and out[1].startswith("heard:") and "S" in out[2]
    assert "search: triggered, beam 2" in out and any("(510 ms as the triggered" in line for line in out)
    scores = json.loads(asrlab_command("evaluate", "demos", "--chunk", 8, "--beam", 4, "--json")[1][0])
    assert scores["search"]["method"] == "prefix" and scores["real_time_factor"] > 0
    assert 0 < scores["delay"]["median"] < scores["delay"]["p90"] < 1


def test_corpus_and_list(asrlab_command):
    status, lines, _ = asrlab_command("corpus", "demos", "--json")
    assert status == 0 and len(lines) == 12
    assert all(
        Path(row["audio"]).exists() and row["text"] and row["seconds"] > 2 for row in map(json.loads, lines)
    )
    names = json.loads(asrlab_command("list", "--json")[1][0])
    assert "english" in names["models"] and "conformer-ctc" in names["presets"] and "an4" in names["corpora"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("transcribe a.wav --model nowhere", "nowhere"),
        ("transcribe a.wav --left 4", "need a chunk"),
        ("transcribe a.wav --device abacus", "abacus"),
        ("transcribe a.wav --search joint", "greedy or prefix, not joint"),
        ("transcribe a.wav --search greedy --beam 3", "no beam"),
        ("transcribe a.wav --beam 0", "beam must be"),
        ("evaluate nowhere", "nowhere"),
        ("evaluate demos --part dev", "no dev part"),
        ("train nothing --corpus demos --out out", "no preset 'nothing'"),
        ("train conformer-ctc --corpus demos --out out --steps 0", "steps"),
        ("train conformer-ctc --corpus demos --out out --size huge", "huge"),
    ],
)
def test_a_mistake_gets_one_line(asrlab_command, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, (line,) = asrlab_command(*arguments.split())
    assert (status, out) == (1, []) and cause in line
    assert not list(tmp_path.iterdir())


def test_laying_out_the_course_overwrites_nothing(tmp_path):
    (tmp_path / "00_tour.ipynb").write_text("my notes")
    lay_out_course(tmp_path)
    assert (tmp_path / "00_tour.ipynb").read_text() == "my notes"
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in NOTEBOOKS.glob("*.ipynb")}
