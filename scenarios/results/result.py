"""A finished run, and its folder."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from waimai.model.errors import WaimaiError, warn
from waimai.model.metrics.tables import Tables
from waimai.model.roads.city import City
from waimai.model.storage import atomic_write, check_format
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.data.grubhub import Instance
from waimai.scenarios.loading.cities import open_map
from waimai.scenarios.results.grubhub_checker import check_solution
from waimai.scenarios.results.grubhub_solution import solution

FORMAT = 1
REPORT = "report.html"
RUN_TABLES = tuple(f"{table.name}.csv" for table in fields(Tables))
OWN_IDS = ("order_id", "order_ids", "courier_id", "restaurant_id")
# From pandas 3.1 floats are read exactly anyway, and asking for it is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if [*map(int, pd.__version__.split(".")[:2])] < [3, 1] else {}
# Every other column is of floats. Left to guess, pandas would misread a table with no rows.
_TYPES = {
    **dict.fromkeys(("status", "kind", "choice", "orders", "quest", *OWN_IDS), str),
    **dict.fromkeys(("scored", "late", "accepted", "follower"), bool),
    **dict.fromkeys(("order", "courier", "offer", "node", "pickup_node", "dropoff_node"), "int64"),
    **dict.fromkeys(("line", "load", "capacity", "offers", "refusals", "swaps"), "int64"),
}
_FORMULA = r"'*\s*[=+\-@]"
_MAY_BE_EMPTY = {"orders": ["courier"], "stops": ["order"], "ledger": ["courier", "order"]}


@dataclass(frozen=True, eq=False, repr=False)
class Result(Tables):
    """`orders`, `stops`, `offers`, `ledger` and `couriers` are DataFrames; `summary` is what summary.json holds."""

    summary: dict[str, Any]
    scenario: Scenario

    def __repr__(self) -> str:
        shown = ("policy", "seed", "orders", "delivered", "reward")
        return f"Result({', '.join(f'{key}={self.summary[key]!r}' for key in shown)})"

    def save(self, out: str | Path, *, overwrite: bool = False) -> None:
        """Write the run's folder, whole or not at all."""
        with atomic_write(folder := claim_folder(out, overwrite=overwrite)) as draft:
            write_run(self, draft, folder)


def write_run(result: Result, draft: Path, folder: Path) -> None:
    """Fill the `draft` that will become `folder`."""
    spare_inputs(folder, RUN_TABLES, result.scenario)
    draft.mkdir()
    for table in fields(Tables):
        write_csv(draft / f"{table.name}.csv", getattr(result, table.name), OWN_IDS)
    (draft / "scenario.toml").write_text(result.scenario.to_toml(folder), "utf-8")
    if instance := result.scenario.map.instance:
        _write_solution(Instance.read(Path(instance)), result, draft, folder)
    write_json(draft / "summary.json", result.summary)
    (folder / REPORT).unlink(missing_ok=True)  # It is of other results.


def _write_solution(instance: Instance, result: Result, draft: Path, folder: Path) -> None:
    try:
        check_solution(instance, files := solution(instance, result))
    except WaimaiError as error:
        warn(f"The settings depart from the benchmark's, so no solution files are written. {error}")
        for name in files:
            (folder / name).unlink(missing_ok=True)
        return
    for name, text in files.items():
        (draft / name).write_text(text, "utf-8", newline="\n")


def load_result(folder: str | Path) -> Result:
    """Open a run's folder."""
    with reading(folder := Path(folder), "run"):
        summary = read_summary(folder / "summary.json")
        tables = {table.name: _read_table(folder / f"{table.name}.csv") for table in fields(Tables)}
    return Result(**tables, summary=summary, scenario=load_scenario(folder / "scenario.toml"))


@contextmanager
def reading(folder: Path, command: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        kind = command.replace("compare", "comparison")
        raise WaimaiError(
            f"{folder} is not a whole {kind} ({error}). Give a folder written by `{command} --out`."
        ) from error


def read_summary(path: Path) -> dict[str, Any]:
    summary = json.loads(path.read_text("utf-8-sig"))
    check_format(summary["format"], FORMAT, path)
    return summary


def read_csv(path: Path, **options: Any) -> pd.DataFrame:
    return pd.read_csv(path, **options, **_EXACT_FLOATS)


def city_of(result: Result) -> City:
    """The map that a run was made on, which alone can make sense of its stops."""
    scenario = result.scenario
    _, city, _ = open_map(scenario.model_copy(update={"map": scenario.map.model_copy(update={"stand_in": False})}))
    if city.hash != scenario.provenance.get("map", city.hash):
        raise WaimaiError(f"The map {city.name} has changed since this run was made. Restore its file, or run anew.")
    return city


def _read_table(path: Path) -> pd.DataFrame:
    types = _TYPES | dict.fromkeys(_MAY_BE_EMPTY.get(path.stem, ()), "Int64")
    table = read_csv(path, dtype=types, keep_default_na=False, na_values=[""])  # An order may be called NA.
    own = {name: table[name].fillna("").map(_unguarded).astype(str) for name in OWN_IDS if name in table}
    table = table.assign(**own)
    return table if len(table) else table.astype({name: float for name in table if name not in types})


def _unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and re.match(_FORMULA, text) else text


def claim_folder(out: str | Path, *, overwrite: bool, flags: str = "--overwrite") -> Path:
    """Make sure, before the work, that its results can go to `out` and will replace nothing unasked."""
    folder = Path(out).expanduser().resolve()
    if not (existing := next(path for path in (folder, *folder.parents) if path.exists())).is_dir():
        raise WaimaiError(f"{existing} is a file, so results cannot go to {out}. Name a folder.")
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise WaimaiError(f"{out} already holds files. Name another folder, or pass {flags}.")
    if (scenario := folder / "scenario.toml").is_file() and b"[provenance]" not in scenario.read_bytes():
        raise WaimaiError(f"Results in {out} would replace your own scenario.toml. Name another folder.")
    return folder


def spare_inputs(folder: Path, written: Iterable[str], scenario: Scenario) -> None:
    """Not even --overwrite replaces a table that the scenario reads."""
    tables = (
        scenario.demand.file,
        scenario.couriers.file,
        scenario.restaurants.file,
        scenario.map.nodes,
        scenario.map.edges,
    )
    for output, file in itertools.product((folder / name for name in written), filter(None, tables)):
        if output.exists() and Path(file).exists() and output.samefile(file):
            raise WaimaiError(
                f"Results in {folder} would replace {output.name}, which is an input. Name another folder."
            )


def write_csv(path: Path, table: pd.DataFrame, texts: Sequence[str] | None = None) -> None:
    """`texts` are the columns that may hold users' text; by default, all that are not numbers."""
    texts = [name for name in table if (name in texts if texts else not pd.api.types.is_numeric_dtype(table[name]))]
    # Excel reads UTF-8 as such only after a mark.
    plain = all(str(cell).isascii() for name in texts for cell in table[name].unique())
    guarded(table, texts).to_csv(path, index=False, encoding="utf-8" if plain else "utf-8-sig")


def guarded(table: pd.DataFrame, texts: Sequence[str]) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    formula = re.compile(_FORMULA).match

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and formula(cell) else cell

    return table.assign(**{name: table[name].map(guard) for name in texts if name in table})


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows for JSON, which has no NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")
