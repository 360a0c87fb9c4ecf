"""A Kaldi data folder: `wav.scp` and `text`, and perhaps `segments` and `utt2spk`."""

from pathlib import Path

from asrlab.corpora.files import AudioFinder, numbered_lines
from asrlab.corpora.manifest import seconds
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.text import normalise

Table = dict[str, tuple[str, str]]  # by id: the file and line, then the rest of that line


def read_kaldi(folder: Path) -> Corpus:
    files, texts = _table(folder / "wav.scp"), _table(folder / "text")
    speakers = _table(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    for place, file in files.values():
        if file.endswith("|") or file in ("", "-"):
            raise ValueError(f"{place}: a command, which asrlab never runs; name the audio file instead")
    # Paths count from where the recipe runs, most often two folders up.
    bases = [folder, *folder.parents[:3], Path.cwd()]
    find_audio = AudioFinder.under_one_of(bases, [file for _, file in list(files.values())[:20]])
    spans = {name: (place, name, 0.0, None) for name, (place, _) in files.items()}
    if (folder / "segments").exists():
        spans = {name: (row[0], *_segment(*row)) for name, row in _table(folder / "segments").items()}  # type: ignore[misc]

    utterances, left_out = [], []
    for name, (place, recording, start, end) in spans.items():
        if recording not in files:
            left_out.append(f"{place}: the recording {recording} is not in wav.scp")
        elif name not in texts:
            left_out.append(f"{place}: {name} has no line in text")
        else:
            audio, speaker = find_audio(files[recording][1]), speakers.get(name, ("", ""))[1]
            utterances.append(Utterance(audio, normalise(texts[name][1]), speaker, (), start, end))
    left_out += [f"{place}: {name} has no audio" for name, (place, _) in texts.items() if name not in spans]
    if not utterances:
        raise ValueError(
            f"{folder}: no id has both audio and a text" + "".join(f"; {n}" for n in left_out[:1])
        )
    return Corpus(folder.name, unsplit=tuple(utterances), left_out=tuple(left_out))


def _table(path: Path) -> Table:
    table: Table = {}
    for number, line in numbered_lines(path):
        name, *rest = line.split(maxsplit=1)
        if name in table:
            raise ValueError(f"{path}, line {number}: {name} is listed twice")
        table[name] = f"{path}, line {number}", "".join(rest)
    return table


def _segment(place: str, line: str) -> tuple[str, float, float | None]:
    """Kaldi writes −1 for the recording's end."""
    try:
        if len(fields := line.split()) != 3:
            raise ValueError("expected an utterance, a recording, a start and an end")
        recording, first, last = fields
        start, end = seconds(first, "start") or 0.0, None if last in ("-1", "-1.0") else seconds(last, "end")
        if end is not None and end <= start:
            raise ValueError(f"it ends at {end:g} s, which is not after its start")
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return recording, start, end
