"""A long run's rows, written as they come, so that the run can be followed and leaves something if it is killed."""

import shutil
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from waimai.model.core.model import Model
from waimai.model.core.order_book import Status
from waimai.model.errors import WaimaiError
from waimai.model.metrics.tables import made_stops, offers_table, orders_table, with_own_ids
from waimai.scenarios.results.formats import escape_formulas
from waimai.scenarios.results.result import USER_ID_COLUMNS

EVERY_SECONDS = 5.0  # A run that is over sooner writes nothing here.
UNFINISHED = ".unfinished"  # The folder's suffix, and the name of an empty file that marks it as waimai's own.


class PartialResults:
    """A callback for `play` that appends finished orders, offers and stops to CSV files in `OUT.unfinished`."""

    def __init__(self, out: Path) -> None:
        self.folder = out.parent / (out.name + UNFINISHED)
        if self.folder.exists() and not (self.folder / UNFINISHED).is_file():
            raise WaimaiError(f"A run in {out} needs the name {self.folder.name} while it lasts. Name another folder.")
        self._last_write_seconds = 0.0
        self._has_written = False
        self._orders_written = np.zeros(0, int)
        self._rounds_written = 0
        self._offers_written = 0
        self._stops_written = 0

    def __call__(self, model: Model, *_: object) -> None:
        if model.round == 1:
            self._last_write_seconds = perf_counter()
        if perf_counter() >= self._last_write_seconds + EVERY_SECONDS:
            self._write_new_rows(model)
            self._last_write_seconds = perf_counter()

    def remove(self) -> None:
        """Delete the folder, once the whole result has been saved."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write_new_rows(self, model: Model) -> None:
        log = model.log
        ended_orders = np.flatnonzero(model.book.status >= Status.DELIVERED.value)
        new_orders = np.setdiff1d(ended_orders, self._orders_written, assume_unique=True)
        new_offers = log.joined(log.rounds[self._rounds_written :])
        tables = {
            "orders": orders_table(model, new_orders),
            "offers": offers_table(model, new_offers, self._offers_written),
            "stops": made_stops(model, self._stops_written),
        }
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / UNFINISHED).touch()
            for name, table in tables.items():
                _append_rows(self.folder / f"{name}.csv", with_own_ids(table, model), new_file=not self._has_written)
        except OSError as error:
            raise WaimaiError(
                f"Cannot write {self.folder}: {error.strerror}. Make room, or choose another place."
            ) from error
        self._has_written = True
        self._orders_written = ended_orders
        self._rounds_written = len(log.rounds)
        self._offers_written += len(tables["offers"])
        self._stops_written = len(log.stops)


def _append_rows(path: Path, table: pd.DataFrame, *, new_file: bool) -> None:
    """Add all of the rows or none, so that a full disk leaves no half of a row."""
    text = escape_formulas(table, USER_ID_COLUMNS).to_csv(index=False, header=new_file)
    has_user_ids = any(name in table for name in USER_ID_COLUMNS)
    # Excel reads a file as UTF-8 only if it begins with a byte order mark.
    unwritten = text.encode("utf-8-sig" if new_file and has_user_ids else "utf-8")
    with path.open("wb" if new_file else "ab", buffering=0) as file:
        size_before = file.tell()
        try:
            while unwritten:
                count = file.write(unwritten)
                unwritten = unwritten[count:]
        except OSError:
            file.truncate(size_before)
            raise
