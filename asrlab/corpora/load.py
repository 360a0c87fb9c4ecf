"""From a name, a path or a DataFrame to the reader that suits it."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from asrlab.corpora.an4 import is_an4, read_an4
from asrlab.corpora.catalogue import CORPORA, read_named
from asrlab.corpora.columns import part_in
from asrlab.corpora.kaldi import read_kaldi
from asrlab.corpora.librispeech import read_librispeech
from asrlab.corpora.manifest import READERS, from_rows, read_manifest
from asrlab.corpora.records import Corpus, Utterance
from asrlab.corpora.rows import frame_rows
from asrlab.corpora.trees import aishell_transcript, read_aishell, read_sidecars

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | Corpus | pd.DataFrame"
_FORMS = (
    "a CSV, TSV, xlsx or JSON Lines manifest, a folder in a known layout, or audio with a .txt beside each"
)
_log = logging.getLogger(__name__)


def load_corpus(source: Source) -> Corpus:
    """A corpus by its name in `CORPORA` (downloaded when missing), or from a manifest, folder or DataFrame.

    Texts are normalised. No audio is opened: `summarise` checks that. A name wins over a folder of the
    same name, which is reached as "./an4" or as a `Path`. docs/corpora.md lists the forms.
    """
    if isinstance(source, Corpus):
        return source
    if hasattr(source, "itertuples"):
        return from_rows(frame_rows(source), [Path.cwd()], "table", "the DataFrame")
    if isinstance(source, str) and source in CORPORA:
        return read_named(source)
    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100, as `resolve` renames links
    if not source or not path.exists():
        raise FileNotFoundError(
            f"{source}: no such file or folder, and not a corpus name ({', '.join(CORPORA)})"
        )
    corpus = _read(path)
    if not corpus.parts:
        raise ValueError(f"{source}: not a corpus; expected {_FORMS}")
    if left_out := corpus.left_out:
        _log.warning(
            "%s: %d left out, which `asrlab corpus` lists; first, %s", source, len(left_out), left_out[0]
        )
    return corpus


def _read(path: Path) -> Corpus:
    if not path.is_dir():
        return read_manifest(path) if path.suffix.lower() in READERS else Corpus(path.name)
    if is_an4(path):
        return read_an4(path)
    if (path / "wav.scp").is_file():
        return read_kaldi(path)
    if transcript := aishell_transcript(path):
        return read_aishell(transcript)
    if (listed := _listed(path)).parts:
        return listed
    if (chapters := read_librispeech(path)).parts or (chapters := read_sidecars(path)).parts:
        return chapters
    if len(manifests := _manifests(path)) > 1:
        raise ValueError(
            f"{path}: name one of its manifests ({', '.join(one.name for one in manifests[:5])})"
        )
    return read_manifest(manifests[0]) if manifests else Corpus(path.name)


def _listed(folder: Path) -> Corpus:
    """From manifests under their usual names, or a manifest or data folder for each part."""
    manifests = _manifests(folder)
    whole = [one for one in manifests if one.stem.lower() in ("manifest", "metadata")]
    subfolders = [one for one in sorted(folder.iterdir()) if one.is_dir() and part_in(one.name)]
    listing = [one for one in subfolders if (one / "wav.scp").is_file() or _manifests(one)]
    by_part = [one for one in manifests if part_in(one.stem)] or listing
    whole = whole or ([] if by_part else [one for one in manifests if one.name == "validated.tsv"])
    if len(whole) > 1:
        raise ValueError(f"{folder}: name one of its manifests ({', '.join(one.name for one in whole)})")
    if whole:
        return read_manifest(whole[0])

    parts: dict[str, tuple[Utterance, ...]] = {}
    left_out: tuple[str, ...] = ()
    for path in by_part:
        # Folders such as train and train_sp overlap, so they cannot simply be added up.
        if (part := part_in(path.name) or "") in parts:
            raise ValueError(f"{folder}: it has more than one {part} list, {path.name} among them; name one")
        corpus = _read(path)
        parts[part], left_out = corpus.utterances, left_out + corpus.left_out
    return Corpus(folder.name, left_out=left_out).with_parts(parts)


def _manifests(folder: Path) -> list[Path]:
    """Not .txt files, which are more often transcripts; nor hidden ones, nor an open workbook's lock."""
    suffixes = READERS.keys() - {".txt"}
    names = (entry.name for entry in os.scandir(folder) if not entry.name.startswith((".", "~$")))
    return sorted(folder / name for name in names if name[name.rfind(".") :].lower() in suffixes)
