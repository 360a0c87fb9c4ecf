"""The classroom kit: student copies, solutions, and the executed course as web pages."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments.formatters.html import HtmlFormatter

from asrlab.course.copies import for_students, read
from asrlab.files import write_atomically
from asrlab.paths import NOTEBOOKS

_STYLE = (Path(__file__).parent / "page.css").read_text(encoding="utf-8") + HtmlFormatter().get_style_defs(
    ".highlight"
)
_FORMULA = re.compile(r"\$\$(.+?)\$\$|\$(.+?)\$", re.DOTALL)


def export(folder: Path) -> Iterator[Path]:
    """Write `student`, `solutions` and `html` in `folder`, yielding each file. It replaces none."""
    sources = sorted(NOTEBOOKS.glob("*.ipynb"))
    titles = {
        f"{path.stem}.html": read(path).cells[0].source.partition("\n")[0].lstrip("# ") for path in sources
    }
    links = "".join(f'<li><a href="{page}">{escape(title)}</a></li>' for page, title in titles.items())
    makers: dict[str, Callable[[], str]] = {
        "html/index.html": lambda: _page("asrlab", f"<h1>asrlab</h1><ul>{links}</ul>")
    }
    for path in sources:
        makers[f"student/{path.name}"] = partial(nbformat.writes, for_students(path))
        makers[f"solutions/{path.name}"] = partial(nbformat.writes, read(path))
    for path, (page, title) in zip(sources, titles.items(), strict=True):  # last, as they take minutes
        makers[f"html/{page}"] = partial(_executed_page, path, title)
    for name, make in makers.items():
        if not os.path.lexists(target := folder / name):
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, make().encode())
            yield target


def as_html(notebook: NotebookNode) -> str:
    """With pictures for widgets and MathML for formulas, so that it needs no script and no network."""
    formulas: list[str] = []

    def set_aside(match: re.Match[str]) -> str:  # Markdown would read a formula's * and _ as emphasis
        formulas.append(convert(match[1] or match[2], display="block" if match[1] else "inline"))
        return f"⟦{len(formulas) - 1}⟧"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _FORMULA.sub(set_aside, cell.source)
        for output in cell.get("outputs", []):
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    exporter.log.setLevel("ERROR")  # it warns of every plot that has no description
    return re.sub(r"⟦(\d+)⟧", lambda match: formulas[int(match[1])], exporter.from_notebook_node(notebook)[0])


def _executed_page(path: Path, title: str) -> str:
    notebook = for_students(path)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            quiet = ["--IPKernelApp.log_level=ERROR"]  # or each kernel remarks on its loopback sockets
            NotebookClient(notebook, store_widget_state=False, extra_arguments=quiet).execute(cwd=scratch)
        except CellExecutionError as error:
            raise ValueError(f"{path.name}: a cell failed with {error.ename}: {error.evalue}") from None
    return _page(title, f'<nav><a href="index.html">All notebooks</a></nav>{as_html(notebook)}')


def _page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style></head><body>{body}</body></html>\n"
    )
