"""The files that a study leaves in its folder. It replaces its own, and nobody else's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from asrlab.files import write_atomically
from asrlab.studies.results import DETAILS, Results
from asrlab.tables import csv_bytes


class Output:
    """Each study has its own table, details and figure. results.csv has the latest call's rows."""

    def __init__(self, folder: Path, studies: Sequence[str] = ()) -> None:
        if folder.is_file():
            raise NotADirectoryError(f"{folder}: a file, not a folder")
        self.folder, self._claims = folder, folder / "runs" / ".written"
        names = [
            "results.csv",
            *(name + end for name in studies for end in (".csv", DETAILS, ".png", ".pdf")),
        ]
        for name in names:
            if (folder / name).exists() and not (self._claims / name).exists():
                raise FileExistsError(f"{folder / name}: no study wrote this file; choose another folder")
        self._claims.mkdir(parents=True, exist_ok=True)
        for name in names:
            (self._claims / name).touch()

    def write(self, files: Mapping[str, bytes]) -> None:
        with FileLock(self._claims / ".lock"):
            for name, content in files.items():
                path = self.folder / name
                if not path.exists() or path.read_bytes() != content:
                    write_atomically(path, content)

    def write_tables(self, studies: Sequence[Results]) -> None:
        files = {name: content for results in studies for name, content in results.files().items()}
        self.write(files | {"results.csv": csv_bytes(pd.concat(results.table for results in studies))})
