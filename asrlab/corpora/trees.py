"""Layouts that are a tree of recordings: AISHELL's, and audio with a text file beside each."""

from pathlib import Path

from asrlab.corpora.columns import PARTS
from asrlab.corpora.files import numbered_lines, read_text, recordings, walk
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.text import normalise


def aishell_transcript(folder: Path) -> Path | None:
    patterns = ("transcript/aishell_transcript*.txt", "data_aishell/transcript/aishell_transcript*.txt")
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern))), None)


def read_aishell(transcript: Path) -> Corpus:
    """Its transcripts are cut into words, but it is scored by character, so the spaces go."""
    lines = ((number, line.split()) for number, line in numbered_lines(transcript))
    texts = {stem: (number, normalise("".join(words))) for number, (stem, *words) in lines}
    root, found, left_out = transcript.parents[1] / "wav", [], []
    for folder, names in walk(root):
        for stem, name in recordings(names).items():
            if stem in texts:
                found.append(Utterance(folder / name, texts.pop(stem)[1], folder.name))
            else:
                left_out.append(f"{folder / name}: it has no transcript")
    if not found:
        raise ValueError(f"{root}: no recordings there; unpack the speakers' archives first")
    left_out += [f"{transcript}, line {number}: {stem} has no audio" for stem, (number, _) in texts.items()]
    return _in_parts(root.parent.name, root, found, left_out)


def read_sidecars(root: Path) -> Corpus:
    """A subfolder is a part if it is named as one, and otherwise a speaker."""
    found, left_out = [], []
    for folder, names in walk(root):
        texts = {name[:-4].lower(): name for name in names if name.lower().endswith((".txt", ".lab"))}
        speaker = "" if folder == root or folder.name.lower() in PARTS else folder.name
        for stem, name in recordings(names).items():
            if text := texts.pop(stem.lower(), None) or texts.pop(name.lower(), None):
                found.append(Utterance(folder / name, normalise(read_text(folder / text)), speaker))
            else:
                left_out.append(f"{folder / name}: there is no .txt beside it")
        unused = (name for stem, name in texts.items() if stem not in ("readme", "license", "licence"))
        left_out += [f"{folder / name}: there is no audio beside it" for name in unused]
    return _in_parts(root.name, root, found, left_out)


def _in_parts(name: str, root: Path, utterances: list[Utterance], left_out: list[str]) -> Corpus:
    parts: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": [], "unsplit": []}
    for one in utterances:
        folders = (folder.lower() for folder in one.audio.parent.relative_to(root).parts)
        parts[next((PARTS[folder] for folder in folders if folder in PARTS), "unsplit")].append(one)
    return Corpus(name, left_out=tuple(left_out)).with_parts(parts)
