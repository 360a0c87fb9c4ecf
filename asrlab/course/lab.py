"""Opening the course in JupyterLab."""

import os
from pathlib import Path

import nbformat

from asrlab.course.copies import for_students
from asrlab.files import write_atomically
from asrlab.paths import DATA, IN_CHECKOUT, NOTEBOOKS


def lay_out_course(folder: Path | None) -> Path:
    """The folder to work in: a checkout's own notebooks, or student copies that overwrite nothing."""
    if folder is None and IN_CHECKOUT:
        return NOTEBOOKS
    folder = folder or Path("asrlab-course")
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in NOTEBOOKS.glob("*.ipynb"):
        if not os.path.lexists(folder / notebook.name):
            write_atomically(folder / notebook.name, nbformat.writes(for_students(notebook)).encode())
    return folder


def open_lab(folder: Path | None, port: int | None, browser: bool) -> int:
    """Serve the course on this machine alone, behind Jupyter's token, until it is stopped."""
    from jupyterlab.labapp import LabApp

    folder = lay_out_course(folder).resolve()
    first = min(NOTEBOOKS.glob("*.ipynb")).name
    options = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{first}",
        "--allow-root",  # containers and hosted machines often have no other user
        # Left alone, JupyterLab asks the internet for news, updates and extensions.
        f"--LabApp.app_settings_dir={DATA / 'jupyter'}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    options += [] if port is None else [f"--port={port}"]
    options += [] if browser else ["--no-browser"]
    LabApp.launch_instance(options)
    return 0
