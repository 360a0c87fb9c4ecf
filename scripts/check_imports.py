"""Checks that each part of the library imports only from the parts listed before it."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "asrlab"
ORDER = [
    *("paths", "extras", "files", "tables", "settings", "devices", "workers"),
    *("masks", "stages", "stream_pool", "audio", "losses", "blocks", "search"),
    *("corpora", "metrics", "graphs", "models", "training", "presets", "meeting", "studies"),
    *("exercises", "views", "ablation", "course", "commands", "cli", "__main__", "__init__"),
]
DRAWING = {"matplotlib", "ipywidgets", "anywidget", "IPython"}


def imported(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each import's line and its dotted name, split."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((node.lineno, (prefix + alias.name).split(".")) for alias in node.names)


def problems(package: Path) -> Iterator[str]:
    for path in sorted(package.rglob("*.py")):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        if part not in ORDER:
            yield f"{path}: {part} has no place in the import order"
            continue
        allowed = ORDER[: ORDER.index(part) + 1]
        for line, (root, *inner) in imported(path):
            # The package's top level re-exports everything, so only the command line may use it.
            if root == "asrlab" and (inner[0] if inner else "commands") not in allowed:
                yield f"{path}:{line}: {part} may not import {'.'.join([root, *inner])}"
            if root in DRAWING and part != "views":
                yield f"{path}:{line}: only views may import {root}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(PACKAGE)) or 0)
