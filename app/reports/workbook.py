"""Results as an Excel workbook, in which ids such as 007 stay text. CSV has no way to say so."""

from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from waimai.model.errors import WaimaiError

MAX_ROWS = 1_048_575  # Excel's limit, less the header.


def write_workbook(path: Path, results: Any) -> None:
    """Write a sheet for each DataFrame among the attributes of `results`, or in a study's `tables`."""
    parts = getattr(results, "tables", vars(results))
    tables = {name: table for name, table in parts.items() if isinstance(table, pd.DataFrame)}
    for name, table in tables.items():
        if len(table) > MAX_ROWS:
            raise WaimaiError(f"{name} has {len(table):,} rows, and a sheet holds {MAX_ROWS:,}. Use the CSV files.")
    book = openpyxl.Workbook(write_only=True)
    for name, table in tables.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        with_empty_cells = table.astype(object).where(table.notna(), None)
        for row in (table.columns, *with_empty_cells.itertuples(index=False)):
            sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    book.save(path)


def _text_cell(sheet: Any, text: str) -> Any:
    """A cell that Excel will take neither for a number nor for a formula."""
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
    cell.data_type = "s"
    cell.number_format = "@"
    return cell
