"""What a study's runs show: each variant against its baseline, and a verdict on each claim."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from asrlab.metrics import Interval, paired_interval
from asrlab.studies.values import CONTROL, Claim

if TYPE_CHECKING:
    from asrlab.studies.results import Results

AGREES, DISAGREES, UNRESOLVED = "agrees", "disagrees", "unresolved"
_ALIKE = 0.1  # as a share of the other's rate


def difference(results: "Results", claim: Claim) -> tuple[Interval, float]:
    """`lower` minus `higher` over the seeds that both have, and `higher`'s mean. Rates are in percent."""
    pairs = _pairs(results, claim)
    if not pairs:
        return Interval(math.nan, math.nan, math.nan), math.nan
    if claim.measure is None:
        counts = np.array([[run["details"][results.metric]["errors"] for run in pair] for pair in pairs])
        lengths = np.array(pairs[0][0]["details"][results.metric]["lengths"]) / 100
        if len(lengths) == 1:  # in simulated rooms, each seed has speech of its own
            counts, lengths = (
                np.array([[[run[results.metric]] for run in pair] for pair in pairs]),
                np.full(1, 0.01),
            )
    else:
        columns = [claim.measure] * 2 if isinstance(claim.measure, str) else claim.measure
        if unknown := set(columns) - set(results.table):
            raise ValueError(f"{results.name}: the results have no column {min(unknown)!r}")
        counts = np.array([[[run[name]] for run, name in zip(pair, columns, strict=True)] for pair in pairs])
        lengths = np.ones(1)
    own, other = counts.swapaxes(0, 1)
    return paired_interval(own - other, lengths), paired_interval(other, lengths).mean


def summary(results: "Results") -> pd.DataFrame:
    about, rows = results.table.drop_duplicates("variant").set_index("variant"), []
    for name, runs in results.runs.items():
        baseline = about.baseline[name]
        change, other = difference(results, Claim("", name, baseline))
        same_source = about.source.get(baseline) == about.source[name]
        rows.append(
            {
                "seeds": len(runs),
                results.metric: _percent([run[results.metric] for run in runs.values()]),
                "dev": _percent([run[f"dev_{results.metric}"] for run in runs.values()]),
                **dict(zip(("change", "low", "high"), change, strict=True)),
                "baseline": baseline,
                "baseline_rate": other,
                "paper": about.paper[name],
                "paper_baseline": about.paper.get(baseline, math.nan) if same_source else math.nan,
                "unlearned": sum(run["status"] == "unlearned" for run in runs.values()),
                "failed": int((results.table.variant == name).sum()) - len(runs),
            }
        )
    return pd.DataFrame(rows, pd.Index(results.variants, name="variant"))


def verdicts(results: "Results") -> pd.DataFrame:
    claims = list(results.claims)
    for baseline in results.table.baseline[results.table.variant == CONTROL][:1]:
        claims.append(Claim("The crippled control must come out worse.", baseline, CONTROL))
    rows = [(claim.text, *_judge(results, claim)) for claim in claims]
    return pd.DataFrame(rows, columns=["claim", "verdict", "evidence"])


def _judge(results: "Results", claim: Claim) -> tuple[str, str]:
    (mean, low, high), other = difference(results, claim)
    if math.isnan(mean):
        return UNRESOLVED, "not measured"
    if claim.measure is None:
        evidence = f"{other + mean:.1f} against {other:.1f}: {mean:+.1f}"
        evidence += "" if math.isnan(low) else f" [{low:+.1f}, {high:+.1f}]"
    else:
        form = ".0f" if max(abs(other), abs(other + mean)) >= 10 else ".2g"
        evidence = f"{other + mean:{form}} against {other:{form}}: {mean:+{form}}"
        evidence += "" if math.isnan(low) else f" [{low:+{form}}, {high:+{form}}]"
    evidence = evidence.replace("-", "−")
    runs = [run for pair in _pairs(results, claim) for run in pair if run["variant"] != CONTROL]
    if any(run["status"] == "unlearned" for run in runs):
        return UNRESOLVED, f"{evidence}, but a run never learned"
    if math.isnan(low):
        return UNRESOLVED, f"{evidence}, from one seed"
    if claim.alike:
        margin = _ALIKE * other
        holds, fails = -margin < low <= high < margin, low > margin or high < -margin
    else:
        holds, fails = high < 0, low > 0
    return AGREES if holds else DISAGREES if fails else UNRESOLVED, evidence


def _pairs(results: "Results", claim: Claim) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    lower, higher = (results.runs.get(name, {}) for name in (claim.lower, claim.higher))
    return [(run, higher[seed]) for seed, run in lower.items() if seed in higher]


def _percent(rates: list[float]) -> float:
    return 100 * sum(rates) / len(rates) if rates else math.nan
