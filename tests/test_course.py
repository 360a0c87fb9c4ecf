"""Exercises, student copies and the exported course."""

import re

import nbformat
import pytest
import torch

from asrlab.cli import main
from asrlab.course.copies import for_students, read
from asrlab.exercises import EXERCISES, check
from asrlab.exercises.kinds import Value
from asrlab.paths import NOTEBOOKS

PATHS = sorted(NOTEBOOKS.glob("*.ipynb"))


def verdicts(notebook):
    """From running the exercise cells alone."""
    found = {}
    for cell in notebook.cells:
        if cell.cell_type == "code" and "check(" in cell.source:
            exec(
                cell.source,
                {"torch": torch, "check": lambda name, answer: found.update({name: check(name, answer)})},
            )
    return found


def test_every_solution_passes_and_every_student_copy_is_open():
    solved = [verdicts(read(path)) for path in PATHS]
    assert all(len(each) >= 3 for each in solved)
    assert {name: verdict.status for each in solved for name, verdict in each.items()} == dict.fromkeys(
        EXERCISES, "right"
    )
    for path, each in zip(PATHS, solved, strict=True):
        student = for_students(path)
        assert {name: verdict.status for name, verdict in verdicts(student).items()} == dict.fromkeys(
            each, "open"
        )
        assert "SOLUTION" not in nbformat.writes(student)


@pytest.mark.parametrize("name", EXERCISES)
def test_a_plausible_wrong_answer_is_told_its_cause(name):
    exercise = EXERCISES[name]
    pairs = (
        exercise.mistakes.items()
        if isinstance(exercise, Value)
        else [pair[::-1] for pair in exercise.mistakes.items()]
    )
    assert pairs
    for answer, cause in pairs:
        assert (check(name, answer).status, check(name, answer).message) == ("wrong", cause)


def test_any_other_answer_gets_a_message_and_no_exception():
    assert "raised ZeroDivisionError" in check("triggers", lambda path: 1 / 0).message
    assert "gives '<b>', and should give [2, 5, 6]" in check("triggers", lambda path: "<b>").message
    assert "<b>" not in check("triggers", lambda path: "<b>")._repr_html_()
    assert not any(check("ctc paths", answer) for answer in ("15", [15], float("nan"), torch.ones(2)))
    assert check("ctc paths", torch.tensor(15)) and not check("triggers", [2, 5, 6])


def test_export_writes_copies_and_pages_that_need_no_network(tmp_path, monkeypatch):
    source, out = tmp_path / "source", tmp_path / "kit"
    source.mkdir()
    notebook = read(PATHS[0])
    widget = nbformat.v4.new_code_cell(
        "from asrlab import views\nfrom asrlab.exercises import check\nviews.MaskView()"
    )
    formula = nbformat.v4.new_markdown_cell(r"Both $a_i * b_j$ and $c_k * d$, then $$\frac{1}{2}$$")
    notebook.cells = [
        notebook.cells[0],
        widget,
        formula,
        next(cell for cell in notebook.cells if "SOLUTION" in cell.source),
    ]
    nbformat.write(notebook, source / "00_tour.ipynb")
    monkeypatch.setattr("asrlab.course.export.NOTEBOOKS", source)
    (out / "solutions").mkdir(parents=True)
    (out / "solutions/00_tour.ipynb").write_text("my notes")

    assert main(["export", str(out)]) == 0
    page = (out / "html/00_tour.html").read_text(encoding="utf-8")
    assert page.count("<math") == 3 and page.count('src="data:image/png') == 1 and "Not answered yet" in page
    assert not re.search(r'<script|<link|src="http|SOLUTION', page)
    assert "00 · A tour" in (out / "html/index.html").read_text(encoding="utf-8")
    assert (out / "solutions/00_tour.ipynb").read_text() == "my notes"
    nbformat.validate(read(out / "student/00_tour.ipynb"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_every_formula_becomes_mathml(path):
    from asrlab.course.export import as_html

    notebook = read(path)
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    assert not re.search(r"\$|\\[a-zA-Z]+|⟦", as_html(notebook))
