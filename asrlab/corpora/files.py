"""What every reader needs from the disk: the text of a file, the files in a tree, and audio by its stem."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from asrlab.files import naming

# Where a recording is there in several formats, the earliest of these wins: lossless before lossy.
AUDIO_SUFFIXES = (
    *(".flac", ".wav", ".sph", ".aiff", ".aif", ".au", ".caf"),
    *(".opus", ".ogg", ".oga", ".m4a", ".aac", ".mp3", ".webm", ".mp4", ".wma", ".amr"),
)
MAX_BYTES = 500_000_000  # of a manifest or list
_RANKS = {suffix: place for place, suffix in enumerate(AUDIO_SUFFIXES)}


def read_text(path: Path) -> str:
    """UTF-8, with "\\n" for every kind of line end."""
    with naming(path):
        check_size(path, path.stat().st_size)
        content = path.read_bytes().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{path}: {size / 1e6:,.0f} MB is past the limit of {MAX_BYTES / 1e6:.0f} MB; split it"
        )


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, stripped, each after its line number."""
    for number, raw in enumerate(read_text(path).split("\n"), start=1):
        if line := raw.removeprefix("\ufeff").strip():  # files that were joined keep their marks
            yield number, line


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder of a tree, with its files' names, in order.

    Follows links, as large parts are often kept on another disk. Hidden names are passed over: they are
    downloads under way, and the `._` files that macOS leaves.
    """
    visited = set()
    for top, subfolders, names in os.walk(folder, followlinks=True):
        if (real := Path(top).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield Path(top), sorted(name for name in names if not name.startswith("."))


def stem_and_suffix(name: str) -> tuple[str, str]:
    """The suffix only if it is audio's. In "take.2" the ending is part of the stem."""
    stem, dot, ending = name.rpartition(".")
    return (stem, dot + ending.lower()) if dot + ending.lower() in _RANKS else (name, "")


def recordings(names: Sequence[str]) -> dict[str, str]:
    """The audio files among `names`, by stem."""
    split = [(*stem_and_suffix(name), name) for name in names]
    best_last = sorted((one for one in split if one[1]), key=lambda one: -_RANKS[one[1]])
    return dict(sorted({stem: name for stem, _, name in best_last}.items()))


class AudioFinder:
    """Finds recordings as a list names them: with either slash, in another letter case or format, or by stem.

    Each folder is listed once. A recording that is not there keeps the path that was asked for, so that
    `summarise` can name every missing one at once.
    """

    def __init__(self, base: Path) -> None:
        self.base, self._folders = base, dict[str, _Listing]()

    @classmethod
    def under_one_of(cls, bases: Sequence[Path], sample: Sequence[str]) -> "AudioFinder":
        """For the first base that holds any of `sample`. One base serves a whole list, so none mixes two."""
        finders = [cls(base) for base in bases]
        return next((one for one in finders if any(os.path.isfile(one(name)) for name in sample)), finders[0])  # noqa: PTH113

    def __call__(self, written: str) -> Path:
        folder, slash, name = written.replace("\\", "/").rpartition("/")
        listing = self._listing(folder + slash)
        return listing.folder / listing.find(name)

    def _listing(self, folder: str) -> "_Listing":
        if folder not in self._folders:
            path = self.base / os.path.expanduser(folder)  # noqa: PTH111, which raises for an unknown user
            if folder.strip("/") and not os.path.isdir(path):  # noqa: PTH112, which raises for a long name
                path = self(folder.rstrip("/"))
            self._folders[folder] = _Listing(path)
        return self._folders[folder]


class _Listing:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.names = set(os.listdir(folder))  # noqa: PTH208, as a Path for each is slow
        except (OSError, ValueError):
            self.names = set()

    def find(self, name: str) -> str:
        stem, suffix = stem_and_suffix(name)
        if name in self.names and (suffix or stem not in self._by_stem):  # a folder may share a stem
            return name
        return (
            self._by_stem.get(stem) or self._folded.get(_fold(name)) or self._folded.get(_fold(stem)) or name
        )

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return recordings(list(self.names))

    @cached_property
    def _folded(self) -> dict[str, str]:
        """Empty for a name that several files would answer to."""
        found: dict[str, str] = {}
        for key, name in [*zip(self.names, self.names, strict=True), *self._by_stem.items()]:
            found[_fold(key)] = name if found.get(_fold(key), name) == name else ""
        return found


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.lower())
