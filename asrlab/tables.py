"""CSV files in which text stays text: "007", "NA" and "=1+1" come back as they went in."""

from pathlib import Path

import pandas as pd

from asrlab.files import naming

_FORMULA = r"^(?='*[=+\-@\t\r])"  # what a spreadsheet would run, or what would read back as that


def csv_bytes(table: pd.DataFrame) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would take for a formula."""
    guarded = table.replace(_FORMULA, "'", regex=True)
    return guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell as text, without those apostrophes."""
    try:
        with naming(path), path.open(encoding="utf-8-sig", newline="") as file:
            table = pd.read_csv(file, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise ValueError(f"{path}: not a CSV table ({str(error).strip()})") from None
    return table.replace(_FORMULA.replace("^", "^'", 1), "", regex=True)
