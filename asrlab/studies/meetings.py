"""The study `meeting`. It trains nothing: a row is a pipeline, and a seed is a simulated room."""

import json
import os
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from asrlab.audio import SAMPLE_RATE
from asrlab.corpora import Source, load_corpus, normalise
from asrlab.devices import device_name
from asrlab.files import read_json, write_atomically
from asrlab.meeting import Pipeline, Room, simulate, transcribe_meeting
from asrlab.meeting.pipeline import said_by_each
from asrlab.metrics import error_rate, speaker_error_rate
from asrlab.models import Recogniser
from asrlab.presets.transfer import hash_weights
from asrlab.settings import describe
from asrlab.studies.data import short_hash
from asrlab.studies.output import Output
from asrlab.studies.results import Heading, Results
from asrlab.studies.values import Claim
from asrlab.training.examples import fingerprint

MEETING = "meeting"
REVISION = 1  # as in `job.py`
_WHOLE, _ALONE = "4 microphones", "best microphone, whole"


@dataclass(frozen=True)
class Setup:
    """With no `pipeline`, each recording is transcribed whole, and the one with the fewest errors counts."""

    pipeline: Pipeline | None = field(default_factory=Pipeline)
    devices: int = 4
    true_turns: bool = False


SETUPS = {
    _WHOLE: Setup(),
    _ALONE: Setup(None),
    **{f"{count} microphone{'s' * (count > 1)}": Setup(devices=count) for count in (1, 2, 6)},
    "not synchronised": Setup(Pipeline(synchronise=False)),
    "drift left in": Setup(Pipeline(drift=False)),
    "no embeddings": Setup(Pipeline(embeddings=False)),
    "no power ratios": Setup(Pipeline(power=False)),
    "no WPE": Setup(Pipeline(dereverberate=False)),
    "no separation": Setup(Pipeline(separate=False)),
    "no BAN": Setup(Pipeline(post_filter=False)),
    "duplicates left in": Setup(Pipeline(deduplicate=False)),
    "true turns": Setup(Pipeline(overlap=0.2), true_turns=True),
}
CLAIMS = (
    Claim("The pipeline beats the best single microphone.", _WHOLE, _ALONE),
    Claim("Four microphones beat two.", _WHOLE, "2 microphones"),
    Claim("Six beat four.", "6 microphones", _WHOLE),
    Claim("Synchronisation helps.", _WHOLE, "not synchronised"),
    Claim("Drift within a turn is negligible.", "drift left in", _WHOLE, alike=True),
    Claim("Embeddings add to power ratios.", _WHOLE, "no embeddings"),
    Claim("Power ratios add to embeddings.", _WHOLE, "no power ratios"),
    Claim("Dereverberation helps.", _WHOLE, "no WPE"),
    Claim("Separation helps.", _WHOLE, "no separation"),
    Claim("The post-filter helps.", _WHOLE, "no BAN"),
    Claim("Removing duplicates helps.", _WHOLE, "duplicates left in"),
    Claim("Knowing the true turns would help.", "true turns", _WHOLE),
)
_PAPER = {_WHOLE: 28.7, _ALONE: 38.2}
_SOURCE = "arXiv:2007.15868, CER of real meetings, with 11 microphones and with 1"


def run_meetings(corpus: Source, out: str | os.PathLike[str], rooms: int, model: Recogniser) -> Results:
    """Every setup in rooms 0 to `rooms` − 1, on the corpus's test part. The same call resumes."""
    if not 1 <= rooms <= 1000:
        raise ValueError(f"there must be from 1 to 1,000 rooms, not {rooms}")
    corpus, output, runs = load_corpus(corpus), Output(Path(out).expanduser(), [MEETING]), []
    speech, recogniser = (
        corpus.for_scoring,
        model.card.get("preset") or model.card.get("published_as", "a model"),
    )
    data = short_hash([fingerprint(speech), [one.speaker for one in speech]])
    system = [
        REVISION,
        hash_weights(model),
        describe(model.config.search.named()),
        describe(model.config.context),
    ]
    about = f"A simulated room for each seed, with {recogniser}. A word under the wrong speaker counts twice."

    for seed in tqdm(range(rooms), "rooms", mininterval=10):
        room = cache(lambda seed=seed: simulate(speech, seed, devices=6))
        for name, setup in SETUPS.items():
            config = short_hash([system, describe(setup)])
            file = output.folder / "runs" / f"{config}-{data}-{seed}.json"
            if not file.exists():
                write_atomically(file, json.dumps(_measure(room(), setup, model)).encode())
            row = {
                "variant": name,
                "corpus": corpus.name,
                "seed": seed,
                "config": config,
                "data": data,
                "steps": 0,
            }
            row |= {
                "baseline": _WHOLE,
                "paper": _PAPER.get(name),
                "source": _SOURCE * (name in _PAPER),
                "run": file.stem,
            }
            result = read_json(file)
            runs.append(result | {"row": row | result["row"]})
        results = Results.of(Heading(MEETING, about, "wer", CLAIMS), runs)
        output.write_tables([results])
    return results


def _measure(room: Room, setup: Setup, model: Recogniser) -> dict[str, Any]:
    recordings, starts, began = (
        room.recordings[: setup.devices],
        room.starts[: setup.devices],
        time.perf_counter(),
    )
    if setup.pipeline is None:  # told when the talk begins, and not asked who speaks
        firsts = (round((room.turns[0].start - start) * SAMPLE_RATE) for start in starts)
        said = [" ".join(turn.text for turn in room.turns)]
        texts = [model.transcribe(own[first:]).text for own, first in zip(recordings, firsts, strict=True)]
        heard = [min(texts, key=lambda text: error_rate(said[0], normalise(text)).errors)]
    else:
        turns = [
            replace(one, start=one.start - starts.min(), end=one.end - starts.min(), text="")
            for one in room.turns
        ]
        meeting = transcribe_meeting(recordings, model, setup.pipeline, turns if setup.true_turns else None)
        said, heard = said_by_each(room.turns), meeting.by_speaker
    rates = {
        "wer": speaker_error_rate([said], [list(map(normalise, heard))]),
        "cer": speaker_error_rate([said], [list(map(normalise, heard))], "char"),
    }
    row = {name: float(rate) for name, rate in rates.items()} | {
        "status": "ok",
        "device": device_name(model.encoder.log_mel.window.device),
        "rtf": (time.perf_counter() - began) / (room.turns[-1].end - room.turns[0].start),
        "miscounted": float(len(said) != len(heard)) if setup.pipeline else None,
    }
    details = {
        name: {"errors": rate.utterance_errors, "lengths": rate.utterance_lengths}
        for name, rate in rates.items()
    }
    return {"row": row, "details": details}
