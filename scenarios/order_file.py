"""Orders from a CSV file in the study's columns: plat, plon, dlat, dlon and minute."""

import csv
import io
import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.demand import Demand
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.network import Roads
from waimai.model.settings import World
from waimai.scenarios.text import read_text

COLUMNS = {"plat": (-90, 90), "plon": (-180, 180), "dlat": (-90, 90), "dlon": (-180, 180), "minute": (0, math.inf)}


def read_orders(path: Path, world: World, roads: Roads) -> tuple[Demand, dict[str, int]]:
    """The orders that fall on the map and within the run, and a count of the rows that do not."""
    line, table = _numbers(path)
    plat, plon, dlat, dlon, minute = table.T
    (pickup, pickup_km), (dropoff, dropoff_km) = roads.snap(plon, plat), roads.snap(dlon, dlat)
    off_m = 1000 * np.maximum(pickup_km, dropoff_km)
    outside = off_m > world.demand.snap_m
    if outside.all() or (outside.any() and world.demand.outside == "error"):
        row = outside.argmax()
        fix = "Check the map and the columns" if outside.all() else 'Set demand.outside = "drop" to leave them out'
        raise WaimaiError(
            f"{path}, line {line[row]}: the {'pickup' if pickup_km[row] > dropoff_km[row] else 'drop-off'} is "
            f"{off_m[row]:,.0f} m from the map's nearest junction, as {outside.sum():,} of {len(line):,} orders are "
            f"over {world.demand.snap_m:g} m. {fix}, or raise demand.snap_m."
        )
    after = ~outside & (minute >= world.end_min)
    if not len(rows := np.flatnonzero(~outside & ~after)):
        raise WaimaiError(
            f"{path}: every order comes after the run's {world.end_min:g} minutes. `minute` counts from 0."
        )
    if after.any():
        warn(f"{path}: {after.sum():,} orders after the run's {world.end_min:g} minutes are left out. Raise `minutes`.")
    rows = rows[np.lexsort((dropoff[rows], pickup[rows], minute[rows]))]
    counts = {"rows": len(line), "outside": int(outside.sum()), "after_end": int(after.sum())}
    return Demand(minute, pickup, dropoff, line).take(rows), counts


def _numbers(path: Path) -> tuple[Ints, Floats]:
    text = read_text(path)
    delimiter, header_line, header = _header(path, text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != " ")
    lines, rows = [], []
    try:
        for cells in reader:
            cells = [_tidy(cell) for cell in cells]
            if reader.line_num <= header_line or not any(cells) or [cell.lower() for cell in cells] == header:
                continue
            if cells[0].startswith("#") and not any(cells[1:]):
                continue
            place = f"{path}, line {reader.line_num}"
            if any(cells[len(header) :]):
                raise WaimaiError(
                    f"{place}: there are more cells than the header has. Quote cells that hold {delimiter!r}."
                )
            row = dict(zip(header, cells, strict=False))
            rows.append([_number(row.get(name, ""), name, place) for name in COLUMNS])
            lines.append(reader.line_num)
    except csv.Error as error:
        raise WaimaiError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None
    if not rows:
        raise WaimaiError(f"{path} has a header but no orders. Add a row for each.")
    return np.array(lines), np.array(rows)


def _header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and its names. Titles and notes may stand above it."""
    candidates = [
        (delimiter, number, [_tidy(cell).lower().lstrip("# ") for cell in cells])
        for number, line in enumerate(text.split("\n", 50)[:50], 1)
        for delimiter in ",;\t|"
        for cells in csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
    ]
    delimiter, number, names = max(candidates, key=lambda candidate: len(COLUMNS.keys() & set(candidate[2])))
    if missing := [name for name in COLUMNS if name not in names]:
        raise WaimaiError(f"{path} has no column {', '.join(missing)}. Its header needs {', '.join(COLUMNS)}.")
    if repeated := [name for name in COLUMNS if names.count(name) > 1]:
        raise WaimaiError(f"{path}, line {number}: there are two columns called {repeated[0]}. Remove one.")
    return delimiter, number, names


def _tidy(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFKC", cell).strip(" \t\ufeff\u200b")


def _number(cell: str, column: str, place: str) -> float:
    low, high = COLUMNS[column]
    if column == "minute" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise WaimaiError(f"{place}, column minute: the comma in {cell!r} may mark thousands or decimals. Drop it.")
    try:
        value = float(cell.replace(",", ".").replace("−", "-").lstrip("'"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        what = f"{cell!r} is not a number" if cell else "the cell is empty"
        raise WaimaiError(f"{place}, column {column}: {what}. Put a number there, or remove the row.")
    if not low <= value <= high:
        fix = "Minutes count from 0" if column == "minute" else "Give degrees; are latitude and longitude swapped?"
        raise WaimaiError(
            f"{place}, column {column}: {cell} is out of range. {fix.rstrip('.')}{'' if '?' in fix else '.'}"
        )
    return value
