"""A CSV, Excel or Parquet file as rows of text, each with its number in the file."""

import csv
import datetime
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from waimai.model.errors import WaimaiError, suggest
from waimai.model.text import decode_file, unreadable

MAX_TITLE_ROWS = 50  # The header is looked for among this many rows.
MAX_FILE_BYTES = 4e9
MAX_CELL_CHARACTERS = 1 << 24  # A street's geometry can exceed the csv module's own limit.
DELIMITERS = ",;\t|"

OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
WORKBOOK_SIGNATURE = b"PK\x03\x04"
PARQUET_SIGNATURE = b"PAR1"

Rows = list[tuple[int, list[str]]]
"""Each row's number in the file, and its cells."""

HeaderScore = Callable[[list[str]], int]
"""How many of the wanted columns a row would name, if it were the header."""


class FileRows(NamedTuple):
    """What a table's file holds.

    Attributes:
        rows: The header and the rows below it, without the empty ones.
        encoding: The encoding that a CSV file was read in. None for a workbook or a Parquet file.
    """

    rows: Rows
    encoding: str | None = None


def read_rows(path: Path, sheet: str | None, encoding: str | None, score: HeaderScore) -> FileRows:
    """Read a table. The file's content, and not its name, tells what kind it is.

    Args:
        path: The file.
        sheet: The sheet of a workbook. By default it is the one with the best header.
        encoding: The encoding of a CSV file. By default it is guessed.
        score: Tells the header from any titles above it.
    """
    try:
        with path.open("rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise unreadable(path, error) from None
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise WaimaiError(
            f"{path} is {size / 1e9:.0f} GB, and the limit is {MAX_FILE_BYTES / 1e9:g}. Export fewer days."
        )
    if signature == OLD_EXCEL_SIGNATURE:
        raise WaimaiError(f"{path} is an old or password-protected Excel file. Save it as plain .xlsx, or as CSV.")
    if signature == WORKBOOK_SIGNATURE:
        with _report_damage(path, "Excel workbook"):
            return FileRows(_read_workbook(path, sheet, score))
    if signature == PARQUET_SIGNATURE:
        with _report_damage(path, "Parquet file"):
            return FileRows(_read_parquet(path, score))
    decoded = decode_file(path, encoding)
    rows = split_csv(path, decoded.text, _choose_delimiter(decoded.text, score))
    return FileRows(_from_header(rows, score), decoded.encoding)


def split_csv(path: Path, text: str, delimiter: str, *, quoted: bool = True) -> Rows:
    """Split text into rows, and trim their cells.

    Args:
        path: The file that the text came from, for messages.
        text: Its text.
        delimiter: The character between cells.
        quoted: Whether a cell in quotes may hold the delimiter, and run over several lines.
    """
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    rows = []
    line = 1
    usual_limit = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        for cells in reader:
            if reader.line_num > line and _has_unclosed_quote(text, cells, delimiter):
                raise csv.Error("a quote is opened here, and takes in the rows below")
            rows.append((line, [_trim(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise WaimaiError(f"{path}, line {line}: {error}. Check its quotes.") from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows


def _choose_delimiter(text: str, score: HeaderScore) -> str:
    """The delimiter that gives the best header, and failing that the most cells.

    `csv.Sniffer` knows nothing of headers, and is misled by titles and by decimal commas.
    """
    line_count = 2 * MAX_TITLE_ROWS
    first_lines = text.split("\n", line_count)[:line_count]

    def best_line(delimiter: str) -> tuple[int, int]:
        best = (0, 0)
        for line in first_lines:  # One at a time, so that a stray quote in a title cannot hide the header.
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            best = max(best, (score(cells), len(cells)))
        return best

    return max(DELIMITERS, key=best_line)


def _has_unclosed_quote(text: str, cells: list[str], delimiter: str) -> bool:
    """Whether a row of several lines has a cell that runs to the end of the file, or holds what look like rows."""
    if "\n" in cells[-1] and text.endswith(cells[-1]):
        return True
    delimiters_in_a_row = max(len(cells) - 1, 3)
    for cell in cells:
        later_lines = cell.split("\n")[1:]
        if any(line.count(delimiter) >= delimiters_in_a_row for line in later_lines):
            return True
    return False


def _from_header(rows: Rows, score: HeaderScore) -> Rows:
    """Drop the empty rows, and those above the header."""
    rows = _without_empty(rows)
    if not rows:
        return rows
    scores = [score(cells) for _, cells in rows[:MAX_TITLE_ROWS]]
    return rows[scores.index(max(scores)) :]


def _without_empty(rows: Rows) -> Rows:
    return [row for row in rows if any(row[1])]


@contextmanager
def _report_damage(path: Path, kind: str) -> Iterator[None]:
    """openpyxl and pyarrow raise errors of many classes for a damaged file."""
    try:
        yield
    except WaimaiError:
        raise
    except Exception as error:
        raise WaimaiError(f"{path} is not a whole {kind} ({error}). Export it again, or save it as CSV.") from error


def _read_workbook(path: Path, sheet: str | None, score: HeaderScore) -> Rows:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        worksheets = {worksheet.title: worksheet for worksheet in workbook.worksheets}
        if sheet is None:
            sheet = _choose_sheet(path, worksheets, score)
        elif sheet not in worksheets:
            raise WaimaiError(f"{path} has no sheet {sheet!r}. {suggest(sheet, worksheets)}")
        return _from_header(_worksheet_rows(worksheets[sheet]), score)


def _choose_sheet(path: Path, worksheets: dict[str, Any], score: HeaderScore) -> str:
    """The name of the sheet with the best header."""
    scores = {}
    for name, worksheet in worksheets.items():
        first_rows = _worksheet_rows(worksheet, MAX_TITLE_ROWS)
        scores[name] = max((score(cells) for _, cells in first_rows), default=0)
    best_score = max(scores.values())
    best = [name for name in scores if scores[name] == best_score]
    if len(best) > 1 and best_score:
        raise WaimaiError(f"{path}: sheets {best[0]!r} and {best[1]!r} both fit. Name one with `sheet`.")
    return best[0]


def _worksheet_rows(worksheet: Any, limit: int | None = None) -> Rows:
    worksheet.reset_dimensions()  # Some programs write them wrongly.
    rows = []
    for number, values in enumerate(worksheet.iter_rows(max_row=limit, values_only=True), 1):
        rows.append((number, [_as_text(value) for value in values]))
    return rows


def _read_parquet(path: Path, score: HeaderScore) -> Rows:
    from pyarrow import parquet

    table = parquet.read_table(path)
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        may_be_wanted = score([name]) > 0  # Turning the others into text would only cost time.
        columns.append([_as_text(value) for value in column.to_pylist()] if may_be_wanted else [""] * len(column))
    rows = [(number, list(cells)) for number, cells in enumerate(zip(*columns, strict=True), 1)]
    return [(0, table.column_names), *_without_empty(rows)]


def _as_text(value: Any) -> str:
    """A workbook's or a Parquet file's value, as a CSV file would have it."""
    if value is None or value != value:  # Only NaN differs from itself.
        return ""
    if isinstance(value, float):
        if not value.is_integer():
            return str(value)
        # Beyond 15 digits a whole number has been rounded. The exponent lets the readers of ids and times say so.
        return str(int(value)) if abs(value) < 1e15 else format(value, "E")
    if isinstance(value, datetime.timedelta):  # How Excel holds 25:30.
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{int(minutes // 60)}:{int(minutes % 60):02}:{seconds:09.6f}"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return _trim(str(value))


def _trim(cell: str) -> str:
    """Without the spaces around it, those of no width included."""
    return cell.strip() if cell.isascii() else cell.strip().strip("\ufeff\u200b").strip()
