"""One run of a study: train a preset under a seed, and score it. This is what a worker is sent."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from asrlab.corpora import Corpus
from asrlab.files import hash_file, read_json, write_atomically
from asrlab.models import Recogniser, load_lm
from asrlab.presets import Preset, guess_labels, side_by_side, train
from asrlab.settings import describe
from asrlab.studies.data import Data
from asrlab.studies.lineage import Lineage
from asrlab.studies.measures import measure, measure_apart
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
    lineage: Lineage = field(default_factory=Lineage)

    @cached_property
    def folder(self) -> Path:
        settings = _training_settings(self.preset, self.lineage)
        if self.preset.hmm and (file := self.preset.hmm.dictionary or self.data.corpus.dictionary):
            settings["dictionary"] = hash_file(Path(file).expanduser()).hex()
        if self.transfers:
            settings["other"] = self.data.other and self.data.other.key
        return self.out / "runs" / f"{_hash(settings)}-{self.data.key}-{self.seed}"

    @property
    def transfers(self) -> bool:
        return "other" in (self.lineage.speech, *(one.lineage.speech for one in self.lineage.ancestors()))

    @cached_property
    def result_file(self) -> Path:
        return self.folder / f"result-{config_hash(self.preset, self.lineage)}.json"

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
        """False, unless it may `wait`, if another process is at work in its folder or an ancestor's."""
        try:
            with _ONE_AT_A_TIME, self._lock(wait):
                if self.result() is None:
                    scores = self._scores(wait)
                    write_atomically(self.result_file, json.dumps(scores).encode())
        except Timeout:
            return False
        return True

    def _lock(self, wait: bool) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".job", blocking=wait)

    def _scores(self, wait: bool) -> dict[str, Any]:
        corpus = self.data.corpus
        if self.lineage.speech != "each language":
            return measure(self._trained(wait), corpus)
        codes = sorted({one.language for one in corpus.train})
        return measure_apart({code: self._trained(wait, code) for code in codes}, corpus)

    def _trained(self, wait: bool, language: str = "") -> Recogniser:
        """Its ancestors first. `train` resumes each, and one that is finished at once."""
        lineage, data, strategy = self.lineage, self.data, self.preset.recipe.strategy
        options: dict[str, Any] = {}
        for role, parent in lineage.parents.items():
            job = replace(self, preset=parent.preset, lineage=parent.lineage)
            with job._lock(wait):
                options[role] = job._trained(wait)
        corpora, folder = data.speech(lineage.speech), self.folder
        if language:
            corpora = [
                Corpus(data.corpus.name, tuple(one for one in data.corpus.train if one.language == language))
            ]
            folder /= _hash(language)
        if beside := options.pop("beside", None):
            options["start"] = side_by_side(self.preset, options["start"], beside)
        if labeller := options.pop("labeller", None):
            name = labeller.card["preset"]
            corpora += guess_labels(
                labeller, data.corpus, data.unlabelled, lineage.selection, name, self.folder
            )
        if strategy.hears_unlabelled and data.unlabelled:
            options["unlabelled"] = data.unlabelled
        if strategy.text_coding or self.preset.lm:
            options["text"] = data.text
        noted = 0.0

        def note_step(progress: Progress) -> None:  # a file reaches the caller from any kind of worker
            nonlocal noted
            if time.monotonic() - noted > 1 or progress.step == progress.steps:
                (self.folder / "step").write_text(str(progress.step))
                noted = time.monotonic()

        options |= {"seed": self.seed, "device": self.device, "parts": lineage.parts or None}
        options |= {"features": self.out / "features", "callbacks": [note_step]}
        return train(self.preset, corpora, folder, **options)


def config_hash(preset: Preset, lineage: Lineage | None = None) -> str:
    """Of all that decides a run's scores, besides the data and the seed."""
    search, settings = preset.search, _training_settings(preset, lineage or Lineage())
    if search.lm is not None:  # a file's name does not say what is in it
        search = replace(search, lm=load_lm(search.lm).fingerprint)
    return _hash([settings, describe(search), *([describe(preset.lm)] if preset.lm else [])])


def _training_settings(preset: Preset, lineage: Lineage) -> dict[str, Any]:
    settings = preset.training_settings() | describe(
        replace(lineage, start=None, teacher=None, labeller=None, beside=None)
    )
    for role, parent in lineage.parents.items():  # only a labeller's search has a say
        settings[role] = (config_hash if role == "labeller" else _training_settings)(
            parent.preset, parent.lineage
        )
    return settings


def _hash(settings: Any) -> str:
    return hashlib.sha256(json.dumps([REVISION, settings], sort_keys=True).encode()).hexdigest()[:12]
