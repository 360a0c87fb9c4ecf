"""`asrlab evaluate`."""

import json
import time
from argparse import Namespace
from dataclasses import asdict
from io import BytesIO
from typing import Any

import asrlab
from asrlab.commands.options import chosen_context, chosen_model, chosen_search, complain
from asrlab.files import must_be_new, write_atomically


def evaluate(arguments: Namespace) -> None:
    """Score a model on a corpus's test part."""
    corpus = asrlab.load_corpus(arguments.corpus)
    if arguments.part and arguments.part not in corpus.parts:
        raise ValueError(f"{corpus.name}: the corpus has no {arguments.part} part")
    utterances = corpus.parts[arguments.part] if arguments.part else corpus.for_scoring
    for path, kinds in [(arguments.table, (".csv", ".xlsx")), (arguments.plot, (".png", ".pdf"))]:
        if path:
            must_be_new(path, kinds)
    model = chosen_model(arguments)
    times = asrlab.load(arguments.times, arguments.device) if arguments.times else None
    search = chosen_search(arguments, model)
    if arguments.tune:
        search = asrlab.tune(model, corpus, search, chosen_context(arguments))
    (_sweep if arguments.plot else _score)(model, utterances, search, times, arguments)


def _score(model: Any, utterances: Any, search: Any, times: Any, arguments: Namespace) -> None:
    from asrlab.models import report

    context, began = chosen_context(arguments), time.monotonic()
    rival = asrlab.load(arguments.against, arguments.device) if arguments.against else None
    scores = asrlab.evaluate(model, utterances, context, search, times)
    extras = {
        "context": context or model.config.context,
        "search": search.named(),
        "elapsed": time.monotonic() - began,
    }
    lines = [report.as_text(scores, model, context, search, arguments.errors)]
    if rival is not None:
        other = asrlab.evaluate(rival, utterances)
        paired = asrlab.models.compare(scores, other)
        extras["against"] = report.as_json(other, errors=False) | {"difference": report.difference(paired)}
        lines += [f"against {arguments.against}: {other}", str(paired)]
    if arguments.json:
        lines = [json.dumps(report.as_json(scores, arguments.errors) | extras, default=asdict)]
    print(*lines, sep="\n")
    if arguments.table:
        asrlab.tables.write_table(scores.table, arguments.table)
    if known := scores.trained_on:
        complain(f"the model was trained on {len(known):,} of these recordings, such as {known[0].clip}")


def _sweep(model: Any, utterances: Any, search: Any, times: Any, arguments: Namespace) -> None:
    if arguments.chunk or arguments.against or arguments.errors:
        raise ValueError(
            "--plot tries each chunk size on one model, so it takes no --chunk, --against or --errors"
        )
    rest = (arguments.left, arguments.right, arguments.peek, arguments.history)
    contexts = [*(asrlab.Context(chunk, *rest) for chunk in asrlab.models.CHUNKS), asrlab.Context()]
    table, picture = asrlab.models.delay_against_error(model, utterances, contexts, search, times), BytesIO()
    if arguments.json:
        print(table.to_json(orient="records", lines=True), end="")
    else:
        shown = table[["chunk", "look_ahead_ms", "delay_ms", "delay_p90_ms", "timed_words", "wer", "cer"]]
        rates = dict.fromkeys(["wer", "cer"], "{:.1%}".format)
        print(
            shown.astype({"chunk": float}).to_string(
                index=False, formatters=rates, float_format="{:.0f}".format, na_rep="-"
            )
        )
        print(f"Delays count from {table.reference[0]}.")
    asrlab.views.plot_delay_against_error(table).savefig(
        picture, format=arguments.plot.suffix[1:].lower(), dpi=120
    )
    write_atomically(arguments.plot, picture.getvalue())
    if arguments.table:
        asrlab.tables.write_table(table, arguments.table)
    if known := table.trained_on[0]:
        complain(f"the model was trained on {known:,} of these recordings")
