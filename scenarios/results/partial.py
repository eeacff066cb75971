"""A long run's rows, written as they come, so that the run can be followed and leaves something if it is killed."""

from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from waimai.model.core.model import Model
from waimai.model.core.order_book import Status
from waimai.model.errors import WaimaiError, warn
from waimai.model.metrics.tables import made_stops, offers_table, orders_table, with_own_ids
from waimai.model.storage import write_error
from waimai.scenarios.results.formats import escape_formulas
from waimai.scenarios.results.result import USER_ID_COLUMNS
from waimai.scenarios.results.unfinished import UnfinishedFolder

EVERY_SECONDS = 5.0  # A run that is over sooner writes nothing here.


class PartialResults:
    """A callback for `play` that appends finished orders, offers and stops to CSV files in `OUT.unfinished`."""

    def __init__(self, out: Path) -> None:
        self.folder = UnfinishedFolder(out)
        self._has_failed = False
        self._last_write_seconds = 0.0
        self._has_written = False
        self._orders_written = np.zeros(0, int)
        self._rounds_written = 0
        self._offers_written = 0
        self._stops_written = 0

    def __call__(self, model: Model, *_: object) -> None:
        if model.round == 1:
            self._last_write_seconds = perf_counter()
        if not self._has_failed and perf_counter() >= self._last_write_seconds + EVERY_SECONDS:
            try:
                self._write_new_rows(model)
            except WaimaiError as error:
                self._has_failed = True
                warn(f"{error} The run goes on, but adds no more rows there.")
            self._last_write_seconds = perf_counter()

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
        self.folder.create()
        for name, table in tables.items():
            path = self.folder.path / f"{name}.csv"
            with write_error(path):
                _append_rows(path, with_own_ids(table, model), new_file=not self._has_written)
        self._has_written = True
        self._orders_written = ended_orders
        self._rounds_written = len(log.rounds)
        self._offers_written += len(tables["offers"])
        self._stops_written = log.stop_count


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
