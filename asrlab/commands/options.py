"""From the options that several commands share to the library's values."""

import sys
from argparse import Namespace
from dataclasses import replace

import asrlab


def chosen_model(arguments: Namespace) -> "asrlab.models.Recogniser":
    model = asrlab.load(arguments.model or asrlab.models.DEFAULT_MODEL, arguments.device, arguments.int8)
    return model if arguments.suppression is None else model.with_suppression(arguments.suppression)


def chosen_context(arguments: Namespace) -> "asrlab.Context | None":
    window = (arguments.chunk, arguments.left, arguments.right, arguments.peek, arguments.history)
    return None if window == (None, None, 0, 0, "keep") else asrlab.Context(*window)


def chosen_search(arguments: Namespace, model: "asrlab.models.Recogniser") -> "asrlab.Search":
    search = model.config.searching(arguments.search)
    if arguments.beam is None:
        return search
    if arguments.search == "greedy":
        raise ValueError("greedy decoding has no beam; use --search prefix")
    return replace(search.with_a_beam(), beam=arguments.beam)


def complain(problem: object) -> None:
    print("asrlab:", "; ".join(str(problem).splitlines()), file=sys.stderr)
