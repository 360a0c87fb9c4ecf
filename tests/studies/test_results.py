import gzip
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from asrlab import views
from asrlab.studies import CONTROL, QUICK_CONFORMER, Claim, Results, Study, Variant, read_results

AWKWARD = ["=1+1", "-swish", "'+2", "NA", "007", "$x^$ <b>γ</b>"]


def made_up(rates, claims=(), seeds=3, unlearned=()):
    """Results in which each variant errs on about this share of 40,000 words."""
    random, lengths, runs = np.random.default_rng(0), [100] * 400, []
    for index, (name, rate) in enumerate(rates.items()):
        for seed in range(seeds):
            errors = {"errors": random.binomial(lengths, rate).tolist(), "lengths": lengths}
            row = dict.fromkeys(["wer", "cer"], sum(errors["errors"]) / sum(lengths))
            row |= {"variant": name, "corpus": "made up", "seed": seed, "steps": 9, "config": str(index)}
            row |= {"status": "unlearned" if name in unlearned else "ok", "baseline": next(iter(rates))}
            row |= {"data": "0", "dev_wer": 1 - rate, "dev_cer": 1 - rate, "rtf": index + seed / 100}
            runs.append({"row": row, "details": {"wer": errors, "cer": errors}})
    variants = [Variant(name, QUICK_CONFORMER) for name in rates if name != CONTROL]
    return Results.of(Study("made-up", variants, claims), runs)


def save(results, folder):
    for name, content in results.files().items():
        (folder / name).write_bytes(content)
    return folder / f"{results.name}.csv"


RATES = {"base": 0.2, "twin": 0.2, "better": 0.1, "lost": 0.9, CONTROL: 0.95}


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (Claim("", "better", "base"), "agrees"),
        (Claim("", "base", "better"), "disagrees"),
        (Claim("", "twin", "base"), "unresolved"),
        (Claim("", "twin", "base", alike=True), "agrees"),
        (Claim("", "better", "base", alike=True), "disagrees"),
        (Claim("", "base", "lost"), "unresolved"),
        (Claim("", "base", "better", measure="rtf"), "agrees"),
    ],
)
def test_a_verdict(claim, verdict):
    results = made_up(RATES, [claim], unlearned=["lost", CONTROL])
    assert list(results.verdicts.verdict) == [verdict, "agrees"]
    assert set(results.only(seeds=[0]).verdicts.verdict) == {"unresolved"}


def test_the_best_is_chosen_on_development_data():
    results = made_up({"good on test": 0.1, "good on dev": 0.3})
    assert results.best == "good on dev"
    assert results.summary.change["good on dev"] == pytest.approx(20, abs=0.5)


def test_names_stay_text_in_the_file_the_figure_and_the_page(tmp_path):
    results = made_up(dict.fromkeys(AWKWARD, 0.2), [Claim("<script>$a_$", *AWKWARD[:2])])
    cells = pd.read_csv(save(results, tmp_path), dtype=str, keep_default_na=False).to_numpy().flat
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert read_results(tmp_path / "made-up.csv").variants == AWKWARD
    viewer = views.StudyViewer(results)
    assert viewer.figure()._repr_png_()
    assert not any("<script>" in item.get("html", "") for item in viewer._scene["items"])


def test_a_later_version_or_a_damaged_file_is_named(tmp_path):
    results = made_up(RATES)
    path = save(replace(results, table=results.table.assign(version=2)), tmp_path)
    with pytest.raises(ValueError, match="format version 2"):
        read_results(path)
    save(results, tmp_path)
    details = tmp_path / "made-up.json.gz"
    saved = json.loads(gzip.decompress(details.read_bytes()))
    for content in (details.read_bytes()[:99], gzip.compress(json.dumps(saved | {"runs": {}}).encode())):
        details.write_bytes(content)
        with pytest.raises(ValueError, match=r"made-up\.json\.gz: damaged"):
            read_results(path)


def test_the_viewer_filters_and_compares_anew():
    viewer = views.StudyViewer(made_up(RATES, [Claim("It helps.", "better", "base")]))
    viewer.names, viewer.seeds = "BET", 2
    assert viewer.results.variants == ["base", "better"] and len(viewer.results.table) == 4
    viewer.against = "lost"
    assert viewer.results.summary.change["better"] == pytest.approx(-80, abs=1)
    viewer.names = "nothing"
    assert "no variant's name" in viewer.message


def test_the_pareto_front_has_each_variant_that_no_cheaper_one_beats():
    rates = {"cheap": 0.3, "worse": 0.4, "better": 0.1, "between": 0.2, "best": 0.05, CONTROL: 0.01}
    results = made_up(rates, [Claim("", "cheap", "best", measure="rtf")])
    assert results.front("rtf") == ["cheap", "better", "best"] and results.front("word_delay_ms") == []
    results = replace(results, table=results.table.assign(rtf=9 - results.table.rtf))
    assert results.front("rtf") == ["best"]
    assert views.plot_trade_offs(results)._repr_png_()
    with pytest.raises(ValueError, match="no claim of this study is about"):
        views.plot_trade_offs(made_up(rates))
