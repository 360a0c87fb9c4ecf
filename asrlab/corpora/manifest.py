"""A manifest lists an utterance a row: its audio and text and, if known, speaker, part, place and words."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from asrlab.corpora import rows
from asrlab.corpora.columns import PARTS
from asrlab.corpora.files import AudioFinder
from asrlab.corpora.records import Corpus, Utterance, Word
from asrlab.corpora.text import language_code, normalise
from asrlab.files import must_be_new, write_atomically

MANIFEST = "manifest.jsonl"
READERS: dict[str, Callable[[Path, bool], Iterable[rows.Row]]] = {
    **dict.fromkeys([".jsonl", ".json", ".ndjson"], rows.json_rows),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".psv"], rows.delimited_rows),
    **dict.fromkeys([".xlsx", ".xlsm"], rows.workbook_rows),
}
_MOST_NAMED = 20  # bad rows, in one message


def read_manifest(path: Path, text: bool = True) -> Corpus:
    """Audio is relative to the manifest, or else to a usual folder beside it, or to the working one."""
    bases = [path.parent, *(path.parent / name for name in ("wavs", "clips", "audio", "wav")), Path.cwd()]
    name = path.parent.name if path.stem.lower() in ("manifest", "metadata", "validated") else path.stem
    return from_rows(READERS[path.suffix.lower()](path, text), bases, name, str(path))


def from_rows(found: Iterable[rows.Row], bases: Sequence[Path], name: str, source: str) -> Corpus:
    """Either every row has a part or none has. The bad rows are named together."""
    found, parts, errors = iter(found), dict[str, list[Utterance]](), []
    first = list(islice(found, 20))
    sample = [
        row["audio"].strip() for _, row in first if isinstance(row, dict) and isinstance(row["audio"], str)
    ]
    find_audio = AudioFinder.under_one_of(bases, sample)
    for place, row in chain(first, found):
        try:
            if isinstance(row, str):
                raise ValueError(row)
            part = _part(row)
            if parts and (part == "unsplit") != ("unsplit" in parts):
                raise ValueError('either every row needs a "part" or none')
            parts.setdefault(part, []).append(_utterance(row, find_audio))
        except (ValueError, RecursionError) as error:
            errors.append(f"{source}, {place}: {str(error)[:200]}")
            if len(errors) == _MOST_NAMED:
                raise ValueError("\n".join([*errors, "and perhaps more"])) from None
    if errors or not parts:
        raise ValueError("\n".join(errors) or f"{source}: the manifest is empty")
    return Corpus(name).with_parts(parts)


def write_manifest(corpus: Corpus, path: str | Path) -> None:
    """As JSON Lines, in a file that must be new. Audio under its folder gets relative paths."""
    must_be_new(path := Path(path), [".jsonl"])
    home, lines = path.absolute().parent, []
    for part, utterances in corpus.parts.items():
        for one in utterances:
            audio = one.audio.absolute()
            row = {
                "audio": (audio.relative_to(home) if audio.is_relative_to(home) else audio).as_posix(),
                "text": one.text,
                **({"speaker": one.speaker} if one.speaker else {}),
                **({"part": part} if part != "unsplit" else {}),
                **({"offset": one.start, "end": one.end} if one.clip.is_segment else {}),
                **({"words": [[word.text, word.start, word.end] for word in one.words]} if one.words else {}),
                **({"labelled_by": one.labelled_by} if one.labelled_by else {}),
                **({"language": one.language} if one.language else {}),
            }
            lines.append(json.dumps(row, ensure_ascii=False) + "\n")
    write_atomically(path, "".join(lines).encode())


def _utterance(row: dict[str, Any], find_audio: AudioFinder) -> Utterance:
    if not (audio := _string(row, "audio").strip()):
        raise ValueError('"audio" is empty')
    speaker = "" if row.get("speaker") is None else str(row["speaker"]).strip()
    text = normalise(_string(row, "text")) if "text" in row else ""
    labeller, language = (str(row.get(name) or "").strip() for name in ("labelled_by", "language"))
    return Utterance(
        find_audio(audio), text, speaker, _words(row), *_span(row), labeller, language_code(language)
    )


def _string(row: dict[str, Any], key: str) -> str:
    if not isinstance(row[key], str):
        raise ValueError(f'"{key}" is not a string, but {row[key]!r}')
    row[key].encode()  # JSON can spell half a character
    return row[key]


def _part(row: dict[str, Any]) -> str:
    if not (name := "" if row.get("part") is None else str(row["part"]).strip().lower()) or name == "unsplit":
        return "unsplit"
    if name not in PARTS:
        raise ValueError(f'"part" is {row["part"]!r}, not "train", "dev" or "test"')
    return PARTS[name]


def _span(row: dict[str, Any]) -> tuple[float, float | None]:
    """A duration counts only beside a start. Alone it is a note, often rounded or stale."""
    start, end = seconds(row.get("start"), "start"), seconds(row.get("end"), "end")
    if end is None and start is not None and (duration := seconds(row.get("duration"), "duration")):
        end = round(start + duration, 6)
    if end is not None and end <= (start or 0):
        raise ValueError(f"it ends at {end:g} s, which is not after its start")
    return start or 0.0, end


def seconds(value: Any, name: str) -> float | None:
    """From a number, or text such as "1.5", "1,5" or "0:01.5". None if it is blank."""
    if value is None or not str(value).strip():
        return None
    try:
        pieces = [float(piece) for piece in str(value).replace(",", ".").split(":", 2)]
    except ValueError:
        pieces = [math.nan]
    if not all(0 <= piece < 1e9 for piece in pieces):
        raise ValueError(f"the {name} is {value!r}, not a time in seconds")
    return sum(piece * 60**power for power, piece in enumerate(reversed(pieces)))


def _words(row: dict[str, Any]) -> tuple[Word, ...]:
    entries = row.get("words")
    if entries is None or isinstance(entries, str):  # in a table, such a column is a count or a note
        return ()
    if not isinstance(entries, list | tuple):
        raise ValueError('"words" is not a list')
    return tuple(_word(entry) for entry in entries)


def _word(entry: Any) -> Word:
    match entry:
        case [str(text), int() | float() as start, int() | float() as end] if 0 <= start <= end < 1e9:
            return Word(normalise(text), start, end)
    raise ValueError(f"the word {entry!r} is not [text, start, end] with 0 <= start <= end")
