"""An evaluation for people to read, or for programs."""

import math
from dataclasses import asdict
from typing import Any

from asrlab.corpora.text import CHANGE
from asrlab.masks import Window
from asrlab.metrics import MarkedWord
from asrlab.models.comparison import Comparison
from asrlab.models.evaluation import Evaluation
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search
from asrlab.models.timing import triggered_delay_ms

_EDITS = ("substitutions", "deletions", "insertions")


def as_text(
    scores: Evaluation, model: Recogniser, context: Window | None, search: Search, errors: bool
) -> str:
    look_ahead = str(model.look_ahead(context, search))
    if (papers := triggered_delay_ms(model.config, context, search)) is not None:
        look_ahead += f" ({papers:,} ms as the triggered-attention paper counts)"
    lines = [
        *(side_by_side(marks) for marks in scores.alignments if errors and _any_wrong(marks)),
        *([f"commonest: {_commonest(scores)}"] if errors and scores.wer.errors else []),
        str(scores),
        "word errors: " + ", ".join(f"{kind} {getattr(scores.wer, kind):,}" for kind in _EDITS),
        *(table.to_string(float_format="{:.1%}".format) for table in _groups(scores).values()),
        f"search: {search.method}" + (f", beam {search.beam}" if search.method != "greedy" else ""),
        *([f"language model: {lm_settings(search)}"] if search.lm is not None else []),
        f"look-ahead: {look_ahead}",
        *([f"word delay: {scores.delay}"] if scores.delay else []),
        f"real-time factor: {scores.real_time_factor:.2g}",
    ]
    return "\n".join(lines)


def lm_settings(search: Search) -> str:
    return f"{search.named().lm}, route {search.route}, weight {search.lm_weight:g}, bonus {search.bonus:g}"


def as_json(scores: Evaluation, errors: bool) -> dict[str, Any]:
    delay = scores.delay
    return {
        "wer": float(scores.wer),
        "cer": float(scores.cer),
        "utterances": len(scores.references),
        **{kind: getattr(scores.wer, kind) for kind in _EDITS},
        "words": scores.wer.reference_length,
        "trained_on": None if scores.trained_on is None else [str(one.clip) for one in scores.trained_on],
        "seconds": scores.seconds,
        "real_time_factor": scores.real_time_factor,
        "delay": delay
        and {
            "median": delay.median,
            "p90": delay.p90,
            "words": len(delay.seconds),
            "reference": delay.reference,
        },
        **{name: table.to_dict("index") for name, table in _groups(scores).items()},
        **({"alignments": [list(map(asdict, marks)) for marks in scores.alignments]} if errors else {}),
    }


def difference(paired: Comparison) -> dict[str, Any]:
    limits = {name: getattr(paired, name)._asdict() for name in ("wer", "cer")}
    finite = {name: {k: None if math.isnan(v) else v for k, v in own.items()} for name, own in limits.items()}
    return finite | {"better": paired.better, "worse": paired.worse}


def side_by_side(marks: list[MarkedWord]) -> str:
    """Three lines: what was said, what was heard, and S, D or I under each mistake."""
    rows = [
        (mark.reference, mark.hypothesis, "" if mark.kind == "correct" else mark.kind[0].upper())
        for mark in marks
    ]
    columns = [("said: ", "heard:", ""), *rows]
    lines = (" ".join(column[n].ljust(max(map(len, column))) for column in columns) for n in range(3))
    return "\n".join(line.rstrip() for line in lines)


def _groups(scores: Evaluation) -> dict[str, Any]:
    """The tables by language and by number of speakers, where they say more than the totals."""
    varies = {
        "by_language": len({one.language for one in scores.utterances}) > 1
        or scores.mer.reference_length != scores.wer.reference_length,
        "by_speakers": any(CHANGE in text for text in scores.references),
    }
    return {name: getattr(scores, name) for name, shown in varies.items() if shown}


def _commonest(scores: Evaluation) -> str:
    counted = scores.mistakes.most_common(8)
    return ", ".join(
        f"{mark.reference or '∅'} → {mark.hypothesis or '∅'} ({count})" for mark, count in counted
    )


def _any_wrong(marks: list[MarkedWord]) -> bool:
    return any(mark.kind != "correct" for mark in marks)
