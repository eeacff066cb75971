"""A user's table: which column is which, its numbers and ids, and what is wrong with its rows."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.simulation import Listing
from waimai.model.errors import WaimaiError, suggest
from waimai.scenarios.data.columns import Fields, plain
from waimai.scenarios.data.files import read_rows

MOST_FAULTS_SHOWN = 8
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

Tally = dict[str, Any]
Kind = Literal["invalid", "outside"]


class Fault(NamedTuple):
    rows: Bools
    kind: Kind
    message: str
    """Of the first of them."""


class Sheet:
    """Readers note faults as they go, with `refuse`; `sound` then reports them all at once, or drops their rows.

    `section` is the table of the scenario that holds the `settings`, for messages. A `fixed` one has none to advise.
    """

    def __init__(self, settings: Listing, section: str, fields: Fields, *, fixed: bool = False) -> None:
        self.fixed = fixed
        self.path, self.settings, self.section = Path(str(settings.file)), settings, section
        for field in settings.columns.keys() - fields.keys():
            raise WaimaiError(f"{section}.columns: there is no field {field!r}. {suggest(field, fields)}")
        known = {name for lines in fields.values() for line in lines for name in line}
        known |= {plain(name) for name in settings.columns.values() if name}
        self.unit, rows = read_rows(
            self.path, settings.sheet, settings.encoding, lambda cells: len(known & set(map(plain, cells)))
        )
        if not rows:
            raise WaimaiError(f"{self.path} is empty. Give a header, and a row for each entry.")
        (_, self.header), *rows = rows
        self._fields, self._names = fields, [plain(name) for name in self.header]
        rows = [row for row in rows if row[1] != self.header and not (row[1][0][:1] == "#" and not any(row[1][1:]))]
        self.line, self._rows = np.array([number for number, _ in rows], int), [cells for _, cells in rows]
        self.faults: list[Fault] = []
        self._read: dict[str, int] = {}
        self._bad = np.zeros(len(rows), bool)
        if self.unit == "line":
            longer = np.array([any(cells[len(self.header) :]) for cells in self._rows], bool)
            self.refuse(longer, None, "there are more cells than the header has. Quote those that hold the separator")

    def __len__(self) -> int:
        return len(self.line)

    def __contains__(self, field: str) -> bool:
        return self._column(field) is not None

    def title(self, field: str) -> str:
        return self.header[self._column(field) or 0]

    def need(self, *fields: str, instead: str = "") -> None:
        if missing := [field for field in fields if field not in self]:
            columns = ", ".join(filter(None, self.header))
            mapping = f'name yours as in {self.section}.columns.{missing[0]} = "its header"'
            raise WaimaiError(
                f"{self.path} has no column for {', '.join(missing)}; it has {columns[:300]}. "
                f"Rename them{'' if self.fixed else ', or ' + mapping}{instead}."
            )
        if not len(self):
            raise WaimaiError(f"{self.path} has a header but no rows. Add some.")

    def cells(self, field: str, *, may_be_empty: bool = False) -> np.ndarray:
        """As they are, less the spaces around them."""
        at = self._read[field] = self._column(field) or 0
        cells = np.array([row[at] if at < len(row) else "" for row in self._rows], object)
        if not may_be_empty:
            self.refuse(cells == "", field, "the cell is empty. Fill it in")
        return cells

    def unread(self) -> dict[str, list[str]]:
        """The columns that no field has been read from, with cells from all over each."""
        rows = self._rows[:: len(self) // 200 + 1]
        return {
            name: [row[at] for row in rows if at < len(row) and row[at]]
            for at, name in enumerate(self.header)
            if name and at not in self._read.values()
        }

    def tidied(self, field: str) -> list[str]:
        """With full-width digits made plain, and without the apostrophe that marks text in a spreadsheet."""
        return [
            (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")).removeprefix("'")
            for cell in self.cells(field)
        ]

    def numbers(self, field: str, *, grouped: bool = True) -> Floats:
        """NaN where there is a fault. Unless the field's numbers can be `grouped` in thousands, "1,234" is plain."""
        cells = self.tidied(field)
        values = np.array([number(cell) for cell in cells])
        self.refuse(~np.isfinite(values), field, lambda row: f"{cells[row]!r} is not a number. Put one there")
        if grouped:
            mark = "." if self._has_decimal_commas() else ","
            unclear = np.array([mark in cell and bool(_GROUPED.fullmatch(cell)) for cell in cells], bool)
            self.refuse(
                unclear, field, lambda row: f"the {mark!r} in {cells[row]!r} may mark thousands or decimals. Drop it"
            )
        return np.where(np.isfinite(values), values, np.nan)

    def within(self, field: str, low: float, high: float, advice: str) -> Floats:
        values = self.numbers(field)
        self.refuse((values < low) | (values > high), field, lambda row: f"{values[row]:g} is out of range. {advice}")
        return values

    def whole_numbers(self, field: str) -> np.ndarray:
        """Exactly, however long. 0 where there is a fault."""
        found = [re.fullmatch(r"(-?\d{1,18})(?:[.,]0+)?", cell) for cell in self.tidied(field)]
        self.refuse(
            np.array([match is None for match in found], bool),
            field,
            lambda row: f"{self.cells(field)[row]!r} is not a whole number. Give the node's id",
        )
        return np.array([int(match[1]) if match else 0 for match in found], np.int64)

    def ids(self, field: str = "id", advice: str = "Give each row an id of its own") -> np.ndarray | None:
        """Of rows that share an id, the later are at fault."""
        if field not in self:
            return None
        ids = self.cells(field)
        rounded = np.array([bool(re.fullmatch(r"\d[.,]\d+E\+\d\d", cell)) for cell in ids], bool)
        self.refuse(
            rounded, field, lambda row: f"a spreadsheet has rounded this id to {ids[row]}. Export the column as text"
        )
        self.refuse(
            pd.Series(ids).duplicated().to_numpy(),
            field,
            lambda row: f"{ids[row]!r} is also the id in {self.unit} {self.line[(ids == ids[row]).argmax()]}. {advice}",
        )
        return ids

    def refuse(self, rows: Bools, field: str | None, why: str | Callable[[int], str], kind: Kind = "invalid") -> None:
        """A row has only the first of its faults."""
        if (rows := rows & ~self._bad).any():
            self._bad |= rows
            first, more = int(rows.argmax()), int(rows.sum()) - 1
            place = f"{self.unit} {self.line[first]}" + (f", column {self.title(field)}" if field else "")
            others = f" (and {more:,} more like it)" if more else ""
            text = why if isinstance(why, str) else why(first)
            self.faults.append(Fault(rows, kind, f"{place}{others}: {text}{'' if text.endswith('?') else '.'}"))

    def sound(self) -> tuple[Bools, Tally]:
        """The rows to keep, a count of them all and of each kind that is dropped, and what was read from where."""
        hopeless = self._bad.all()
        if faults := [fault for fault in self.faults if hopeless or getattr(self.settings, fault.kind) == "error"]:
            faults.sort(key=lambda fault: fault.rows.argmax())
            lines = [f"{self.path}, {fault.message}" for fault in faults[:MOST_FAULTS_SHOWN]]
            keys = " and ".join(dict.fromkeys(f'{self.section}.{fault.kind} = "drop"' for fault in faults))
            advice = "" if hopeless or self.fixed else f" Set {keys} to leave such rows out."
            raise WaimaiError("\n".join(lines) + advice)
        dropped = {
            kind: sum(int(f.rows.sum()) for f in self.faults if f.kind == kind) for kind in ("invalid", "outside")
        }
        columns = {field: self.header[at] for field, at in self._read.items()}
        return ~self._bad, {"rows": len(self), **dropped, "columns": columns, "unread": list(self.unread())}

    @staticmethod
    def in_order(kept: Bools, *keys: np.ndarray | None) -> Ints:
        """The kept rows, sorted by what they hold, so that the file's order has no bearing on a run."""
        rows = np.flatnonzero(kept)
        columns = [key[rows].astype(str) if key.dtype == object else key[rows] for key in keys if key is not None]
        return rows[np.lexsort(columns[::-1])]

    def _column(self, field: str) -> int | None:
        if (named := self.settings.columns.get(field)) is not None:
            found = [at for at, name in enumerate(self.header) if name == named]
            found = found or [at for at, name in enumerate(self._names) if name == plain(named)]
            if not named:
                return None
            if not found:
                raise WaimaiError(
                    f"{self.section}.columns.{field}: {self.path} has no column {named!r}. "
                    f"{suggest(named, filter(None, self.header))}"
                )
        else:
            taken = {plain(name) for name in self.settings.columns.values()}
            fits = ([at for at, name in enumerate(self._names) if name in line - taken] for line in self._fields[field])
            found = next(filter(None, fits), [])
        if len(found) > 1:
            one, other = (self.header[at] for at in found[:2])
            fix = "Remove one" if one == other else f'Choose, as in {self.section}.columns.{field} = "{one}"'
            raise WaimaiError(f"{self.path}: two columns could hold {field}, {one!r} and {other!r}. {fix}.")
        return found[0] if found else None

    def _has_decimal_commas(self) -> bool:
        cells = [cell for row in self._rows[:200] for cell in row if not _GROUPED.fullmatch(cell)]
        commas, points = (sum(bool(re.fullmatch(rf"-?\d+[{mark}]\d+", cell)) for cell in cells) for mark in ",.")
        return commas > points


def number(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return np.nan
