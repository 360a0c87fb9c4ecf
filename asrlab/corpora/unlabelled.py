"""Speech with no transcripts, or with its transcripts left unread."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from asrlab.corpora.catalogue import CORPORA
from asrlab.corpora.files import recordings, stem_and_suffix, walk
from asrlab.corpora.load import Source, load_corpus
from asrlab.corpora.manifest import READERS, from_rows, read_manifest
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.rows import frame_rows


def load_unlabelled(source: "Source | Sequence[Utterance]") -> tuple[Utterance, ...]:
    """A recording, all those in a folder, or the training part of a manifest or a corpus, each with no text.

    In a folder, a subfolder is a speaker.
    """
    if isinstance(source, list | tuple):
        found = tuple(source)
    elif hasattr(source, "itertuples"):
        found = from_rows(frame_rows(source, text=False), [Path.cwd()], "table", "the DataFrame").for_training
    elif isinstance(source, Corpus) or (isinstance(source, str) and source in CORPORA):
        found = load_corpus(source).for_training
    else:
        found = _on_disk(source)  # type: ignore[arg-type]
    if not found:
        raise ValueError(f"{source}: no recordings; expected audio, a folder of it or a manifest")
    return tuple(Utterance(one.audio, "", one.speaker, (), one.start, one.end) for one in found)


def is_textless(source: str) -> bool:
    """Whether it is a manifest with no text column, or with nothing in it."""
    path = Path(source).expanduser()
    if path.suffix.lower() not in READERS or not path.is_file():
        return False
    with suppress(ValueError):  # `load_unlabelled` names any fault but the missing column
        return not any(
            isinstance(row, dict) and row["text"] for _, row in READERS[path.suffix.lower()](path, True)
        )
    return True


def _on_disk(source: str | os.PathLike[str]) -> tuple[Utterance, ...]:
    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100, as `resolve` renames links
    if not source or not path.exists():
        raise FileNotFoundError(f"{source}: no such file or folder")
    if path.is_dir():
        return tuple(
            Utterance(folder / name, "", "" if folder == path else folder.name)
            for folder, names in walk(path)
            for name in recordings(names).values()
        )
    if path.suffix.lower() in READERS:
        return read_manifest(path, text=False).for_training
    return (Utterance(path, "", ""),) if stem_and_suffix(path.name)[1] else ()
