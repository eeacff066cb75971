"""A user's table: its cells as text, numbers and ids, and what is wrong with its rows."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.tables import TableSource
from waimai.model.errors import WaimaiError
from waimai.scenarios.data.columns import Fields
from waimai.scenarios.data.files import read_rows
from waimai.scenarios.data.header import ColumnFinder

MAX_FAULTS_SHOWN = 8
SAMPLE_ROWS = 200  # Enough to tell what a column holds.

_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"-?\d+([.,])\d+")
_WHOLE_NUMBER = re.compile(r"(-?\d{1,18})(?:[.,]0+)?")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")

TableSummary = dict[str, Any]
"""A table's entry in a result's summary. `InputTable.finish` lists its keys."""

FaultKind = Literal["invalid", "outside"]
"""Each is also the setting that says whether such rows are an error or are dropped."""


class Fault(NamedTuple):
    """One thing that is wrong with some rows. The message is about the first of them."""

    rows: Bools
    kind: FaultKind
    message: str


class InputTable:
    """A table that is being read.

    A reader takes the fields that it wants, and notes bad rows with `refuse` as it goes. `finish` then reports all the
    faults at once, or drops their rows. `field in table` says whether a field has a column.

    Args:
        settings: Where the table is, and how to read it.
        section: The scenario's section that holds `settings`, for messages.
        fields: The table's fields, with the names that their columns may have.
        fixed: The user cannot change `settings`, so messages do not advise it.

    Attributes:
        path: The file.
        header: The columns' names, as the file has them.
        line: Each row's number in the file.
    """

    def __init__(self, settings: TableSource, section: str, fields: Fields, *, fixed: bool = False) -> None:
        self.settings = settings
        self.section = section
        self.path = Path(str(settings.file))
        self._fixed = fixed
        self._finder = ColumnFinder(self.path, section, fields, settings.columns)
        rows, self._encoding = read_rows(self.path, settings.sheet, settings.encoding, self._finder.score)
        if not rows:
            raise WaimaiError(f"{self.path} is empty. Give a header, and a row for each entry.")
        _, self.header = rows[0]
        rows = [row for row in rows if _is_entry(row[1], self.header)]
        self.line = np.array([number for number, _ in rows], int)
        self._rows = [cells for _, cells in rows]
        self._columns_read: dict[str, int] = {}
        self._faults: list[Fault] = []
        self._is_faulty = np.zeros(len(rows), bool)

        is_csv = self._encoding is not None
        self._row_word = "line" if is_csv else "row"
        if is_csv:
            width = len(self.header)
            too_long = np.array([any(cells[width:]) for cells in self._rows], bool)
            self.refuse(too_long, None, "there are more cells than the header has. Quote those that hold the separator")

    def __len__(self) -> int:
        return len(self.line)

    def __contains__(self, field: str) -> bool:
        return self._finder.find(field, self.header) is not None

    def column_name(self, field: str) -> str:
        """What the file calls the field's column."""
        return self.header[self._column(field)]

    def require(self, *fields: str, instead: str = "") -> None:
        """Raise unless the table has rows, and a column for each field. `instead` is more advice for a missing one."""
        missing = [field for field in fields if field not in self]
        if missing:
            present = ", ".join(filter(None, self.header))
            mapping = "" if self._fixed else f', or name yours as in {self.section}.columns.{missing[0]} = "its header"'
            raise WaimaiError(
                f"{self.path} has no column for {', '.join(missing)}; it has {present[:300]}. "
                f"Rename them{mapping}{instead}."
            )
        if not len(self):
            raise WaimaiError(f"{self.path} has a header but no rows. Add some.")

    def cells(self, field: str, *, may_be_empty: bool = False) -> np.ndarray:
        """The field's cells as they are written, without the spaces around them."""
        column = self._column(field)
        self._columns_read[field] = column
        cells = np.array([row[column] if column < len(row) else "" for row in self._rows], object)
        if not may_be_empty:
            self.refuse(cells == "", field, "the cell is empty. Fill it in")
        return cells

    def normalised_cells(self, field: str) -> list[str]:
        """The field's cells with plain digits and signs, and without the apostrophe that marks text in Excel."""
        return [_normalise(cell) for cell in self.cells(field)]

    def unread_columns(self) -> dict[str, list[str]]:
        """The name of each column that no field has been read from, with a sample of its cells that are not empty."""
        sample = self._rows[:: len(self) // SAMPLE_ROWS + 1]
        unread = {}
        for column, name in enumerate(self.header):
            if name and column not in self._columns_read.values():
                unread[name] = [row[column] for row in sample if column < len(row) and row[column]]
        return unread

    def numbers(self, field: str, *, may_have_thousands: bool = True) -> Floats:
        """The field's numbers, with NaN for a cell that is not one.

        Args:
            field: The field.
            may_have_thousands: Refuse a cell such as "1,234" as ambiguous, unless its mark is the table's decimal one.
        """
        cells = self.normalised_cells(field)
        values = np.array([parse_number(cell) for cell in cells])
        is_number = np.isfinite(values)
        self.refuse(~is_number, field, lambda row: f"{cells[row]!r} is not a number. Put one there")
        if may_have_thousands:
            mark = "." if self._has_decimal_commas() else ","
            unclear = np.array([mark in cell and bool(_THOUSANDS_OR_DECIMALS.fullmatch(cell)) for cell in cells], bool)
            self.refuse(
                unclear, field, lambda row: f"the {mark!r} in {cells[row]!r} may mark thousands or decimals. Drop it"
            )
        return np.where(is_number, values, np.nan)

    def numbers_between(self, field: str, low: float, high: float, advice: str) -> Floats:
        """The field's numbers. One below `low` or above `high` is refused, with `advice`."""
        values = self.numbers(field)
        self.refuse((values < low) | (values > high), field, lambda row: f"{values[row]:g} is out of range. {advice}")
        return values

    def node_ids(self, field: str) -> Ints:
        """The field's whole numbers, exact to 18 digits, with 0 for a cell that is not one."""
        matches = [_WHOLE_NUMBER.fullmatch(cell) for cell in self.normalised_cells(field)]
        self.refuse(
            np.array([match is None for match in matches], bool),
            field,
            lambda row: f"{self.cells(field)[row]!r} is not a whole number. Give the node's id",
        )
        return np.array([int(match[1]) if match else 0 for match in matches], np.int64)

    def ids(self, advice: str = "Give each row an id of its own") -> np.ndarray | None:
        """The field `id` as text, or None without one. Of rows that share an id, all but the first are refused."""
        if "id" not in self:
            return None
        ids = self.cells("id")
        is_rounded = np.array([bool(_ROUNDED_ID.fullmatch(cell)) for cell in ids], bool)
        self.refuse(
            is_rounded, "id", lambda row: f"a spreadsheet has rounded this id to {ids[row]}. Export the column as text"
        )

        def describe_repeat(row: int) -> str:
            first_line = self.line[(ids == ids[row]).argmax()]
            return f"{ids[row]!r} is also the id in {self._row_word} {first_line}. {advice}"

        self.refuse(pd.Series(ids).duplicated().to_numpy(), "id", describe_repeat)
        return ids

    def refuse(
        self, rows: Bools, field: str | None, why: str | Callable[[int], str], kind: FaultKind = "invalid"
    ) -> None:
        """Note a fault. A row keeps only the first that it is refused for.

        Args:
            rows: Which rows have the fault.
            field: The field whose column is at fault, or None for the whole row.
            why: The cause and the fix, or a function that gives them for a row's index.
            kind: The setting that decides between an error and dropping the rows.
        """
        rows = rows & ~self._is_faulty
        if not rows.any():
            return
        self._is_faulty |= rows
        first = int(rows.argmax())
        place = f"{self._row_word} {self.line[first]}"
        if field:
            place += f", column {self.column_name(field)}"
        if rows.sum() > 1:
            place += f" (and {rows.sum() - 1:,} more like it)"
        text = why if isinstance(why, str) else why(first)
        full_stop = "" if text.endswith("?") else "."
        self._faults.append(Fault(rows, kind, f"{place}: {text}{full_stop}"))

    def finish(self) -> tuple[Bools, TableSummary]:
        """Report the faults, or drop their rows where the settings allow it.

        Returns:
            Which rows to keep, and a summary: how many `rows` there are, how many are dropped as `invalid` and as
                `outside`, the `columns` that the fields came from, those that are `unread`, and the `encoding`.

        Raises:
            WaimaiError: For faults that may not be dropped, and for any fault if no row would be left.
        """
        self._raise_for_faults()
        summary: TableSummary = {"rows": len(self), "invalid": 0, "outside": 0}
        for fault in self._faults:
            summary[fault.kind] += int(fault.rows.sum())
        summary["columns"] = {field: self.header[column] for field, column in self._columns_read.items()}
        summary["unread"] = list(self.unread_columns())
        summary["encoding"] = self._encoding
        return ~self._is_faulty, summary

    def _raise_for_faults(self) -> None:
        none_left = self._is_faulty.all()
        errors = [fault for fault in self._faults if none_left or getattr(self.settings, fault.kind) == "error"]
        if not errors:
            return
        errors.sort(key=lambda fault: fault.rows.argmax())
        message = "\n".join(f"{self.path}, {fault.message}" for fault in errors[:MAX_FAULTS_SHOWN])
        if not none_left and not self._fixed:
            keys = dict.fromkeys(f'{self.section}.{fault.kind} = "drop"' for fault in errors)
            message += f" Set {' and '.join(keys)} to leave such rows out."
        raise WaimaiError(message)

    def _column(self, field: str) -> int:
        column = self._finder.find(field, self.header)
        assert column is not None, f"a reader must `require` {field} before it reads it"
        return column

    def _has_decimal_commas(self) -> bool:
        """Whether more of the first rows' numbers have a decimal comma than a decimal point."""
        count = {",": 0, ".": 0}
        for row in self._rows[:SAMPLE_ROWS]:
            for cell in row:
                decimal = _DECIMAL.fullmatch(cell)
                if decimal and not _THOUSANDS_OR_DECIMALS.fullmatch(cell):
                    count[decimal[1]] += 1
        return count[","] > count["."]


def parse_number(cell: str) -> float:
    """The number in a cell, which may have a decimal comma, or NaN."""
    if "_" in cell:  # Python would read "1_000".
        return np.nan
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def sorted_rows(kept: Bools, *columns: np.ndarray | None) -> Ints:
    """The kept rows' indices, sorted by the columns that are not None, so that a file's order cannot affect a run."""
    rows = np.flatnonzero(kept)
    keys = []
    for column in columns:
        if column is not None:
            keys.append(column[rows].astype(str) if column.dtype == object else column[rows])
    return rows[np.lexsort(keys[::-1])]


def _is_entry(cells: list[str], header: list[str]) -> bool:
    """Whether a row is neither a comment nor the header, which is repeated where files have been joined."""
    is_comment = cells[0].startswith("#") and not any(cells[1:])
    return not is_comment and cells != header


def _normalise(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return cell.removeprefix("'")
