"""The commands that run a model on audio."""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import asrlab
from asrlab.commands.options import chosen_context, chosen_model, chosen_search, complain
from asrlab.files import must_be_new, write_atomically


def transcribe(arguments: Namespace) -> int:
    """Print a line of text for each audio file, or write subtitles or word times."""
    context, model = chosen_context(arguments), chosen_model(arguments)
    search = chosen_search(arguments, model)
    return _write_each(arguments.files, lambda wave: model.transcribe(wave, context, search), arguments)


def align(arguments: Namespace) -> int:
    """Find when each word of a known text is spoken."""
    from asrlab.corpora.files import read_text

    text, context, model = read_text(arguments.text), chosen_context(arguments), chosen_model(arguments)
    return _write_each([arguments.file], lambda wave: model.align(wave, text, context), arguments)


def label(arguments: Namespace) -> None:
    """Transcribe a folder of recordings into a manifest to train on, marked as model-labelled."""
    must_be_new(arguments.out, [".jsonl"])
    utterances, model = asrlab.corpora.load_unlabelled(arguments.audio), chosen_model(arguments)
    search, name = chosen_search(arguments, model), arguments.model and Path(arguments.model).name
    corpus = asrlab.pseudo_label(model, utterances, chosen_context(arguments), search, name)
    for problem in corpus.left_out:
        complain(problem)
    asrlab.corpora.write_manifest(corpus, arguments.out)
    print(f"Saved in {arguments.out}: {len(corpus.utterances):,} model-labelled utterances")


def meeting(arguments: Namespace) -> int:
    """Write who said what, from the recordings of several devices in one room."""
    model = chosen_model(arguments)
    model, pipeline = (
        model.with_search(chosen_search(arguments, model)),
        asrlab.meeting.Pipeline(arguments.speakers),
    )
    found = asrlab.meeting.transcribe_meeting(
        arguments.files, model, pipeline, context=chosen_context(arguments)
    )
    for turn in found.turns:
        times = {"start": round(turn.start, 3), "end": round(turn.end, 3)}
        print(json.dumps(asdict(turn) | times | {"speaker": turn.speaker + 1}) if arguments.json else turn)
    for problem in (*found.left_out, *["no words were heard"] * (not found.turns)):
        complain(problem)
    return 1 if found.left_out else 0


def _write_each(files: Sequence[str], hear: Callable[[Any], Any], arguments: Namespace) -> int:
    """A file that fails stops no other."""
    kind, status = "json" if arguments.json else arguments.format, 0
    if arguments.out is None and len(files) > 1 and kind in ("srt", "vtt", "textgrid"):
        raise ValueError(f"a {kind} file is for one recording; give --out FOLDER")
    for path in files:
        target = arguments.out and arguments.out / f"{Path(path).stem}.{kind.replace('textgrid', 'TextGrid')}"
        try:
            if target:
                must_be_new(target)
            wave = asrlab.load_audio(path)
            text = asrlab.models.as_format(hear(wave), kind, path, len(wave) / asrlab.audio.SAMPLE_RATE)
            if target:
                write_atomically(target, text.encode())
        except (OSError, ValueError) as error:
            complain(error)
            status = 1
        else:
            print(f"{target}\n" if target else text, end="", flush=True)
    return status


def capacity(arguments: Namespace) -> None:
    """Measure how many live streams this machine can serve."""
    context, model = chosen_context(arguments), chosen_model(arguments)
    search = chosen_search(arguments, model)
    found = asrlab.models.capacity(model, context, search, arguments.budget, batched=not arguments.apart)
    figures = {
        name: getattr(found, name) for name in ("streams", "real_time_factor", "tick_ms", "allowed_ms")
    }
    times = {n: {f"p{p}": found.percentile(n, p) for p in (50, 90, 99)} for n in sorted(found.rounds)}
    print(json.dumps(figures | {"round_ms": times}) if arguments.json else found)
