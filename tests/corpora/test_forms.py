"""A corpus as people really save it is the same corpus."""

import csv
import io
import json
import random
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from asrlab.corpora import Utterance, load_corpus, read_sounds, summarise, write_manifest
from asrlab.corpora.files import MAX_BYTES

ROWS = [
    ("clips/a.wav", "Yes, please; now"),
    ("clips/b.wav", "NA"),
    ("clips/c.wav", "007"),
    ("clips/d.wav", "null"),
]
TEXTS = ["yes please now", "na", "007", "null"]


def table(rows=ROWS, header=("audio", "text"), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([7 if cell == "007" else cell for cell in row])
            sheet.cell(sheet.max_row, 2).number_format = "000"
    book.save(file)
    return file.getvalue()


FORMS = {
    "plain.csv": table(),
    "semicolons.CSV": "sep=;\n" + table(delimiter=";"),
    "excel.csv": "\ufeff" + table(lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "mac.csv": table(lineterminator="\r"),
    "title.csv": 'My 5" tapes, 2024\n\n,\n' + table().replace("\nclips/b", "\n,\n\n  \nclips/b"),
    "header.tsv": table(header=(" Audio File ", "TRANSCRIPT "), delimiter="\t"),
    "spaced.csv": 'file, sentence\nclips/a.wav, "Yes, please; now"\n' + table(ROWS[1:], ("file", "sentence")),
    "windows.csv": table([(audio.upper().replace("/", "\\"), text) for audio, text in ROWS]),
    "columns.csv": table(
        [(n, t, "", a) for n, (a, t) in enumerate(ROWS)], ("", "text", "notes", "wav_filename")
    ),
    "lines.csv": table([(ROWS[0][0], "Yes,\nplease; now"), *ROWS[1:]]),
    "quotes.tsv": 'path\tsentence\na.wav\t"Yes, please; now\nb.wav\tNA"\nc.wav\t"007\nd.wav\tnull\n',
    "headless.csv": "a.wav,yes please now\nb.wav,NA\nc.wav,007\nd.wav,null\n",
    "ljspeech.csv": 'a|"Y|"Yes, please; now\nb|NA|NA\nc|7|007\nd|null\n',
    "nemo.json": "\n".join(json.dumps({"audio_filepath": a, "duration": 0.1, "text": t}) for a, t in ROWS),
    "sheet.xlsx": workbook(
        notes=[["hello"]], list=[["Recordings"], [], ["File", "Text"], *ROWS[:2], [], *ROWS[2:]]
    ),
}


@pytest.fixture
def folder(write):
    return write(dict.fromkeys((audio for audio, _ in ROWS), ""))


def clean(folder):
    return tuple(Utterance(folder / audio, text, "") for (audio, _), text in zip(ROWS, TEXTS, strict=True))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_corpus(folder, write, name):
    write({name: FORMS[name]})
    assert load_corpus(folder / name).unsplit == clean(folder)


def test_a_dataframe(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert load_corpus(pd.read_csv(io.StringIO(table()), keep_default_na=False)).unsplit == clean(folder)
    with pytest.raises(ValueError, match="row 1: the text is NaN"):
        load_corpus(pd.read_csv(io.StringIO(table())))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("audio,text\na.wav,yes, please\nb.wav\n", "line 2: more cells.*\n.*line 3: fewer cells"),
        ("audio,text,\na.wav,yes, please\n", "line 2: more cells"),
        ('audio,text\na.wav,"yes\nb.wav,no"\n', "line 2: a quote is out of place"),
        ('audio,text\na.wav,"yes\n', "line 2: a quote is out of place"),
        ("audio,text,transcript\na.wav,x,y\n", "both 'text' and 'transcript' could be the text"),
        ("name,age,height\nx,y,z\n", "no header with a column for the audio"),
        ("audio,text\n,hello\n", 'line 2: "audio" is empty'),
        ("audio,text,start,end\na.wav,x,2,1\n", "line 2: it ends at 1 s"),
        ("audio,text\n\na.wav,café\n".encode("latin-1"), "line 3: not UTF-8"),
        ("audio,text\n".encode("utf-16"), "line 1: not UTF-8"),
    ],
)
def test_what_is_ambiguous_is_named(write, content, message):
    with pytest.raises(ValueError, match=rf"m\.csv.*{message}"):
        load_corpus(write({"m.csv": content}) / "m.csv")


def test_a_manifest_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "m.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="past the limit"):
        load_corpus(tmp_path / "m.csv")


@pytest.mark.parametrize("name", [*FORMS, "text", "wav.scp", "segments"])
def test_a_damaged_file_gives_a_corpus_or_a_message(write, name):
    kaldi = {"wav.scp": "r a.wav\n", "text": "u yes\n", "segments": "u r 0 1.5\n"}
    folder, draw = write(kaldi), random.Random(name)
    whole = (FORMS | kaldi)[name]
    for _ in range(150):
        content = bytearray(whole if isinstance(whole, bytes) else whole.encode())
        for _ in range(draw.randint(1, 4)):
            place = draw.randrange(len(content) + 1)
            junk = [
                b"",
                b'"',
                b",",
                b"\t",
                b"|",
                b"\n",
                b"\0",
                b"\xff",
                b"[",
                b"~",
                b"/",
                b"\\ud800",
                b"9" * 400,
            ]
            content[place : place + draw.choice([0, 1, 9])] = draw.choice(junk)
        write({name: bytes(content)})
        try:
            assert load_corpus(folder if name in kaldi else folder / name).utterances
        except ValueError as error:
            assert str(folder) in str(error)


def test_segments_are_cut_alike_from_nemo_kaldi_and_a_sheet(write, noise):
    spans = [("long", 1.0, 2.5), ("other", 0.0, 1.0), ("long", 0.0, 0.5)]
    nemo = [{"audio_filepath": f"{a}.wav", "offset": s, "duration": e - s, "text": "x"} for a, s, e in spans]
    folder = write(
        {
            "long.wav": noise(3),
            "other.wav": noise(1, seed=1),
            "nemo.jsonl": "\n".join(map(json.dumps, nemo)),
            "sheet.csv": "file;text;Start (s);End (s)\nlong;x;1;2,5\nother;x;0;0:01\nlong;x;0;0,5\n",
            "data/all/wav.scp": "long long.wav\nother other.wav\n",
            "data/all/text": "0 x\n1 x\n2 x\n",
            "data/all/segments": "".join(f"{n} {a} {s} {e}\n" for n, (a, s, e) in enumerate(spans)),
        }
    )
    first, *others = (load_corpus(folder / name).unsplit for name in ("nemo.jsonl", "sheet.csv", "data/all"))
    assert others == [first, first]
    whole, sounds = (
        Utterance(folder / "long.wav", "", "").load(),
        dict(read_sounds([one.clip for one in first])),
    )
    assert (
        sounds[0].equal(whole[16_000:40_000]) and sounds[2].equal(whole[:8000]) and len(sounds[1]) == 16_000
    )

    corpus = load_corpus(folder / "nemo.jsonl").with_parts(
        {"train": first, "test": [replace(first[0], start=2, end=2.9)]}
    )
    write_manifest(corpus, folder / "again.jsonl")
    assert load_corpus(folder / "again.jsonl").parts == corpus.parts
    late = corpus.with_parts(
        corpus.parts
        | {"dev": [replace(first[1], end=9, text="y" * 99), replace(first[1], start=0.9, text="abc")]}
    )
    problems = "\n".join(summarise(late).problems)
    assert "lasts only 1.00 s" in problems and "(test): it overlaps a segment in train" in problems
    assert "more characters than frames" in problems


def test_a_kaldi_command_is_refused_and_never_run(write):
    folder = write({"text": "a x\n"})
    write({"wav.scp": f"a touch {folder / 'ran'} |\n"})
    with pytest.raises(ValueError, match=r"wav\.scp, line 1: a command"):
        load_corpus(folder)
    assert not (folder / "ran").exists()


def sizes(corpus):
    return {name: len(part) for name, part in corpus.parts.items()}


def test_folders_in_parts(write):
    rows = "client_id\tpath\tsentence\nme\ta.mp3\tHi\n"
    voice = {f"cv/{name}.tsv": rows for name in ("train", "dev", "test", "validated", "other")} | {
        "cv/clips/a.mp3": ""
    }
    kaldi = {
        f"k/{part}/{file}": "a b\n" for part in ("train", "eval") for file in ("wav.scp", "text", "utt2spk")
    }
    book = {"b.xlsx": workbook(Train=[["file", "text"], *ROWS], Test=[["file", "text"], ROWS[0]])}
    folder = write(voice | kaldi | book)
    assert load_corpus(folder / "cv").test == (Utterance(folder / "cv/clips/a.mp3", "hi", "me"),)
    assert sizes(load_corpus(folder / "k")) == {"train": 1, "test": 1}
    assert sizes(load_corpus(folder / "b.xlsx")) == {"train": 4, "test": 1}


def test_aishell_and_text_beside_audio_drop_nothing_silently(write, caplog):
    aishell = {"data_aishell/transcript/aishell_transcript_v0.8.txt": "A1 你 好  世界\nA2 再见\nA9 没有\n"}
    aishell |= {f"data_aishell/wav/{name}.wav": "" for name in ("train/S1/A1", "test/S2/A2", "test/S2/A3")}
    beside = {
        "mine/ann/1.wav": "",
        "mine/ann/1.TXT": "\ufeffGroß\r\n",
        "mine/2.m4a": "",
        "mine/3.txt": "",
        "mine/README.txt": "",
    }
    folder = write(aishell | beside)
    corpus = load_corpus(folder / "data_aishell")
    assert [(one.text, one.speaker) for one in corpus.utterances] == [("你好世界", "S1"), ("再见", "S2")]
    assert sizes(corpus) == {"train": 1, "test": 1} and len(corpus.left_out) == 2
    corpus = load_corpus(folder / "mine")
    assert corpus.unsplit == (Utterance(folder / "mine/ann/1.wav", "groß", "ann"),)
    assert "2 left out" in caplog.text and set(corpus.left_out) < set(summarise(corpus).problems)
