"""Files: read with errors that name them, written so that a crash leaves the old one whole."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".xz": lzma, ".bz2": bz2}


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """An OSError inside is raised again as "path: cause"."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"{path}: {(error.strerror or str(error)).lower()}") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: not valid JSON ({error})") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path}: not a JSON object")
    return content


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A large UTF-8 file's lines that are not blank, each after its number. It may be compressed."""
    opener = COMPRESSORS[path.suffix.lower()].open if path.suffix.lower() in COMPRESSORS else open
    try:
        with naming(path), opener(path, "rt", encoding="utf-8-sig") as file:
            yield from ((n, line) for n, raw in enumerate(file, start=1) if (line := raw.strip(" \t\n")))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"{path}: the compressed file is damaged ({error})") from None


def compressed(content: bytes, path: Path) -> bytes:
    """As the name's suffix asks."""
    return (
        COMPRESSORS[path.suffix.lower()].compress(content) if path.suffix.lower() in COMPRESSORS else content
    )


def hash_file(path: Path) -> bytes:
    with naming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def atomic_file(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that writes. The file appears, whole, when the block ends without an error."""
    partial = path.with_name(f".{path.name}.partial")
    with naming(path):
        file = partial.open("wb")

    def write(content: bytes) -> None:
        with naming(path):
            file.write(content)

    try:
        yield write
        with naming(path):
            file.flush()
            os.fsync(file.fileno())
            file.close()
            partial.replace(path)
    finally:
        with suppress(OSError):  # a full disk refuses the buffer again
            file.close()
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as write:
        write(content)


def must_be_new(path: Path, suffixes: Sequence[str] = ()) -> None:
    """Before the work that would end in writing `path`: refuse to replace a file, and make its folder."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if os.path.lexists(path):
        raise FileExistsError(f"{path}: the file exists; delete it, or choose another name")
    with naming(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
