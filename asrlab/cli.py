"""The `asrlab` command: its options, and how it ends. `commands` does the work."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import asrlab
from asrlab import commands

_CORPUS = "a name, a manifest or a folder"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: commands.complain(message)
            return arguments.run(arguments) or 0
    except BrokenPipeError:  # as in `asrlab corpus an4 --json | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, ValueError, FloatingPointError) as error:
        commands.complain(error)
        return 1
    except MemoryError:
        commands.complain("out of memory")
        return 1
    except KeyboardInterrupt:
        resumes = arguments.run in (commands.train, commands.ablate, commands.export)
        commands.complain("stopped; the same command resumes" if resumes else "stopped")
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("asrlab", description=asrlab.__doc__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int | None], name: str = "") -> argparse.ArgumentParser:
        added = subcommands.add_parser(name or run.__name__, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    lab = command(commands.lab)
    lab.add_argument("folder", nargs="?", type=Path, help="for the notebooks (default: ./asrlab-course)")
    lab.add_argument("--port", type=int, help="default: 8888, or the next one free")
    lab.add_argument("--no-browser", action="store_true", help="only print the address")

    command(commands.export).add_argument("folder", type=Path, metavar="FOLDER")

    transcribe = command(commands.transcribe)
    transcribe.add_argument("files", nargs="+", metavar="FILE")

    align = command(commands.align)
    align.add_argument("file", metavar="FILE")
    align.add_argument("text", type=Path, metavar="TEXT_FILE", help="what is said, in UTF-8")
    for writing, default in [(transcribe, "txt"), (align, "ctm")]:
        kinds = ["txt", "json", "ctm", "srt", "vtt", "textgrid"]
        writing.add_argument("--format", type=str.lower, choices=kinds, default=default)
        writing.add_argument("--out", type=Path, metavar="FOLDER", help="write a new file there for each")

    label = command(commands.label)
    label.add_argument(
        "audio", metavar="AUDIO", help="a folder of recordings, or a manifest that needs no text"
    )
    label.add_argument("--out", required=True, type=Path, metavar="NEW.jsonl")

    meeting = command(commands.meeting)
    meeting.add_argument("files", nargs="+", metavar="FILE", help="one from each device")
    meeting.add_argument("--speakers", type=int, metavar="N", help="how many there are (default: estimated)")

    corpus = command(commands.corpus)
    corpus.add_argument("corpus", help=_CORPUS)
    corpus.add_argument("--split", type=Path, metavar="NEW.jsonl", help="write it with dev and test parts")
    corpus.add_argument("--share", type=float, default=0.1, help="of each part held out (default: 0.1)")

    train = command(commands.train)
    train.add_argument("preset", help="a preset or, with --fine-tune, a model")
    train.add_argument("--corpus", action="append", required=True, help=f"{_CORPUS}; may repeat")
    train.add_argument("--fine-tune", action="store_true", help="go on from that model's weights")
    train.add_argument("--subwords", type=int, metavar="N", help="learn N subwords in place of characters")
    train.add_argument("--dictionary", metavar="FILE", help="pronunciations, for an HMM preset")
    train.add_argument("--shard", action="store_true", help="under torchrun, share the model out too (FSDP)")

    lm = command(commands.lm)
    lm.add_argument("sources", nargs="+", metavar="TEXT", help="a file with a sentence a line, or a corpus")
    lm.add_argument("--out", required=True, type=Path, metavar="NEW.npz", help="or .arpa, for an n-gram")
    lm.add_argument("--kind", default="ngram", choices=["ngram", "lstm", "transformer"])
    lm.add_argument("--order", type=int, help="of an n-gram (default: 3)")
    lm.add_argument("--prune", type=int, metavar="N", help="drop trigrams and longer seen N times or fewer")
    lm.add_argument("--steps", type=int, help="of a network (default: 2000)")
    lm.add_argument("--model", help="a recogniser whose subwords a network is to predict")
    for seeded in (corpus, train, lm):
        seeded.add_argument("--seed", type=int, default=0)

    ablate = command(commands.ablate)
    ablate.add_argument("studies", nargs="+", metavar="STUDY", help="several share their baselines")
    ablate.add_argument("--corpus", action="append", required=True, help=_CORPUS)
    for name, what in [("unlabelled", "recordings with no transcripts"), ("text", "a file of sentences")]:
        ablate.add_argument(f"--{name}", action="append", default=[], help=f"{what}; may repeat")
    ablate.add_argument("--transfer-from", metavar="CORPUS", help="as in another language")
    ablate.add_argument("--model", help="the recogniser of the study meeting (default: english)")
    ablate.add_argument("--seeds", type=int, default=3, metavar="N", help="for each variant (default: 3)")
    ablate.add_argument("--workers", type=int, metavar="N", help="runs at once (default: one for each core)")
    for training in (train, ablate):
        training.add_argument("--out", required=True, metavar="FOLDER")
        training.add_argument("--steps", type=int, help="default: the preset's or the study's")
        training.add_argument("--size", default="classroom", help="classroom (the default) or paper")

    evaluate = command(commands.evaluate)
    evaluate.add_argument("corpus", help=_CORPUS)
    evaluate.add_argument("--part", choices=["train", "dev", "test"], help="default: test")
    evaluate.add_argument("--times", metavar="MODEL", help="count word delays from this model's alignments")
    evaluate.add_argument(
        "--tune", action="store_true", help="first weigh the language model on the dev part"
    )
    evaluate.add_argument("--errors", action="store_true", help="show each wrong transcript word by word")
    evaluate.add_argument("--table", type=Path, metavar="NEW.csv", help="each utterance's errors; or .xlsx")
    evaluate.add_argument(
        "--against", metavar="MODEL", help="compare with this model, under its own defaults"
    )
    evaluate.add_argument(
        "--plot", type=Path, metavar="NEW.png", help="delay against error, by chunk; or .pdf"
    )

    capacity = command(commands.capacity)
    capacity.add_argument("--budget", type=float, metavar="MS", help="for look-ahead and compute together")
    capacity.add_argument("--apart", action="store_true", help="decode the streams one at a time")

    for listener in (transcribe, align, label, meeting, evaluate, capacity):
        _add_model_options(listener, searches=listener is not align)
    for computing in (transcribe, align, label, meeting, evaluate, capacity, train, lm, ablate):
        computing.add_argument("--device", help="default: a CUDA GPU if there is one, else cpu")
    for reporting in (
        transcribe,
        align,
        meeting,
        evaluate,
        capacity,
        corpus,
        command(commands.names, "list"),
    ):
        reporting.add_argument("--json", action="store_true", help="print JSON, an object a line")
    return parser


def _add_model_options(parser: argparse.ArgumentParser, searches: bool) -> None:
    parser.add_argument(
        "--model", help="a shipped name, a saved folder or a Hugging Face id (default: english)"
    )
    parser.add_argument("--language", metavar="CODE", help="for a multilingual model")
    parser.add_argument("--int8", action="store_true", help="makes a large model faster on a CPU")
    parser.add_argument("--suppression", type=float, metavar="GAMMA", help="suppress weak attention")
    if searches:
        parser.add_argument(
            "--search",
            help="greedy, prefix, attention, joint, triggered, incremental, rescore, transducer or graph",
        )
        parser.add_argument("--beam", type=int, help="hypotheses kept; for a CTC model, implies prefix")
        parser.add_argument(
            "--margin", type=float, metavar="NATS", help="drop those this far behind the best"
        )
        lm = parser.add_argument_group("language model (default: the model's own, if it has one)")
        lm.add_argument("--lm", help="english, an ARPA or .npz file, or none")
        lm.add_argument("--lm-weight", type=float, metavar="WEIGHT")
        lm.add_argument("--bonus", type=float, metavar="NATS", help="for each token; in a graph, each word")
        lm.add_argument("--route", choices=["fusion", "rescore", "compiled"], help="how it is applied")
    window = parser.add_argument_group("window, in encoder frames (default: the model's own)")
    window.add_argument("--chunk", type=int, help="chunk length; 1 gives a sliding window")
    window.add_argument("--left", type=int, help="frames seen before the chunk (default: all)")
    window.add_argument("--right", type=int, default=0, help="frames seen after it, again in every layer")
    window.add_argument("--peek", type=int, default=0, help="frames seen after it, once for all layers")
    window.add_argument("--history", default="keep", help="keep (the default), detach or recompute")
