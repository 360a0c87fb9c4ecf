"""A manifest's rows, from delimited text, a workbook, JSON Lines or a DataFrame."""

import csv
import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from asrlab.corpora.columns import HEADER, columns, part_in
from asrlab.corpora.files import check_size, numbered_lines, read_text, stem_and_suffix

# Where it stands, such as "line 3"; then its fields, or why it has none.
Row = tuple[str, dict[str, Any] | str]
Cells = tuple[str, Sequence[Any]]
_TITLE_ROWS = 50  # that may stand above the header


def json_rows(path: Path, text: bool = True) -> Iterator[Row]:
    for number, line in numbered_lines(path):
        try:
            row = json.loads(line)
            if not isinstance(row, dict):
                raise ValueError('expected an object with "audio" and "text"')
            yield f"line {number}", {field: row[key] for field, key in _keys(tuple(row), text)}
        except json.JSONDecodeError as error:
            yield f"line {number}", f"not JSON ({error.msg}: column {error.colno})"
        except (ValueError, RecursionError) as error:
            yield f"line {number}", str(error)


@lru_cache(64)
def _keys(keys: tuple[str, ...], text: bool) -> list[tuple[str, str]]:
    if not (places := columns(keys, text)):
        raise ValueError('"audio" is missing' if columns([*keys, "audio"], text) else '"text" is missing')
    return [(field, keys[place]) for field, place in places.items()]


def delimited_rows(path: Path, text: bool = True) -> Iterator[Row]:
    """The separator is the one under which the header has the columns that it needs."""
    content = read_text(path)
    top = [
        line for line in islice(filter(str.strip, io.StringIO(content)), _TITLE_ROWS) if len(line) < 100_000
    ]
    for line in top:
        for separator in sorted("\t;,|", key=lambda mark: mark not in line):
            if _header(next(csv.reader([line], delimiter=separator, skipinitialspace=True)), path, text):
                return _under_header(_cells(content, separator, path, line), path, text)
    for separator in "\t;,|" if top else "":
        first = top[0].rstrip("\n").split(separator)
        # LJSpeech's way, with the text as it is spoken last; or just a file and its words.
        if (separator == "|" and len(first) in (2, 3)) or (len(first) == 2 and _names_audio(first[0])):
            return (
                _without_header(*record, len(first)) for record in _cells(content, separator, path, top[0])
            )
    if not text and top and _names_audio(top[0].strip()):  # just a list of files
        return ((f"line {number}", {"audio": line}) for number, line in numbered_lines(path))
    raise ValueError(f"{path}: " + (f"no header with {HEADER}" if top else "the manifest is empty"))


def _names_audio(cell: str) -> bool:
    return bool(stem_and_suffix(cell.strip(' "'))[1])


def _cells(text: str, separator: str, path: Path, first: str) -> list[Cells]:
    """The records from the line `first` on. In lists parted by tabs or bars, a quote may be just a quote."""
    lines = io.StringIO(text).readlines()
    skipped, records = lines.index(first), list[Cells]()
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            # An open quote that a later row's happens to close would swallow the rows between.
            swallowed = lines[skipped + done + 1 : skipped + reader.line_num]
            if any(_is_a_row(line, separator, first) for line in swallowed):
                raise csv.Error("it runs on into the next row")
            if any(map(str.strip, cells)):
                records.append((f"line {skipped + done + 1}", cells))
            done = reader.line_num
    except csv.Error as error:
        if separator not in "\t|":
            raise ValueError(
                f"{path}, line {skipped + done + 1}: a quote is out of place ({error})"
            ) from None
        split = (line.rstrip("\n").split(separator) for line in lines[skipped:])
        return [
            (f"line {n}", cells) for n, cells in enumerate(split, skipped + 1) if any(map(str.strip, cells))
        ]
    return records


def _is_a_row(line: str, separator: str, first: str) -> bool:
    cells = line.rstrip("\n").split(separator)
    return (separator in "\t|" and len(cells) > first.count(separator)) or (
        len(cells) > 1 and any(map(_names_audio, cells))
    )


def _without_header(place: str, cells: Sequence[str], width: int) -> Row:
    if not 2 <= len(cells) <= width:
        return place, f"{len(cells)} cell(s), where the first row has {width}"
    return place, {"audio": cells[0], "text": cells[-1] or cells[1]}


def workbook_rows(path: Path, text: bool = True) -> list[Row]:
    """From the sheet that has the header, or from several that are named after parts."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions that it does not keep
            check_size(path, sum(member.file_size for member in archive.infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: list(_sheet_cells(sheet)) for sheet in book.worksheets}
    except Exception as error:  # the zip, XML and workbook readers share no narrower base
        cause = str(error).removeprefix(f"{path}: ")
        raise ValueError(f"{path}: not a readable xlsx workbook ({cause})") from None
    found = {
        title: cells
        for title, cells in sheets.items()
        if any(_header(row, path, text) for _, row in cells[:_TITLE_ROWS])
    }
    if not found:
        raise ValueError(f"{path}: no sheet has a header with {HEADER}")
    if len(found) > 1 and not all(map(part_in, found)):
        raise ValueError(
            f"{path}: the sheets {', '.join(found)} each hold a list; name them train, dev and test"
        )
    return [
        (place, {"part": part_in(title)} | row if len(found) > 1 and isinstance(row, dict) else row)
        for title, cells in found.items()
        for place, row in _under_header(cells, path, text, ragged=True)
    ]


def _sheet_cells(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs write a wrong size, and rows past it would be lost
    for number, row in enumerate(sheet.rows, start=1):
        cells = [_shown(cell) for cell in row]
        if any(str(cell).strip() for cell in cells):
            yield f"sheet {sheet.title}, row {number}", cells


def _shown(cell: Any) -> Any:
    """A number as the sheet shows it, so 7 under the format 000 is "007"."""
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else cell.value
    return str(cell.value).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)


def frame_rows(frame: Any, text: bool = True) -> Iterator[Row]:
    """From a pandas DataFrame."""
    if not (places := _header(list(frame.columns), "the DataFrame", text)):
        raise ValueError(f"the DataFrame needs {HEADER}")
    chosen = frame.iloc[:, list(places.values())].astype(object)
    for label, *cells in chosen.where(chosen.notna(), None).itertuples():
        row = dict(zip(places, cells, strict=True))
        if isinstance(row["audio"], Path):
            row["audio"] = str(row["audio"])
        if not text:
            yield from [(f"row {label}", row)] * (row["audio"] is not None)
        elif row["text"] is None and row["audio"] is not None:
            yield f"row {label}", 'the text is NaN; pandas keeps "NA" if read with keep_default_na=False'
        elif row["text"] is not None:
            yield f"row {label}", row


def _header(cells: Sequence[Any], source: object, text: bool) -> dict[str, int]:
    try:
        return columns(cells, text)
    except ValueError as error:
        raise ValueError(f"{source}, in the header: {error}") from None


def _under_header(records: Iterable[Cells], path: Path, text: bool, ragged: bool = False) -> Iterator[Row]:
    """Only a sheet's rows may be `ragged`. In text, that means a separator too many or too few."""
    records, places = iter(records), dict[str, int]()
    header = next((cells for _, cells in records if (places := _header(cells, path, text))), ())
    width = max((n + 1 for n, name in enumerate(header) if name), default=0)
    for place, cells in records:
        if cells == header:  # lists that were joined end to end
            continue
        if not ragged and any(map(str.strip, cells[width:])):
            yield (
                place,
                f"more cells than the header's {width}; put quotes round a text with the separator in it",
            )
        elif not ragged and len(cells) <= places.get("text", -1):
            yield place, f"fewer cells than the header's {width}, and so no text"
        else:
            yield place, {field: cells[n] if n < len(cells) else "" for field, n in places.items()}
