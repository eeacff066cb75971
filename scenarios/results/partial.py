"""A long run's rows, written as they come: to follow it, and to keep if it is killed."""

import shutil
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from waimai.model.core.model import Model
from waimai.model.core.orders import Status
from waimai.model.errors import WaimaiError
from waimai.model.metrics.tables import made_stops, offers_table, orders_table, with_own_ids
from waimai.scenarios.results.result import OWN_IDS, guarded

EVERY_SECONDS = 5.0  # A run that is over sooner writes nothing here.
MARK = ".unfinished"


class PartialResults:
    """A watch for `play`. It appends whole rows to a folder beside the run's own, which `close` removes."""

    def __init__(self, out: Path) -> None:
        self.folder, self.written_at = out.parent / (out.name + MARK), 0.0
        self.rounds = self.offers = self.stops = 0
        self.ended = np.zeros(0, bool)
        if self.folder.exists() and not (self.folder / MARK).is_file():
            raise WaimaiError(f"A run in {out} needs the name {self.folder.name} while it lasts. Name another folder.")

    def __call__(self, model: Model, *_: object) -> None:
        if model.round == 1:
            self.written_at = perf_counter()
        if perf_counter() < self.written_at + EVERY_SECONDS:
            return
        log, first = model.log, not len(self.ended) and not self.stops
        ended = model.book.status >= Status.DELIVERED.value
        tables = {
            "orders": orders_table(model, np.flatnonzero(ended if first else ended & ~self.ended)),
            "offers": offers_table(model, log.joined(log.rounds[self.rounds :]), self.offers),
            "stops": made_stops(model, self.stops),
        }
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / MARK).touch()
            for name, table in tables.items():
                _append(self.folder / f"{name}.csv", with_own_ids(table, model), anew=first)
        except OSError as error:
            raise WaimaiError(
                f"Cannot write {self.folder}: {error.strerror}. Make room, or choose another place."
            ) from error
        self.rounds, self.offers, self.stops = len(log.rounds), self.offers + len(tables["offers"]), len(log.stops)
        self.ended, self.written_at = ended, perf_counter()

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _append(path: Path, table: pd.DataFrame, *, anew: bool) -> None:
    text = (
        guarded(table, OWN_IDS)
        .to_csv(index=False, header=anew)
        .encode("utf-8-sig" if anew and set(OWN_IDS) & set(table) else "utf-8")
    )
    with path.open("wb" if anew else "ab", buffering=0) as file:
        whole_rows = file.tell()
        try:
            while text:
                text = text[file.write(text) :]
        except OSError:
            file.truncate(whole_rows)
            raise
