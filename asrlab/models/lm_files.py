"""Language models on disk: ARPA text, or asrlab's own .npz, which is smaller, quicker and holds any kind."""

import json
import os
import zlib
from dataclasses import asdict
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch

from asrlab.files import naming, write_atomically
from asrlab.graphs import NGram, read_arpa, write_arpa
from asrlab.graphs.ngram import first_children
from asrlab.models.neural_lm import NeuralLm, NeuralLmConfig
from asrlab.paths import DATA

LanguageModel = NGram | NeuralLm
FORMAT = "asrlab-lm"
VERSION = 1
SHIPPED_LMS = {path.stem: path for path in sorted((DATA / "language-models").glob("*.npz"))}
_MOST_BYTES = 2**31  # unpacked


def load_lm(source: "str | os.PathLike[str] | LanguageModel") -> LanguageModel:
    """A shipped model by name, or a file. The last few are kept, so asking again is free."""
    if isinstance(source, LanguageModel):
        return source
    path = SHIPPED_LMS.get(source) if isinstance(source, str) else None
    path = path or Path(source).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(
            f"{source}: not a file, nor a shipped language model ({', '.join(SHIPPED_LMS)})"
        )
    found = path.stat()
    return _read(path, found.st_mtime_ns, found.st_size, found.st_ino)


def save_lm(model: LanguageModel, path: str | os.PathLike[str]) -> None:
    """As ARPA text, unless the name ends in .npz."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".npz":
        write_atomically(path, packed(model))
    elif isinstance(model, NGram):
        write_arpa(model, path)
    else:
        raise ValueError(f"{path}: the name of a neural language model's file must end in .npz")


def packed(model: LanguageModel) -> bytes:
    head: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(model, NGram):
        head["vocabulary"] = model.vocabulary
        arrays = {name: getattr(model, name) for name in ("words", "scores", "back_offs")}
        arrays["children"] = np.diff(first_children(model.parents)).astype(np.int32)
    else:
        head["neural"] = asdict(model.config)
        arrays = {name: weight.numpy(force=True) for name, weight in model.state_dict().items()}
    file = BytesIO()
    np.savez_compressed(file, head=np.frombuffer(json.dumps(head).encode(), np.uint8), **arrays)
    return file.getvalue()


@lru_cache(4)
def _read(path: Path, *identity: int) -> LanguageModel:
    if path.suffix.lower() != ".npz":
        return read_arpa(path)
    with naming(path):
        content = path.read_bytes()
    try:
        if sum(member.file_size for member in ZipFile(BytesIO(content)).infolist()) > _MOST_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {_MOST_BYTES / 2**30:g} GB")
        return _unpacked(dict(np.load(BytesIO(content), allow_pickle=False)))
    except (
        ValueError,
        TypeError,
        LookupError,
        RuntimeError,
        MemoryError,
        EOFError,
        BadZipFile,
        zlib.error,
    ) as error:
        raise ValueError(f"{path}: not a language model that asrlab can read: {str(error)[:200]}") from None


def _unpacked(arrays: dict[str, np.ndarray]) -> LanguageModel:
    head = json.loads(arrays.pop("head").tobytes())
    if (head["format"], head["version"]) != (FORMAT, VERSION):
        raise ValueError(f"format version {head['version']!r}, but this asrlab reads {VERSION}; upgrade it")
    if "neural" in head:
        with torch.device("meta"):
            model = NeuralLm(NeuralLmConfig(**head["neural"]))
        model.load_state_dict(
            {name: torch.tensor(each).float() for name, each in arrays.items()}, assign=True
        )
        return model
    children, words = arrays["children"], arrays["words"].astype(np.int32)
    if children.sum() != len(words) - 1:
        raise ValueError("its tree is damaged")
    parents = np.append(0, np.repeat(np.arange(len(children)), children)).astype(np.int32)
    return NGram(tuple(map(str, head["vocabulary"])), parents, words, arrays["scores"], arrays["back_offs"])
