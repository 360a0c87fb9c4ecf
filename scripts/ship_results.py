"""Copy finished studies from an `asrlab ablate` folder into data/results, and redraw their pictures.

    python scripts/ship_results.py [FOLDER...]

A study's rows replace those for the same corpus, and other corpora's stay.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from asrlab.ablation import figure_files
from asrlab.studies import MEETING, STUDIES, Results, read_results
from asrlab.studies.results import SHIPPED, key, read_every_corpus
from asrlab.views import plot_trade_offs

PAGE = Path(__file__).parents[1] / "docs/results.md"
NAMES = (*STUDIES, MEETING)


def ship(new: Results) -> None:
    path = SHIPPED / f"{new.name}.csv"
    old = read_every_corpus(path) if path.exists() else new
    table = pd.concat([old.table[~old.table.corpus.isin(new.table.corpus)], new.table])
    table = table.sort_values("corpus", kind="stable")
    details = {name: {**old.details, **new.details}[name] for name in map(key, table.to_dict("records"))}
    SHIPPED.mkdir(exist_ok=True)
    for name, content in replace(new, table=table, details=details).files().items():
        (SHIPPED / name).write_bytes(content)


def section(name: str) -> str:
    """Each corpus's figure, verdicts, command and cost."""
    lines = []
    for results in measured(name):
        corpus = results.table.corpus.iloc[0]
        lines += [
            f"![{name} on {corpus}: ours beside the paper's](results/{name}-{corpus}.png)\n",
            "| Claim | Verdict | Difference, with its 95% limits |\n|---|---|---|",
            *(f"| {' | '.join(row)} |" for row in results.verdicts.itertuples(index=False)),
            *([] if name == MEETING else [f"\n{cost(results)}"]),
            "",
        ]
    return "\n".join(lines[:-1]) or "Not measured."


def cost(results: Results) -> str:
    table, runs = results.table, results.table.drop_duplicates("run")
    options = f"--corpus {table.corpus.iloc[0]} --seeds {table.seed.nunique()} --steps {table.steps.max()}"
    options += "".join(f" --transfer-from {name}" for name in set(table.transfer_from) - {""})
    return (
        f"`asrlab ablate {results.name} {options} --out runs/studies` trains {len(runs)} models."
        f" Their times add up to {runs.train_seconds.sum() / 60:.0f} minutes."
        + " Earlier runs that have no row are not counted."
        * bool(table.earlier_steps.any())
    )


def measured(name: str) -> list[Results]:
    path = SHIPPED / f"{name}.csv"
    corpora = read_every_corpus(path).table.corpus.unique() if path.exists() else []
    return [read_results(name, corpus) for corpus in corpora]


def page() -> str:
    """docs/results.md, with what lies between each study's two comments written afresh."""
    return re.sub(
        r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{section(found[2])}\n{found[3]}",
        PAGE.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for path in (Path(folder) / f"{name}.csv" for folder in sys.argv[1:] for name in NAMES):
        if path.exists():
            ship(read_results(path))
    PAGE.with_suffix("").mkdir(exist_ok=True)
    for results in (results for name in NAMES for results in measured(name)):
        picture = PAGE.with_suffix("") / f"{results.name}-{results.table.corpus.iloc[0]}.png"
        picture.write_bytes(figure_files(results)[f"{results.name}.png"])
    plot_trade_offs("streaming-designs").savefig(PAGE.with_name("streaming-designs.png"), dpi=120)
    PAGE.write_text(page(), encoding="utf-8")
