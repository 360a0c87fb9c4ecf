import json
import subprocess
import sys
from pathlib import Path

import pytest

from asrlab.corpora import Utterance, Word, load_corpus

REAL = Path(__file__).resolve().parents[3] / "shared" / "corpora"
needs_real_speech = pytest.mark.skipif(not REAL.is_dir(), reason=f"no real corpora in {REAL}")


def manifest(*rows):
    return "\n".join(json.dumps(row) for row in rows)


def speakers(part):
    return {utterance.speaker for utterance in part}


def test_a_manifest_or_its_folder(write):
    timed = {"audio": "a.wav", "text": "Hi!", "speaker": 7, "part": "train", "words": [["Hi", 0, 0.5]]}
    rows = manifest(timed, {"audio": "sub/b", "text": "NA", "part": "test"})
    folder = write({"mine/manifest.jsonl": rows, "mine/a.wav": "", "mine/sub/b.mp3": ""}) / "mine"
    corpus = load_corpus(folder)
    assert corpus == load_corpus(str(folder / "manifest.jsonl"))
    assert corpus.name == "mine"
    assert corpus.for_training == (Utterance(folder / "a.wav", "hi", "7", (Word("hi", 0, 0.5),)),)
    assert corpus.for_scoring == (Utterance(folder / "sub/b.mp3", "na", ""),)


def test_a_byte_order_mark_crlf_and_blank_lines(write):
    folder = write({"m.jsonl": '\ufeff{"audio": "a", "text": "x\u2028y"}\r\n\r\n'})
    assert [utterance.text for utterance in load_corpus(folder / "m.jsonl").utterances] == ["x y"]


def test_a_corpus_without_parts_is_trained_on_and_scored_whole(write):
    corpus = load_corpus(write({"manifest.jsonl": manifest({"audio": "a", "text": "x"})}))
    assert corpus.for_training == corpus.for_scoring == corpus.utterances != ()
    assert corpus.train == corpus.dev == corpus.test == ()


def test_one_part_never_stands_in_for_another(write):
    corpus = load_corpus(write({"manifest.jsonl": manifest({"audio": "a", "text": "x", "part": "train"})}))
    with pytest.raises(ValueError, match="no test part"):
        _ = corpus.for_scoring


@pytest.mark.parametrize(
    ("asked", "present", "found"),
    [
        ("a.wav", ["a.opus", "a.txt"], "a.opus"),
        ("a.mp3", ["a.mp3", "a.flac"], "a.mp3"),
        ("a", ["a.mp3", "a.flac"], "a.flac"),
        ("a", ["a.aiff", "a.TextGrid"], "a.aiff"),
        ("take.2", ["take.wav", "take.2.WAV"], "take.2.WAV"),
        ("take.2", ["take.wav"], "take.2"),
        ("gone/a.wav", [], "gone/a.wav"),
    ],
)
def test_audio_is_found_by_its_stem(write, asked, present, found):
    folder = write({"manifest.jsonl": manifest({"audio": asked, "text": "x"}), **dict.fromkeys(present, "")})
    assert load_corpus(folder).utterances[0].audio == folder / found


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"audio,text", "not JSON"),
        (b"[1]", "expected an object"),
        (b'{"text": "x"}', '"audio" is missing'),
        (b'{"audio": "", "text": "x"}', '"audio" is empty'),
        (b'{"audio": "a", "text": 7}', '"text" is not a string'),
        (b'{"audio": "a", "text": "x", "part": "spare"}', "\"part\" is 'spare'"),
        (b'{"audio": "a", "text": "x", "part": "test"}', "either every row"),
        (b'{"audio": "a", "text": "x", "words": 3}', '"words" is not a list'),
        (b'{"audio": "a", "text": "x", "words": [["x", 2, 1]]}', "the word"),
        (b'{"audio": "a", "text": "x", "words": [["x", 0, NaN]]}', "the word"),
        (b'{"audio": "a", "text": "x", "offset": -3.5}', "the start is -3.5"),
        (b'{"audio": "a", "text": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_with_its_line(write, line, cause):
    folder = write({"m.jsonl": b'{"audio": "a", "text": "x"}\n\n' + line})
    with pytest.raises(ValueError, match=f"m.jsonl, line 3: {cause}"):
        load_corpus(folder / "m.jsonl")


def test_an4_holds_out_a_tenth_of_its_training_speakers(write, an4_files):
    corpus = load_corpus(write(an4_files) / "an4")
    assert (len(corpus.train) + len(corpus.dev), len(corpus.test)) == (948, 130)
    assert speakers(corpus.dev) == {f"train{n}9" for n in range(7)}
    assert not speakers(corpus.dev) & speakers(corpus.train)
    assert (corpus.train[0].text, corpus.test[0].text) == ("hello there", "good bye")
    assert all(utterance.audio.is_file() for utterance in corpus.utterances)


def test_librispeech_subfolders_give_the_parts(write, chapter):
    files = chapter("ls/train-clean-5", 1) | chapter("ls/train-other-500", 2) | chapter("ls/test-clean", 3)
    hidden = chapter("ls/.unfinished-dev-clean", 4) | {"ls/test-clean/3/7/._3-7.trans.txt": b"\xff"}
    folder = write(files | hidden)
    for corpus in load_corpus(folder), load_corpus(folder / "ls"):
        assert [speakers(part) for part in corpus.parts.values()] == [{"1", "2"}, {"3"}]
    one = load_corpus(folder / "ls/test-clean")
    assert [(u.audio.suffix, u.text) for u in one.unsplit] == [(".flac", "it's one"), (".opus", "two")]


def test_chapters_outside_any_part_are_not_dropped_silently(write, chapter):
    with pytest.raises(ValueError, match="some utterances have a part and some have none"):
        load_corpus(write(chapter("test-clean", 1) | chapter("extra", 2)))


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges on Windows")
def test_links_are_followed_once(write, chapter):
    folder = write(chapter("disk", 1) | chapter("ls/test-clean", 2))
    (folder / "ls/train-clean-5").symlink_to(folder / "disk")
    (folder / "disk/loop").symlink_to(folder / "ls")
    assert [len(part) for part in load_corpus(folder / "ls").parts.values()] == [2, 2]


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("startr", FileNotFoundError, "startr: no such file or folder, and not a corpus name .starter, "),
        ("", FileNotFoundError, "no such file or folder"),
        ("notes", ValueError, "notes: not a corpus; expected"),
        ("notes/a.wav", ValueError, "a.wav: not a corpus; expected"),
        ("empty.jsonl", ValueError, "the manifest is empty"),
    ],
)
def test_anything_else_gets_a_message(write, monkeypatch, name, error, message):
    monkeypatch.chdir(write({"notes/a.wav": "", "empty.jsonl": "\n"}))
    with pytest.raises(error, match=message):
        load_corpus(name)


def test_loading_and_scoring_import_nothing_heavy():
    code = "import sys, asrlab; asrlab.load_corpus('demos'); asrlab.error_rate('a', 'b'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "av", "pooch"} & set(modules.split())


@needs_real_speech
@pytest.mark.parametrize(("name", "sizes"), [("an4", [857, 91, 130]), ("libri-11h", [3060, 271, 524])])
def test_the_real_corpora(monkeypatch, name, sizes):
    monkeypatch.setenv("ASRLAB_DATA", str(REAL))
    corpus = load_corpus(name)
    assert [len(part) for part in corpus.parts.values()] == sizes
    assert all(utterance.audio.is_file() and utterance.text.islower() for utterance in corpus.utterances)
    assert not speakers(corpus.train) & speakers(corpus.dev + corpus.test)
