"""Several evaluations side by side: two models, or one model under many windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from asrlab.corpora import Source, Utterance
from asrlab.masks import Context
from asrlab.metrics import ErrorRate, Interval, paired_interval
from asrlab.models.evaluation import Evaluation, evaluate, to_score, with_word_times
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

if TYPE_CHECKING:
    import pandas as pd

CHUNKS = (1, 2, 4, 8, 16, 32)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The first's rates minus the second's, as fractions, with 95% limits over the choice of utterances.

    That is about these two models. Whether one *method* is better takes several seeds: a study.
    """

    wer: Interval
    cer: Interval
    better: int  # utterances on which the first has fewer wrong characters
    worse: int

    def __repr__(self) -> str:
        def line(name: str, mean: float, low: float, high: float) -> str:
            verdict = "lower" if high < 0 else "higher" if low > 0 else "within noise"
            limits = f"95% limits {100 * low:+.2f} to {100 * high:+.2f}"
            return f"{name} {100 * mean:+.2f} points, {limits}: {verdict}"

        counts = f"better on {self.better:,} utterances, worse on {self.worse:,}"
        return "\n".join([line("WER", *self.wer), line("CER", *self.cer), counts])


def compare(first: Evaluation, second: Evaluation) -> Comparison:
    """A paired test of two evaluations on the same utterances."""
    if first.references != second.references:
        raise ValueError("a paired comparison needs the same utterances, in the same order")

    def interval(one: ErrorRate, other: ErrorRate) -> Interval:
        differences = np.subtract(one.utterance_errors, other.utterance_errors)
        # Two seeds that agree leave only the utterances' noise, which one utterance cannot show.
        return paired_interval([differences] * min(2, len(differences)), one.utterance_lengths)

    signs = np.sign(np.subtract(first.cer.utterance_errors, second.cer.utterance_errors))
    counts = int((signs < 0).sum()), int((signs > 0).sum())
    return Comparison(interval(first.wer, second.wer), interval(first.cer, second.cer), *counts)


def delay_against_error(
    model: Recogniser,
    corpus: "Source | Sequence[Utterance]",
    contexts: Sequence[Context] | None = None,
    search: Search | str | None = None,
    times: Recogniser | None = None,
) -> "pd.DataFrame":
    """A row for each window; by default, chunks of 1 to 32 frames and full attention.

    Delays count from the aligner `times`; without one, from the corpus's word times; and without those,
    from the model's own alignments. The column `reference` says which.
    """
    import pandas as pd

    contexts = contexts or [*map(Context, CHUNKS), Context()]
    if not any(map(model.streams, contexts)):
        raise ValueError("this model does not stream under these windows, so it has no delay to measure")
    utterances, source = to_score(corpus), "the corpus's times"
    if times is not None or not any(one.words for one in utterances):
        utterances, source = with_word_times(utterances, times or model)
    rows = []
    for context in contexts:
        scores = evaluate(model, utterances, context, search)
        delay = scores.delay
        rows.append(
            {
                **{name: getattr(context, name) for name in ("chunk", "left", "right", "peek")},
                "look_ahead_ms": model.look_ahead(context, search).mean_ms,
                "delay_ms": 1000 * delay.median if delay else np.nan,
                "delay_p90_ms": 1000 * delay.p90 if delay else np.nan,
                "timed_words": len(delay.seconds) if delay else 0,
                "wer": float(scores.wer),
                "cer": float(scores.cer),
                "trained_on": len(scores.trained_on or ()),
                "reference": source,
            }
        )
    return pd.DataFrame(rows).astype({"chunk": "Int64", "left": "Int64"})
