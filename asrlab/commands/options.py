"""From the options that several commands share to the library's values."""

import sys
from argparse import Namespace
from dataclasses import replace

import asrlab


def chosen_model(arguments: Namespace) -> "asrlab.models.Recogniser":
    model = asrlab.load(arguments.model or asrlab.models.DEFAULT_MODEL, arguments.device, arguments.int8)
    model = model if arguments.language is None else model.speaking(arguments.language)
    return model if arguments.suppression is None else model.with_suppression(arguments.suppression)


def chosen_context(arguments: Namespace) -> "asrlab.Context | None":
    window = (arguments.chunk, arguments.left, arguments.right, arguments.peek, arguments.history)
    return None if window == (None, None, 0, 0, "keep") else asrlab.Context(*window)


def chosen_search(arguments: Namespace, model: "asrlab.models.Recogniser") -> "asrlab.Search":
    search = model.config.searching(arguments.search)
    if arguments.search == "greedy" and (arguments.beam is not None or arguments.lm not in (None, "none")):
        raise ValueError("greedy decoding has no beam and no language model; use --search prefix")
    if arguments.lm is not None:
        search = search.with_lm(None if arguments.lm == "none" else arguments.lm)
    if arguments.route == "compiled":
        search = search.by("graph")
    given = {name: getattr(arguments, name) for name in ("beam", "margin", "bonus", "lm_weight", "route")}
    given = {name: value for name, value in given.items() if value is not None}
    if search.lm is None and {"lm_weight", "route"} & set(given):
        raise ValueError("--lm-weight and --route are about a language model; name one with --lm")
    if search.lm is not None:
        asrlab.load_lm(search.lm)  # so that a bad file is reported once, and at once
    return model.config.searching(replace(search.with_a_beam(), **given) if given else search)


def complain(problem: object) -> None:
    print("asrlab:", "; ".join(str(problem).splitlines()), file=sys.stderr)
