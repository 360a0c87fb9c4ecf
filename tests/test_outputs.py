"""What leaves the library: subtitles, word times, error tables and comparisons."""

import csv
import random
import re
import shutil
import subprocess
from dataclasses import replace

import av
import jiwer
import numpy as np
import openpyxl
import pytest
import scipy.stats
import torch

import asrlab
from asrlab.cli import main
from asrlab.corpora import Characters, Word, join_words, split_words
from asrlab.losses import forced_align
from asrlab.metrics import word_delays
from asrlab.models import Transcript, as_format, compare, delay_against_error, long_alignment
from asrlab.models.transcript import Speller
from asrlab.tables import write_table

# Two words at one frame, as a transducer writes them; markup; a pause; a long run.
WORDS = [Word("a<b>", 0.0, 0.04), Word('"c"&', 0.0, 0.04), *(Word("word", 2 + n, 2.9 + n) for n in range(20))]
SAID = Transcript(" ".join(word.text for word in WORDS), tuple(WORDS), (30.0,) * len(WORDS))


@pytest.fixture(scope="module")
def scores(english):
    return asrlab.evaluate(english, "demos")


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_ffmpeg_reads_the_subtitles(kind, tmp_path):
    (tmp_path / f"a.{kind}").write_text(as_format(SAID, kind, seconds=30), encoding="utf-8")
    with av.open(tmp_path / f"a.{kind}") as file:
        cues = [(p.pts / 1000, p.duration / 1000, bytes(p).decode()) for p in file.demux() if p.size]
    assert [start for start, _, _ in cues] == [0, 2, 8, 14, 20] and max(span for _, span, _ in cues) <= 6
    assert sum(text.count("word") for *_, text in cues) == 20 and "<" not in cues[0][2]


def test_praats_intervals_tile_the_recording(tmp_path):
    (tmp_path / "a.TextGrid").write_text(as_format(SAID, "textgrid", seconds=30), encoding="utf-8")
    grid = pytest.importorskip("praatio.textgrid").openTextgrid(str(tmp_path / "a.TextGrid"), True)
    spans = grid.getTier("words").entries
    assert [span.label for span in spans if span.label] == [word.text for word in WORDS]
    assert [0, *(span.end for span in spans)] == [*(span.start for span in spans), 30]


def test_chinese_is_timed_by_character_and_keeps_its_spacing():
    tokens = Characters(tuple(" ab世界"))
    heard = Speller(tokens, 40).extend(tokens.encode("世界ab 世"))
    assert heard.text == "世界ab 世" and [word.text for word in heard.words] == split_words(heard.text)
    assert join_words(["世", "界", "ab", "c"]) == "世界 ab c"
    assert list(word_delays([Word("世", 0, 1), Word("界", 1, 2)], "界界", [1.5, 2.25])) == [0.25]


@pytest.mark.skipif(shutil.which("sctk") is None, reason="needs NIST's sctk on the PATH")
def test_sclite_reads_the_ctm_and_counts_as_we_do(english, scores, tmp_path):
    said = sorted(scores.utterances, key=lambda one: one.audio.stem)
    (tmp_path / "ref.stm").write_text("".join(f"{one.audio.stem} 1 s 0 99 {one.text}\n" for one in said))
    ctm = (as_format(english.transcribe(one.audio), "ctm", str(one.audio)) for one in said)
    (tmp_path / "hyp.ctm").write_text("".join(ctm))
    command = "sctk sclite -r ref.stm stm -h hyp.ctm ctm -o rsum stdout"
    printed = subprocess.check_output(command.split(), cwd=tmp_path, text=True)
    _, words, *_, errors, _ = map(int, re.findall(r"\d+", re.search(r"\| Sum .*", printed)[0]))
    assert (words, errors) == (scores.wer.reference_length, scores.wer.errors) and errors > 5


def test_the_table_agrees_with_jiwer_and_with_the_confusions(scores):
    table = scores.table
    for row in table.itertuples():
        assert row.wer == pytest.approx(jiwer.wer(row.reference, row.hypothesis))
        assert row.cer == pytest.approx(jiwer.cer(row.reference, row.hypothesis))
        assert row.substitutions + row.deletions + row.insertions == row.word_errors
    assert scores.worst(1).cer.item() == table.cer.max()
    assert [scores.confusions(unit)["count"].sum() for unit in ("word", "char")] == [
        scores.wer.errors,
        scores.cer.errors,
    ]


def test_a_formula_stays_text_in_a_spreadsheet(scores, tmp_path):
    table = scores.table.assign(reference="=1+1 ß", speaker="007")
    for name in ("a.csv", "a.xlsx"):
        write_table(table, tmp_path / name)
    row = next(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert row["reference"] == "'=1+1 ß"
    cells = {
        cell.value: cell.data_type
        for cell in list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows)[1]
    }
    assert cells["=1+1 ß"] == cells["007"] == "s"


def test_a_comparison_is_a_paired_t_interval(scores):
    random = np.random.default_rng(0)
    first, second = (
        replace(scores, wer=replace(scores.wer, utterance_errors=errors, utterance_lengths=(10,) * 12))
        for errors in random.integers(0, 9, (2, 12))
    )
    expected = scipy.stats.ttest_rel(first.wer.utterance_errors / 10, second.wer.utterance_errors / 10)
    assert compare(first, second).wer[1:] == pytest.approx(tuple(expected.confidence_interval()))
    with pytest.raises(ValueError, match="the same utterances"):
        compare(scores, replace(scores, utterances=scores.utterances[1:]))


def test_with_no_word_times_delays_count_from_a_named_aligner(english, starter):
    timed, contexts = starter.dev[:6], [asrlab.Context(1), asrlab.Context(32)]
    known = delay_against_error(english, timed, contexts)
    aligned = delay_against_error(english, [replace(one, words=()) for one in timed], contexts)
    assert (known.reference[0], aligned.reference[0]) == ("the corpus's times", "the alignments of english")
    assert list(aligned.delay_ms) == pytest.approx(list(known.delay_ms), abs=100)
    assert known.delay_ms[1] > known.delay_ms[0] + 300


@pytest.mark.parametrize("seed", range(5))
def test_a_long_alignment_in_pieces_is_as_good_as_the_exact_one(seed, monkeypatch):
    draw = random.Random(seed)
    labels = draw.choices(range(1, 20), k=600)
    path = [step for label in labels for step in [label] * draw.randint(1, 2) + [0] * draw.randint(1, 3)]
    logits = (torch.randn(len(path), 20) + 4.5 * torch.eye(20)[path]).log_softmax(-1)
    monkeypatch.setattr(long_alignment, "_EXACT_CELLS", 20_000)
    monkeypatch.setattr(long_alignment, "_MOST_CELLS", 200_000)
    exact = forced_align(logits[None], torch.tensor([labels]), [len(path)], [len(labels)])[0]
    found = torch.tensor(long_alignment.best_path(logits, labels))
    assert [label for label in found.unique_consecutive().tolist() if label] == labels
    assert (found != exact).sum() <= 3
    with pytest.raises(ValueError, match="hears none of it"):
        long_alignment.best_path(torch.eye(20)[[0] * len(path)], labels)


def test_the_commands_write_files_and_replace_none(starter, tmp_path, capsys):
    clip = starter.dev[0]
    (tmp_path / "said.txt").write_text(clip.text.upper() + "!\n")
    align = [
        "align",
        str(clip.audio),
        str(tmp_path / "said.txt"),
        "--format",
        "TextGrid",
        "--out",
        str(tmp_path),
    ]
    assert [main(align), main(align)] == [0, 1] and "the file exists" in capsys.readouterr().err
    assert f'"{clip.words[-1].text}"' in (tmp_path / f"{clip.audio.stem}.TextGrid").read_text()
    assert main(["evaluate", "demos", "--against", "was", "--table", str(tmp_path / "errors.csv")]) == 0
    assert (
        ": lower" in capsys.readouterr().out and len((tmp_path / "errors.csv").read_text().splitlines()) == 13
    )
    assert main(["evaluate", "demos", "--left", "32", "--plot", str(tmp_path / "delay.png")]) == 0
    assert (tmp_path / "delay.png").read_bytes().startswith(b"\x89PNG")
