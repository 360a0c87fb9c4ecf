"""The docs' Python examples run, each page's in order, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(example, page.name, "exec"), names)
    assert [
        link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()
    ] == []


def test_the_api_reference_is_up_to_date(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from scripts.write_api import PAGE, page

    assert page() == PAGE.read_text(encoding="utf-8")


def test_the_table_of_papers_names_every_preset_and_study_and_nothing_else():
    from asrlab.presets import PRESETS
    from asrlab.studies import MEETING, STUDIES

    named = re.findall(r"`(.+?)`", (ROOT / "docs/papers.md").read_text(encoding="utf-8"))
    assert set(named) == {*PRESETS, *STUDIES, MEETING}
