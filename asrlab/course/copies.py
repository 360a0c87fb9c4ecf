"""A student's copy of a notebook: the same, without its solutions."""

import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

# nbgrader and Otter both know these two lines.
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)


def read(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def for_students(path: Path) -> NotebookNode:
    """It still runs from top to bottom: each value to find, and each function's body, is `...`."""

    def blank(block: re.Match[str]) -> str:
        indent, solution = block.groups()
        return (
            f"{indent}...  # your code" if indent else f"{solution.partition(' = ')[0]} = ...  # your answer"
        )

    notebook = read(path)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = _SOLUTION.sub(blank, cell.source)
    return notebook
