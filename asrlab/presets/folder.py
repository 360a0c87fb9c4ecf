"""A run's output folder belongs to that run: nothing else is overwritten, or resumed by mistake."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from asrlab.files import read_json, write_atomically

STATE_FILE = "training.state"
HMM_STATE_FILE = "hmm.state"
_SETTINGS_FILE = "run.json"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create the folder, and keep other processes out of it meanwhile."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder}: a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _SETTINGS_FILE).exists() and _holds_weights(folder):
        raise FileExistsError(f"{folder}: it holds a model that this run did not make; choose another folder")
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise OSError(f"{folder}: another process is training there") from None
    with lock:
        yield


def check_settings(folder: Path, settings: dict[str, Any]) -> None:
    """Record a run's settings or, once it has saved anything, insist that they are the same."""
    path, text = folder / _SETTINGS_FILE, json.dumps(settings, indent=2) + "\n"
    if not path.exists() or (not _holds_weights(folder) and "data" in read_json(path)):
        write_atomically(path, text.encode())
        return
    before = read_json(path)
    if changed := [name for name in before | settings if before.get(name) != settings.get(name)]:
        raise ValueError(
            f"{folder}: it holds a run that differs in its {', '.join(changed)}; choose another folder"
        )


def _holds_weights(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("config.json", STATE_FILE, HMM_STATE_FILE))
