"""The commands for the course itself."""

import json
from argparse import Namespace

import asrlab


def lab(arguments: Namespace) -> int:
    """Open the course in JupyterLab."""
    from asrlab.course.lab import open_lab

    return open_lab(arguments.folder, arguments.port, browser=not arguments.no_browser)


def export(arguments: Namespace) -> None:
    """Write student copies, solutions and the course as web pages. Files that exist are kept."""
    from asrlab.course.export import export

    for path in export(arguments.folder):
        print(path, flush=True)
    print(f"{arguments.folder} holds the whole course. To have a file written again, delete it.")


def names(arguments: Namespace) -> None:
    """Name the models, presets, studies and corpora."""
    listed = {
        "models": asrlab.models.shipped_models(),
        "language_models": list(asrlab.models.SHIPPED_LMS),
        "presets": list(asrlab.presets.PRESETS),
        "studies": [*asrlab.studies.STUDIES, asrlab.studies.MEETING],
        "corpora": list(asrlab.corpora.CORPORA),
    }
    lines = [f"{kind.replace('_', ' ')}: {', '.join(found)}" for kind, found in listed.items()]
    print(json.dumps(listed) if arguments.json else "\n".join(lines))
