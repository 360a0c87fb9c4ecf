import csv
import os
import re
from pathlib import Path

import pytest

from asrlab.studies import CONTROL, MEETING, STUDIES, read_results, study
from asrlab.studies.job import config_hash
from asrlab.studies.meetings import CLAIMS, SETUPS
from asrlab.views import StudyViewer

PUBLISHED = Path(os.environ.get("ASRLAB_DATA", "corpora")).parent / "published.csv"
IN_PROSE = {"hmm-to-e2e", "language-models", "1910.07204", "2005.09684", "2006.01712"}  # not in that table
IN_PROSE |= {"semi-supervised", "2008.05086", "2006.10414"}
CORPORA = {"multilingual": "six-languages", "code-switching": "six-languages"}
ONE_SEED = {"multilingual"}


@pytest.mark.parametrize("name", STUDIES)
def test_the_results_are_of_the_study_as_it_stands(name):
    results, defined = read_results(name, CORPORA.get(name, "an4")), study(name)
    assert (list(results.claims), results.about) == (list(defined.claims), defined.about)
    assert results.variants == [variant.name for variant in defined.rows]
    for variant in defined.rows:
        runs = results.runs[variant.name].values()
        assert len(runs) >= (1 if name in ONE_SEED else 3)
        assert {run["config"] for run in runs} == {config_hash(variant.preset, variant.lineage)}
        for run in runs:
            errors, lengths = run["details"]["wer"].values()
            assert run["wer"] == pytest.approx(sum(errors) / sum(lengths), 1e-5) and run["leaked"] == 0
    assert results.variants[-1] == CONTROL and results.summary.change[CONTROL] > 0
    assert name in ONE_SEED or results.verdicts.verdict.iloc[-1] == "agrees"


def test_the_meetings_are_those_of_the_study_as_it_stands():
    results = read_results(MEETING)
    assert (results.variants, tuple(results.claims)) == (list(SETUPS), CLAIMS)
    assert all(list(runs) == list(range(10)) for runs in results.runs.values())


def test_a_viewer_offers_the_mixed_error_rate_only_where_it_was_measured():
    viewer = StudyViewer("code-switching", "overlap")
    viewer.metric = "mer"
    assert viewer.results.metric == "mer" and not viewer.message
    viewer.study = "overlap"
    assert viewer.metric == viewer.results.metric == "wer"


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the papers' numbers beside $ASRLAB_DATA")
@pytest.mark.parametrize("name", STUDIES)
def test_each_published_figure_is_in_the_table_that_it_cites(name):
    with PUBLISHED.open(encoding="utf-8") as file:
        published = list(csv.DictReader(file))
    for variant in (one for one in study(name).rows if one.paper is not None):
        if name in IN_PROSE or any(paper in variant.source for paper in IN_PROSE):
            assert re.search(
                rf"\b{variant.paper}\b", PUBLISHED.with_name("methods-more.md").read_text("utf-8")
            )
            continue
        rows = [row for row in published if float(row["value"]) == variant.paper]
        assert any(
            all(row[column] in variant.source for column in ("arxiv", "split", "metric"))
            and (
                not row["arxiv"] or row["table"] in variant.source.split(row["arxiv"])[1].split(", Libri")[0]
            )
            for row in rows
        ), variant.name


def test_the_page_of_results_is_up_to_date(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from scripts.ship_results import PAGE, page

    assert page() == PAGE.read_text(encoding="utf-8")
    assert set(re.findall(r"<!-- ([\w-]+) -->\n!\[", page())) == {*STUDIES, MEETING}
