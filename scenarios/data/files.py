"""A CSV, Excel or Parquet file as rows of text, each with its number in the file."""

import csv
import datetime
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError, suggest
from waimai.model.text import read_text

MOST_TITLE_ROWS = 50
MOST_BYTES = 4e9

Rows = list[tuple[int, list[str]]]
Score = Callable[[list[str]], int]
"""How many of the wanted columns a row would name, were it the header."""


def read_rows(path: Path, sheet: str | None, encoding: str | None, score: Score) -> tuple[str, Rows]:
    """What its rows are called, and those from the header on. The content tells the kind of file, not the name."""
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise WaimaiError(f"Cannot read {path}: {error.strerror}. Paths are relative to the scenario file.") from None
    if (size := path.stat().st_size) > MOST_BYTES:
        raise WaimaiError(f"{path} is {size / 1e9:.0f} GB, and the limit is {MOST_BYTES / 1e9:g}. Export fewer days.")
    if start == b"\xd0\xcf\x11\xe0":
        raise WaimaiError(f"{path} is an old or password-protected Excel file. Save it as plain .xlsx, or as CSV.")
    if start not in (b"PK\x03\x04", b"PAR1"):
        return "line", _from_header(_csv(path, encoding, score), score)
    try:
        return "row", _parquet(path, score) if start == b"PAR1" else _workbook(path, sheet, score)
    except WaimaiError:
        raise
    except Exception as error:
        kind = "Parquet file" if start == b"PAR1" else "Excel workbook"
        raise WaimaiError(f"{path} is not a whole {kind} ({error}). Export it again, or save it as CSV.") from error


def _from_header(rows: Rows, score: Score) -> Rows:
    rows = [row for row in rows if any(row[1])]
    scores = [score(cells) for _, cells in rows[:MOST_TITLE_ROWS]]
    return rows[scores.index(max(scores)) :] if rows else rows


def _csv(path: Path, encoding: str | None, score: Score) -> Rows:
    text = read_text(path, encoding)
    top = [line[:10_000] for line in text.split("\n", 2 * MOST_TITLE_ROWS)[: 2 * MOST_TITLE_ROWS]]

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [cells for line in top for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)]
        return max(((score(cells), len(cells)) for cells in rows), default=(0, 0))

    reader = csv.reader(io.StringIO(text), delimiter=(delimiter := max(",;\t|", key=fit)), skipinitialspace=True)
    rows, number, limit = [], 1, csv.field_size_limit(1 << 24)
    try:
        for cells in reader:
            if reader.line_num > number and _swallows_rows(text, cells, delimiter):
                raise csv.Error("a quote is opened here, and takes in the rows below")
            rows.append((number, [_trimmed(cell) for cell in cells]))
            number = reader.line_num + 1
    except csv.Error as error:
        raise WaimaiError(f"{path}, line {number}: {error}. Check its quotes.") from None
    finally:
        csv.field_size_limit(limit)
    return rows


def _swallows_rows(text: str, cells: list[str], delimiter: str) -> bool:
    """Whether a cell runs to the end of the file, or holds lines that look like rows."""
    lines = [line for cell in cells for line in cell.split("\n")[1:]]
    return ("\n" in cells[-1] and text.endswith(cells[-1])) or any(
        line.count(delimiter) >= max(len(cells) - 1, 3) for line in lines
    )


def _workbook(path: Path, sheet: str | None, score: Score) -> Rows:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        pages = {page.title: page for page in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets}

        def rows_of(name: str, most: int | None = None) -> Rows:
            pages[name].reset_dimensions()  # Some programs write them wrongly.
            rows = enumerate(pages[name].iter_rows(max_row=most, values_only=True), 1)
            return _from_header([(number, [_text(value) for value in values]) for number, values in rows], score)

        if sheet is None:
            fits = {name: score(top[0][1]) if (top := rows_of(name, MOST_TITLE_ROWS)) else 0 for name in pages}
            sheet, *others = (name for name, fit in fits.items() if fit == max(fits.values()))
            if others and fits[sheet]:
                raise WaimaiError(f"{path}: sheets {sheet!r} and {others[0]!r} both fit. Name one with `sheet`.")
        elif sheet not in pages:
            raise WaimaiError(f"{path} has no sheet {sheet!r}. {suggest(sheet, pages)}")
        return rows_of(sheet)


def _parquet(path: Path, score: Score) -> Rows:
    from pyarrow import parquet

    table = parquet.read_table(path)
    # Only columns that may be wanted are turned into text.
    columns = [
        map(_text, column.to_pylist()) if score([name]) else [""] * len(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    rows = enumerate(map(list, zip(*columns, strict=True)), 1)
    return [(0, table.column_names), *(row for row in rows if any(row[1]))]


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return (
            str(int(value))
            if value.is_integer() and abs(value) < 1e15
            else format(value, "E" if value.is_integer() else "")
        )
    if isinstance(value, datetime.timedelta):  # How Excel holds 25:30.
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{int(minutes // 60)}:{int(minutes % 60):02}:{seconds:09.6f}"
    return _trimmed(value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value))


def _trimmed(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.strip().strip("\ufeff\u200b").strip()
