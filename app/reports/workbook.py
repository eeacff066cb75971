"""Results as an Excel workbook, in which ids such as 007 stay text. CSV has no way to say so."""

from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from waimai.model.errors import WaimaiError

MOST_ROWS = 1_048_575


def write_workbook(path: Path, results: Any) -> None:
    """A sheet for each of the results' tables."""
    parts = getattr(results, "tables", vars(results))
    tables = {name: table for name, table in parts.items() if isinstance(table, pd.DataFrame)}
    for name in (name for name, table in tables.items() if len(table) > MOST_ROWS):
        raise WaimaiError(f"{name} has {len(tables[name]):,} rows, and a sheet holds {MOST_ROWS:,}. Use the CSV files.")
    book = openpyxl.Workbook(write_only=True)
    for name, table in tables.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in (table.columns, *table.astype(object).where(table.notna(), None).itertuples(index=False)):
            sheet.append([_as_text(sheet, value) if isinstance(value, str) else value for value in row])
    book.save(path)


def _as_text(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
    cell.data_type, cell.number_format = "s", "@"
    return cell
