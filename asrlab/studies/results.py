"""A study's results, and their files: a CSV with a row for each run, and the details beside it."""

import gzip
import json
import os
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from asrlab.paths import DATA
from asrlab.studies import report, verdicts
from asrlab.studies.values import CONTROL, Claim, Metric, Study
from asrlab.tables import csv_bytes, read_csv

VERSION = 1
DETAILS = ".json.gz"
SHIPPED = DATA / "results"
SPEAKER_MEASURES = ("speaker_probe", "speaker_spread")
COLUMNS: dict[str, Any] = {
    **{"variant": str, "corpus": str, "seed": int, "params": "Int64", "wer": float, "cer": float},
    **{"version": int, "config": str, "steps": int, "device": str, "status": str},
    **{"dev_wer": float, "dev_cer": float, "leaked": "Int64", "skipped": "Int64", "train_seconds": float},
    **dict.fromkeys(["look_ahead_ms", "word_delay_ms", "rtf", "encoder_rtf"], float),
    **dict.fromkeys(["suppressed_first", "suppressed_last", "paper", "paper_look_ahead_ms"], float),
    **dict.fromkeys(["source", "study", "baseline", "series", "data", "run", "error"], str),
    **dict.fromkeys(["start_error_ms", "end_error_ms", "lag_ms", "speaker_probe", "speaker_spread"], float),
    **{"earlier_steps": "Int64", "transfer_from": str},
    **dict.fromkeys(["mer", "dev_mer", "miscounted"], float),
}


class Heading(NamedTuple):
    """What results keep of a study."""

    name: str
    about: str
    metric: Metric
    claims: Sequence[Claim]


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """All that a figure needs, so that saved results open without the study that made them.

    Attributes:
        table: a row for each run. docs/studies.md describes the columns.
        details: by `key`, each run's errors for every test utterance, what it suppressed, and its `voices`.
    """

    name: str
    about: str
    metric: Metric
    claims: Sequence[Claim]
    table: pd.DataFrame
    details: Mapping[str, Any]

    @classmethod
    def of(cls, study: Study | Heading, runs: Sequence[Mapping[str, Any]]) -> Self:
        rows = [run["row"] | {"version": VERSION, "study": study.name} for run in runs]
        details = {key(run["row"]): dict(run["details"]) for run in runs}
        if not any(claim.measure in SPEAKER_MEASURES for claim in study.claims):
            for own in details.values():
                own.pop("voices", None)
        return cls(study.name, study.about, study.metric, study.claims, _typed(pd.DataFrame(rows)), details)

    def files(self) -> dict[str, bytes]:
        head = {"version": VERSION, "study": self.name, "about": self.about, "metric": self.metric}
        content = head | {"claims": [asdict(claim) for claim in self.claims], "runs": self.details}
        packed = gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)
        return {self.name + DETAILS: packed, f"{self.name}.csv": csv_bytes(self.table)}

    def only(self, variants: Collection[str] | None = None, seeds: Collection[int] | None = None) -> Self:
        """These variants with their baselines, and these seeds; None keeps all."""
        table = self.table if seeds is None else self.table[self.table.seed.isin(list(seeds))]
        if variants is None:
            return replace(self, table=table)
        if unknown := set(variants) - set(self.variants):
            raise ValueError(
                f"{self.name}: there is no variant {min(unknown)!r}; choose from {self.variants}"
            )
        kept = {*variants, *self.table.baseline[self.table.variant.isin(list(variants))]}
        claims = [claim for claim in self.claims if {claim.lower, claim.higher} <= kept]
        return replace(self, table=table[table.variant.isin(kept)], claims=claims)

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(self.table.variant))

    @cached_property
    def runs(self) -> dict[str, dict[int, dict[str, Any]]]:
        """By variant and seed, each run that was scored: its row, and its "details"."""
        if self.table.corpus.nunique() > 1:
            raise ValueError(f"{self.name}: choose one of the corpora {sorted(set(self.table.corpus))}")
        runs: dict[str, dict[int, dict[str, Any]]] = {name: {} for name in self.variants}
        for row in self.table[self.table.status != "failed"].to_dict("records"):
            runs[row["variant"]][row["seed"]] = row | {"details": self.details[key(row)]}
        return runs

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each variant, in percent: its rate, and its change from its baseline with 95% limits."""
        return verdicts.summary(self)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each claim, and one for the control: agrees, disagrees or unresolved, and why."""
        return verdicts.verdicts(self)

    @property
    def best(self) -> str:
        """The variant to go on with. It is chosen on the development part, never on the test part."""
        return str(self.summary.dev.idxmin())

    @property
    def learned(self) -> pd.DataFrame:
        """The table without the control, or any variant that never learned in some run."""
        out = {CONTROL, *self.table.variant[self.table.status == "unlearned"]}
        return self.table[~self.table.variant.isin(out) & (self.table.status != "failed")]

    def front(self, cost: str) -> list[str]:
        """The Pareto front, cheapest first: the variants with fewer errors than any that costs less.

        `cost` is a column, such as "word_delay_ms" or "rtf". Both are means over seeds, so noise has a say.
        """
        means = self.learned.groupby("variant", sort=False)[[cost, self.metric]].mean().dropna()
        rates = means.sort_values([cost, self.metric])[self.metric]
        return list(rates.index[~(rates >= rates.cummin().shift())])

    def by_group(self, kind: str, column: str) -> pd.DataFrame:
        """Percent, averaged over seeds: by variant, and by each of the "languages" or numbers of "speakers".

        `column` is one of `Evaluation.by_language` or `by_speakers`.
        """
        found = {
            name: [run["details"].get(kind, {}).get(column, {}) for run in runs.values()]
            for name, runs in self.runs.items()
        }
        return 100 * pd.DataFrame([pd.DataFrame(own).mean().rename(name) for name, own in found.items()])

    def __repr__(self) -> str:
        return report.as_text(self)


def key(row: Mapping[str, Any]) -> str:
    return f"{row['config']}-{row['data']}-{row['seed']}"


def read_results(source: str | os.PathLike[str], corpus: str | None = None) -> Results:
    """A shipped study's results by its name, or any study's by its CSV file or its folder.

    Of several corpora, the one named, or else the first.
    """
    shipped = sorted(path.stem for path in SHIPPED.glob("*.csv"))
    path = SHIPPED / f"{source}.csv" if source in shipped else Path(source).expanduser()
    path = path / "results.csv" if path.is_dir() else path
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file, and not a shipped study ({', '.join(shipped)})")
    results = read_every_corpus(path)
    corpora = list(dict.fromkeys(results.table.corpus))
    if corpus is not None and corpus not in corpora:
        raise ValueError(f"{results.name}: not measured on {corpus}, only on {', '.join(corpora)}")
    return replace(results, table=results.table[results.table.corpus == (corpus or corpora[0])])


def read_every_corpus(path: Path) -> Results:
    table = read_csv(path)
    try:
        if later := set(table.get("version", ())) - {"", str(VERSION)}:
            raise ValueError(f"format version {min(later)}, but this asrlab reads {VERSION}; upgrade it")
        if missing := [name for name in COLUMNS if name not in table]:
            raise ValueError(f"not a study's results: there is no column {missing[0]!r}")
        table = _typed(table)
        if table.duplicated(["variant", "corpus", "seed", "study"]).any():
            raise ValueError("a variant has two rows for one seed")
        if len(studies := sorted(set(table.study))) != 1:
            raise ValueError(f"it holds {len(studies)} studies, not one; read a study's own CSV file")
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from None
    return _with_details(table, path.parent / (Path(studies[0]).name + DETAILS))


def _with_details(table: pd.DataFrame, path: Path) -> Results:
    if not os.path.isfile(path):  # noqa: PTH113, which raises for an odd name
        raise FileNotFoundError(f"{path}: this file must stand beside the table")
    packed = path.read_bytes()
    try:
        saved = json.loads(gzip.decompress(packed))
        claims = [Claim(**claim) for claim in saved["claims"]]
        results = Results(saved["study"], saved["about"], saved["metric"], claims, table, saved["runs"])
        for _, rows in table.groupby("corpus"):
            repr(replace(results, table=rows))  # a report reads all that is saved, so damage shows here
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        EOFError,
        OSError,
        zlib.error,
    ) as error:
        raise ValueError(f"{path}: damaged, or not from the same runs as its table ({error!r})") from None
    return results


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    columns = {name: table[name] for name in table}  # a reader's own columns stay
    for name, kind in COLUMNS.items():
        cells = columns.get(name, pd.Series(None, table.index, object))
        try:
            columns[name] = cells.fillna("").astype(str) if kind is str else pd.to_numeric(cells).astype(kind)
        except (ValueError, TypeError) as error:
            raise ValueError(f"in the column {name}: {error}") from None
    return pd.DataFrame(columns)[[*COLUMNS, *(name for name in table if name not in COLUMNS)]]
