"""The `asrlab` command. Each subcommand imports what it needs, so `--help` is instant."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import asrlab


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # as in `asrlab corpus an4 --json | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, ValueError, FloatingPointError) as error:
        _complain(error)
        return 1
    except KeyboardInterrupt:
        resumes = arguments.run in (_train, _ablate, _export)
        _complain("stopped; the same command resumes" if resumes else "stopped")
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("asrlab", description=asrlab.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    lab = command("lab", _lab)
    lab.add_argument("folder", nargs="?", type=Path, help="for the notebooks (default: ./asrlab-course)")
    lab.add_argument("--port", type=int, help="default: 8888, or the next one free")
    lab.add_argument("--no-browser", action="store_true", help="only print the address")

    command("export", _export).add_argument("folder", type=Path, metavar="FOLDER")

    transcribe = command("transcribe", _transcribe)
    transcribe.add_argument("files", nargs="+", metavar="FILE")

    train = command("train", _train)
    train.add_argument("preset")
    train.add_argument("--corpus", action="append", required=True, help="a name or a path; may repeat")
    train.add_argument("--seed", type=int, default=0)
    train.add_argument("--subwords", type=int, metavar="N", help="learn N subwords in place of characters")

    ablate = command("ablate", _ablate)
    ablate.add_argument("studies", nargs="+", metavar="STUDY", help="several share their baselines")
    ablate.add_argument("--corpus", action="append", required=True, help="a name or a path")
    ablate.add_argument("--seeds", type=int, default=3, metavar="N", help="for each variant (default: 3)")
    ablate.add_argument("--workers", type=int, metavar="N", help="runs at once (default: one for each core)")
    for training in (train, ablate):
        training.add_argument("--out", required=True, metavar="FOLDER")
        training.add_argument("--steps", type=int, help="default: the preset's or the study's")
        training.add_argument("--size", default="classroom", help="classroom (the default) or paper")

    evaluate = command("evaluate", _evaluate)
    evaluate.add_argument("corpus", help="a name or a path")
    evaluate.add_argument("--part", choices=["train", "dev", "test"], help="default: test")
    evaluate.add_argument("--times", metavar="MODEL", help="count word delays from this model's alignments")
    evaluate.add_argument("--errors", action="store_true", help="show each wrong transcript word by word")

    corpus = command("corpus", _corpus)
    corpus.add_argument("corpus", help="a name or a path")

    for listener in (transcribe, evaluate):
        listener.add_argument(
            "--model", help="a shipped name, a saved folder or a Hugging Face id (default: english)"
        )
        listener.add_argument("--int8", action="store_true", help="makes a large model faster on a CPU")
        listener.add_argument("--suppression", type=float, metavar="GAMMA", help="suppress weak attention")
        listener.add_argument(
            "--search", help="greedy, prefix, attention, joint, triggered, rescore or transducer"
        )
        listener.add_argument("--beam", type=int, help="hypotheses kept; for a CTC model, implies prefix")
        window = listener.add_argument_group("window, in encoder frames (default: the model's own)")
        window.add_argument("--chunk", type=int, help="chunk length; 1 gives a sliding window")
        window.add_argument("--left", type=int, help="frames seen before the chunk (default: all)")
        window.add_argument("--right", type=int, default=0, help="frames seen after it, again in every layer")
        window.add_argument("--peek", type=int, default=0, help="frames seen after it, once for all layers")
        window.add_argument("--history", default="keep", help="keep (the default), detach or recompute")
    for computing in (transcribe, evaluate, train, ablate):
        computing.add_argument("--device", help="default: a CUDA GPU if there is one, else cpu")
    for reporting in (transcribe, evaluate, corpus, command("list", _list)):
        reporting.add_argument("--json", action="store_true", help="print JSON, an object a line")
    return parser


def _lab(arguments: argparse.Namespace) -> int:
    """Open the course in JupyterLab."""
    from asrlab.course.lab import open_lab

    return open_lab(arguments.folder, arguments.port, browser=not arguments.no_browser)


def _export(arguments: argparse.Namespace) -> None:
    """Write student copies, solutions and the course as web pages. Files that exist are kept."""
    from asrlab.course.export import export

    for path in export(arguments.folder):
        print(path, flush=True)
    print(f"{arguments.folder} holds the whole course. To have a file written again, delete it.")


def _transcribe(arguments: argparse.Namespace) -> int:
    """Print a line of text for each audio file."""
    context, model, status = _context(arguments), _model(arguments), 0
    search = _search(arguments, model)
    for path in arguments.files:
        try:
            heard = model.transcribe(path, context, search)
        except (OSError, ValueError) as error:
            _complain(error)
            status = 1
            continue
        words = [
            asdict(word) | {"available": at} for word, at in zip(heard.words, heard.available, strict=True)
        ]
        as_json = {"path": path, "text": heard.text, "words": words}
        print(json.dumps(as_json) if arguments.json else heard.text, flush=True)
    return status


def _train(arguments: argparse.Namespace) -> None:
    """Train a preset into a folder, or resume the run that is there."""
    preset = asrlab.presets.preset(arguments.preset, arguments.size)
    if arguments.subwords is not None:
        preset = replace(preset, subwords=arguments.subwords)
    options = {"steps": arguments.steps, "seed": arguments.seed, "device": arguments.device}
    card = asrlab.train(preset, arguments.corpus, arguments.out, **options).card
    if asrlab.training.processes.rank():
        return
    print(f"Saved in {arguments.out}: {card['steps']:,} steps in {card['seconds']:.0f} s on {card['device']}")
    if card["skipped"]:
        _complain(f"{card['skipped']:,} times, an utterance was left out for having more letters than frames")


def _ablate(arguments: argparse.Namespace) -> int:
    """Train and score a study's variants, or resume that, and write its table and figure."""
    if len(arguments.corpus) > 1:
        raise ValueError("a study runs on one corpus")
    studies = [asrlab.studies.study(name, arguments.size) for name in arguments.studies]
    options = {name: getattr(arguments, name) for name in ("seeds", "steps", "device")}
    found = asrlab.ablate(studies, arguments.corpus[0], arguments.out, executor=arguments.workers, **options)
    print(*found, f"The figures and results.csv are in {arguments.out}", sep="\n\n")
    failed = [error for results in found for error in results.table.error if error]
    if failed:
        _complain(f"{len(failed)} of the runs failed, and the same command tries them again: {failed[0]}")
    return 1 if failed else 0


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on a corpus's test part."""
    from asrlab.models import report

    context, corpus = _context(arguments), asrlab.load_corpus(arguments.corpus)
    if arguments.part and arguments.part not in corpus.parts:
        raise ValueError(f"{corpus.name}: the corpus has no {arguments.part} part")
    model, began = _model(arguments), time.monotonic()
    search, times = (
        _search(arguments, model),
        asrlab.load(arguments.times, arguments.device) if arguments.times else None,
    )
    scores = asrlab.evaluate(
        model, corpus.parts[arguments.part] if arguments.part else corpus, context, search, times
    )
    if arguments.json:
        setting = {
            "context": context or model.config.context,
            "search": search,
            "elapsed": time.monotonic() - began,
        }
        print(json.dumps(report.as_json(scores, arguments.errors) | setting, default=asdict))
    else:
        print(report.as_text(scores, model, context, search, arguments.errors))
    if known := scores.trained_on:
        _complain(f"the model was trained on {len(known):,} of these recordings, such as {known[0]}")


def _corpus(arguments: argparse.Namespace) -> int:
    """Check and summarise a corpus."""
    corpus = asrlab.load_corpus(arguments.corpus)
    summary = asrlab.corpora.summarise(corpus)
    if arguments.json:
        parts = [name for name, part in corpus.parts.items() for _ in part]
        for one, seconds, part in zip(corpus.utterances, summary.seconds, parts, strict=True):
            row = {"audio": str(one.audio), "text": one.text, "seconds": seconds}
            print(json.dumps(row | {"speaker": one.speaker, "part": part}))
    else:
        print(summary)
    for problem in summary.problems:
        _complain(problem)
    return 1 if summary.problems else 0


def _list(arguments: argparse.Namespace) -> None:
    """Name the models, presets, studies and corpora."""
    names = {
        "models": asrlab.models.shipped_models(),
        "presets": list(asrlab.presets.PRESETS),
        "studies": list(asrlab.studies.STUDIES),
        "corpora": list(asrlab.corpora.CORPORA),
    }
    lines = [f"{kind}: {', '.join(found) or 'none'}" for kind, found in names.items()]
    print(json.dumps(names) if arguments.json else "\n".join(lines))


def _model(arguments: argparse.Namespace) -> Any:
    model = asrlab.load(arguments.model or asrlab.models.DEFAULT_MODEL, arguments.device, arguments.int8)
    return model if arguments.suppression is None else model.with_suppression(arguments.suppression)


def _context(arguments: argparse.Namespace) -> "asrlab.Context | None":
    window = (arguments.chunk, arguments.left, arguments.right, arguments.peek, arguments.history)
    return None if window == (None, None, 0, 0, "keep") else asrlab.Context(*window)


def _search(arguments: argparse.Namespace, model: Any) -> "asrlab.Search":
    search = model.config.searching(arguments.search)
    if arguments.beam is None:
        return search
    if arguments.search == "greedy":
        raise ValueError("greedy decoding has no beam; use --search prefix")
    return replace(search.with_a_beam(), beam=arguments.beam)


def _complain(problem: object) -> None:
    print("asrlab:", *str(problem).splitlines(), file=sys.stderr)
