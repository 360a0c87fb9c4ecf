"""Write docs/api.md from the docstrings of what each part exports: python scripts/write_api.py"""

import ast
import inspect
import os
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs/api.md"
PARTS = "audio losses blocks search corpora metrics graphs models training presets meeting studies views"


def signature(name: str, function: ast.FunctionDef) -> str:
    """As it is called: without types, or `self`."""
    function.args.args = [one for one in function.args.args if one.arg not in ("self", "cls")]
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    is_attribute = any("property" in ast.unparse(one) for one in function.decorator_list)
    return name if is_attribute else f"{name}({ast.unparse(function.args)})"


def lines(name: str, node: ast.FunctionDef | ast.ClassDef, indent: str = "") -> Iterator[str]:
    """A class has its fields or its constructor's arguments, and then its methods that have a docstring."""
    methods = [one for one in node.body if isinstance(one, ast.FunctionDef)]
    if isinstance(node, ast.FunctionDef):
        head, methods = signature(name, node), []
    elif makers := [one for one in methods if one.name == "__init__"]:
        head = signature(name, makers[0])
    else:
        fields = [
            ast.unparse(one.target) + (f"={ast.unparse(one.value)}" if one.value else "")
            for one in node.body
            if isinstance(one, ast.AnnAssign)
        ]
        head = f"{name}({', '.join(fields)})"
    yield textwrap.fill(head, 110, initial_indent=indent, subsequent_indent=indent + " " * 8)
    if docstring := ast.get_docstring(node):
        yield textwrap.indent(docstring, indent + "    ")
    for method in methods:
        if not method.name.startswith("_") and ast.get_docstring(method):
            yield from lines(f".{method.name}", method, "    ")


def entry(name: str, value: Any) -> str:
    (node,) = ast.parse(inspect.getsource(value)).body
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    source = Path(os.path.relpath(inspect.getfile(inspect.unwrap(value)), PAGE.parent)).as_posix()
    return "\n".join([f"### [{name}]({source})\n", "```text", *lines(name, node), "```\n"])


def page() -> str:
    names, written = ["asrlab", *(f"asrlab.{part}" for part in PARTS.split())], set()
    links = ", ".join(f"[{name}](#{name.replace('.', '')})" for name in names)
    pieces = [f"# API\n\n`python scripts/write_api.py` writes this page from the docstrings.\n\n{links}\n"]
    for module in map(import_module, names):
        pieces.append(f"## {module.__name__}\n\n{inspect.getdoc(module)}\n")
        for name in module.__all__:
            value = getattr(module, name)
            is_code = inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))
            if is_code and value not in written:
                written.add(value)
                pieces.append(entry(name, value))
    return "\n".join(pieces)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
