"""The corpora that have names: where each comes from, and which folders make its parts."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from asrlab.corpora.an4 import check_an4, is_an4, read_an4
from asrlab.corpora.download import Archive, fetch
from asrlab.corpora.librispeech import read_chapters
from asrlab.corpora.manifest import MANIFEST, read_manifest
from asrlab.corpora.records import Corpus, Utterance
from asrlab.paths import DATA

_OPENSLR = "https://www.openslr.org/resources"
_LIBRISPEECH_SHA256 = {
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
}
ARCHIVES = (
    Archive("https://dldata-public.s3.us-east-2.amazonaws.com/an4_sphere.tar.gz", "an4", None, check_an4),
    Archive(
        "https://dl.fbaipublicfiles.com/librilight/data/librispeech_finetuning.tgz",
        "librispeech_finetuning",
        "sha256:5d1efdc777b548194d7e09ba89126e2188026df9fd57aa57eb14408d2b2342af",
    ),
    Archive(
        f"{_OPENSLR}/31/train-clean-5.tar.gz",
        "LibriSpeech/train-clean-5",
        "md5:5df7d4e78065366204ca6845bb08f490",
    ),
    *(
        Archive(f"{_OPENSLR}/12/{subset}.tar.gz", f"LibriSpeech/{subset}", f"sha256:{digest}")
        for subset, digest in _LIBRISPEECH_SHA256.items()
    ),
)

SHIPPED = ("starter", "demos", "polyglot", "switching")
# These differ only in what they train on. All tune on dev-clean and report on test-clean.
LIBRISPEECH_TRAINING = {
    "libri-11h": (
        "LibriSpeech/train-clean-5",
        "librispeech_finetuning/1h",
        "librispeech_finetuning/9h/other",
    ),
    "librispeech-100": ("LibriSpeech/train-clean-100",),
    "librispeech-960": (
        "LibriSpeech/train-clean-100",
        "LibriSpeech/train-clean-360",
        "LibriSpeech/train-other-500",
    ),
}
CORPORA = (*SHIPPED, "an4", *LIBRISPEECH_TRAINING)


def data_folder() -> Path:
    """Where named corpora are kept: `$ASRLAB_DATA`, or else the user's cache folder."""
    chosen = os.environ.get("ASRLAB_DATA")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("asrlab", appauthor=False)


def read_named(name: str) -> Corpus:
    """The corpus `name`, one of `CORPORA`, downloading whatever it lacks."""
    if name in ("polyglot", "switching"):  # they share their English and their Mandarin
        parts = read_manifest(DATA / "polyglot" / MANIFEST).parts
        kept = {part: [one for one in own if _belongs(one.language, name)] for part, own in parts.items()}
        return Corpus(name).with_parts(kept)
    if name in SHIPPED:
        return read_manifest(DATA / name / MANIFEST)
    if name == "an4":
        folder = _present("an4")
        if not is_an4(folder):
            raise _incomplete(folder)
        return read_an4(folder)
    return Corpus(
        name,
        train=_chapters(*LIBRISPEECH_TRAINING[name]),
        dev=_chapters("LibriSpeech/dev-clean"),
        test=_chapters("LibriSpeech/test-clean"),
    )


def _belongs(language: str, corpus: str) -> bool:
    return language in ("en", "zh", "en+zh") if corpus == "switching" else "+" not in language


def _present(folder: str) -> Path:
    """The path of `folder` in the data folder, once the archive that holds it has been unpacked."""
    archive = next(archive for archive in ARCHIVES if Path(folder).is_relative_to(archive.folder))
    fetch(archive, data_folder())
    return data_folder() / folder


def _chapters(*folders: str) -> tuple[Utterance, ...]:
    utterances: tuple[Utterance, ...] = ()
    for folder in folders:
        path = _present(folder)
        found = read_chapters(path)
        if not found:
            raise _incomplete(path)
        utterances += found
    return utterances


def _incomplete(folder: Path) -> FileNotFoundError:
    advice = "if this is an incomplete copy, move it away and it will be downloaded afresh"
    return FileNotFoundError(f"{folder}: no transcripts there; {advice}")
