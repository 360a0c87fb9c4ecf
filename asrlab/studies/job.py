"""One run of a study: train a preset under a seed, and score it. This is what a worker is sent."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from asrlab.files import hash_file, read_json, write_atomically
from asrlab.models import load_lm
from asrlab.presets import Preset, train
from asrlab.settings import describe
from asrlab.studies.data import Data
from asrlab.studies.measures import measure
from asrlab.training import Progress

# Raise it when the same config would train or score differently, so that earlier runs are not reused.
REVISION = 1
_ONE_AT_A_TIME = threading.Lock()  # threads share torch's random numbers, and no seed would repeat


@dataclass(frozen=True)
class Job:
    """Jobs that differ only in their search share a folder, and so one training."""

    preset: Preset
    data: Data
    seed: int
    out: Path
    device: str | None

    @cached_property
    def folder(self) -> Path:
        settings = self.preset.training_settings()
        if self.preset.hmm and (file := self.preset.hmm.dictionary or self.data.corpus.dictionary):
            settings["dictionary"] = hash_file(Path(file).expanduser()).hex()
        return self.out / "runs" / f"{_hash(settings)}-{self.data.key}-{self.seed}"

    @cached_property
    def result_file(self) -> Path:
        return self.folder / f"result-{config_hash(self.preset)}.json"

    def result(self) -> dict[str, Any] | None:
        """What `measure` gave, once the job is done. A damaged file counts as none."""
        with suppress(FileNotFoundError, ValueError):
            return read_json(self.result_file)
        return None

    def steps_done(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.folder / "step").read_text())
        return 0

    def __call__(self, wait: bool) -> bool:
        """False, unless it may `wait`, if another process is at work in the folder."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with _ONE_AT_A_TIME, FileLock(self.folder / ".job", blocking=wait):
                if self.result() is None:
                    self._train_and_score()
        except Timeout:
            return False
        return True

    def _train_and_score(self) -> None:
        noted = 0.0

        def note_step(progress: Progress) -> None:  # a file reaches the caller from any kind of worker
            nonlocal noted
            if time.monotonic() - noted > 1 or progress.step == progress.steps:
                (self.folder / "step").write_text(str(progress.step))
                noted = time.monotonic()

        options: dict[str, Any] = {"seed": self.seed, "device": self.device, "callbacks": [note_step]}
        model = train(self.preset, self.data.corpus, self.folder, features=self.out / "features", **options)
        write_atomically(self.result_file, json.dumps(measure(model, self.data.corpus)).encode())


def config_hash(preset: Preset) -> str:
    """Of all that decides a run's scores, besides the data and the seed."""
    search = preset.search
    if search.lm is not None:  # a file's name does not say what is in it
        search = replace(search, lm=load_lm(search.lm).fingerprint)
    return _hash(
        [preset.training_settings(), describe(search), *([describe(preset.lm)] if preset.lm else [])]
    )


def _hash(settings: Any) -> str:
    return hashlib.sha256(json.dumps([REVISION, settings], sort_keys=True).encode()).hexdigest()[:12]
