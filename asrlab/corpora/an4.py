"""The layout of Carnegie Mellon's AN4: lists in `etc/`, recordings in `wav/<set>/<speaker>/`."""

import re
from pathlib import Path, PurePosixPath

from asrlab.corpora.files import AudioFinder, numbered_lines
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.text import normalise

OFFICIAL_COUNTS = {"train": 948, "test": 130}
_TRANSCRIPT = re.compile(r"(?:<s>)?(?P<text>.*?)(?:</s>)?\s*\((?P<stem>[^()]+)\)")


def is_an4(folder: Path) -> bool:
    return (folder / "etc" / "an4_train.fileids").is_file()


def read_an4(folder: Path) -> Corpus:
    """AN4 has no dev part, so every tenth training speaker in alphabetical order is held out as one."""
    training = _read_part(folder, "train")
    held_out = set(sorted({utterance.speaker for utterance in training})[9::10])
    return Corpus(
        folder.name,
        train=tuple(utterance for utterance in training if utterance.speaker not in held_out),
        dev=tuple(utterance for utterance in training if utterance.speaker in held_out),
        test=_read_part(folder, "test"),
        dictionary=next((folder / "etc").absolute().glob("an4.dic"), None),
    )


def check_an4(folder: Path) -> None:
    """Refuses a copy whose lists are not of the official length, or that lacks a recording they name."""
    for part, expected in OFFICIAL_COUNTS.items():
        utterances = _read_part(folder, part)
        found = len({u.audio for u in utterances if u.audio.is_file() and u.audio.stat().st_size})
        if not found == len(utterances) == expected:
            raise ValueError(f"{found} of {len(utterances)} {part} recordings are there; AN4 has {expected}")


def _read_part(folder: Path, part: str) -> tuple[Utterance, ...]:
    transcription = folder / "etc" / f"an4_{part}.transcription"
    texts = {}
    for number, line in numbered_lines(transcription):
        match = _TRANSCRIPT.fullmatch(line)
        if not match:
            raise ValueError(f"{transcription}, line {number}: expected words, then a name in brackets")
        texts[match["stem"]] = normalise(match["text"])

    find_audio = AudioFinder(folder / "wav")
    utterances = []
    for _, line in numbered_lines(folder / "etc" / f"an4_{part}.fileids"):
        file = PurePosixPath(line)
        if file.name not in texts:
            raise ValueError(f"{transcription}: no transcript for {file.name}")
        utterances.append(Utterance(find_audio(line), texts[file.name], file.parent.name))
    return tuple(utterances)
