"""LibriSpeech's layout: recordings named `<speaker>-<chapter>-<number>` beside a `.trans.txt` a chapter."""

from pathlib import Path

from asrlab.corpora.files import AudioFinder, numbered_lines, walk
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.text import normalise


def read_chapters(folder: Path) -> tuple[Utterance, ...]:
    """Every utterance under `folder`, at any depth."""
    return tuple(utterance for path in _transcripts(folder) for utterance in _read_chapter(path))


def read_librispeech(folder: Path) -> Corpus:
    """Subfolders such as `train-clean-100` and `test-other` give the parts. Without them there are none."""
    parts: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": [], "unsplit": []}
    for path in _transcripts(folder):
        prefixes = (name.partition("-")[0] for name in path.parent.relative_to(folder).parts)
        parts[next((prefix for prefix in prefixes if prefix in parts), "unsplit")] += _read_chapter(path)
    return Corpus(folder.name).with_parts(parts)


def _transcripts(folder: Path) -> list[Path]:
    return sorted(top / name for top, names in walk(folder) for name in names if name.endswith(".trans.txt"))


def _read_chapter(transcript: Path) -> list[Utterance]:
    find_audio = AudioFinder(transcript.parent)
    utterances = []
    for _, line in numbered_lines(transcript):
        stem, *words = line.split()
        speaker = stem.partition("-")[0]
        utterances.append(Utterance(find_audio(stem), normalise(" ".join(words)), speaker))
    return utterances
