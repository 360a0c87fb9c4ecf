"""Tables as files in which text stays text: "007", "NA" and "=1+1" come back as they went in."""

import codecs
from io import BytesIO
from pathlib import Path

import pandas as pd

from asrlab.files import naming, write_atomically

_FORMULA = r"^(?='*[=+\-@\t\r])"  # what a spreadsheet would run, or what would read back as that


def csv_bytes(table: pd.DataFrame) -> bytes:
    """An apostrophe goes before any text that a spreadsheet would take for a formula."""
    guarded = table.replace(_FORMULA, "'", regex=True)
    return guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """For a spreadsheet: a workbook if the name ends in .xlsx, and otherwise CSV."""
    if Path(path).suffix.lower() != ".xlsx":
        content = csv_bytes(table)  # Excel takes a file with no mark for the local code page
        write_atomically(Path(path), content if content.isascii() else codecs.BOM_UTF8 + content)
        return
    workbook = BytesIO()
    with pd.ExcelWriter(workbook, "openpyxl") as writer:
        table.replace(r"[\x00-\x08\x0b-\x1f]", " ", regex=True).to_excel(writer, index=False)
        for cell in (cell for row in writer.book.active.rows for cell in row if cell.data_type in "fe"):
            cell.data_type = "s"  # it takes "=1+1" for a formula, and "#N/A" for an error
    write_atomically(Path(path), workbook.getvalue())


def read_csv(path: Path) -> pd.DataFrame:
    """Every cell as text, without those apostrophes."""
    try:
        with naming(path), path.open(encoding="utf-8-sig", newline="") as file:
            table = pd.read_csv(file, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise ValueError(f"{path}: not a CSV table ({str(error).strip()})") from None
    return table.replace(_FORMULA.replace("^", "^'", 1), "", regex=True)
