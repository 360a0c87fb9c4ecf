"""A study's results in words."""

import math
import textwrap
from typing import TYPE_CHECKING

from asrlab.studies.values import CONTROL

if TYPE_CHECKING:
    from asrlab.studies.results import Results


def as_text(results: "Results") -> str:
    if results.table.empty:
        return heading(results)
    shown = results.summary[["seeds", results.metric, "dev", "change", "low", "high", "paper"]].copy()
    shown.loc[results.summary.baseline == shown.index, ["change", "low", "high"]] = math.nan
    table = (
        shown.dropna(axis=1, how="all").rename_axis(None).to_string(float_format="{:.1f}".format, na_rep="")
    )
    cautions = (f"warning: {warning}" for warning in warnings(results))
    return "\n".join([heading(results), table, *verdict_lines(results, 110), *cautions])


def heading(results: "Results") -> str:
    table = results.table
    if table.empty:
        return f"{results.name}: no run has ended yet"
    seeds, steps = table.seed.nunique(), table.steps.max()
    return (
        f"{results.name} on {table.corpus.iloc[0]}: {seeds} seed{'s' * (seeds > 1)}"
        + f" of {steps:,} steps" * bool(steps)
    )


def verdict_lines(results: "Results", width: int) -> list[str]:
    return [
        textwrap.fill(f"{verdict:10}  {claim} ({evidence})", width, subsequent_indent=" " * 12)
        for claim, verdict, evidence in results.verdicts.itertuples(index=False)
    ]


def warnings(results: "Results") -> list[str]:
    """What a reader must know before trusting the numbers."""
    table, found = results.table, []
    unlearned = table[(table.status == "unlearned") & (table.variant != CONTROL)].variant
    if len(unlearned):
        counts = (f"{name} ({count})" for name, count in unlearned.value_counts(sort=False).items())
        found.append(f"runs that never learned: {'; '.join(counts)}")
    for error, runs in table[table.status == "failed"].groupby("error", sort=False):
        found.append(f"{len(runs)} failed, of {'; '.join(runs.variant.unique())}: {error}")
    if leaked := table.leaked.fillna(0).to_numpy(int).max(initial=0):
        found.append(f"{leaked:,} of the test recordings are also in the training part")
    return found
