"""Fitting generated demand to a log of orders."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from waimai.model.arrays import Floats
from waimai.model.behaviour.demand import Demand, Restaurants, draw_demand, draw_ready
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.model.storage import atomic_write
from waimai.scenarios.config.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.data.orders import OrderLog
from waimai.scenarios.data.times import DAY, Calendar
from waimai.scenarios.loading.cities import open_map
from waimai.scenarios.loading.tables import read_whole_log
from waimai.scenarios.results.result import FORMAT, claim_folder, spare_inputs, write_csv, write_json

FEWEST_ORDERS = 30
SAMPLE = 20_000  # Generated orders that are held against the log.
TRIP_ROUNDS = 4
CELL_KM = 1.0
LEVELS = np.linspace(0.1, 0.9, 17)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """`folder` is a scenario. `log` and `generated` have a row an order; `summary` is what calibration.json holds."""

    folder: Path
    city: City
    log: pd.DataFrame
    generated: pd.DataFrame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"Calibration({str(self.folder)!r})"


def calibrate(
    orders: str | Path,
    scenario: Source = "shenzhen",
    *,
    out: str | Path | None = None,
    settings: Overrides = None,
    overwrite: bool = False,
) -> Calibration:
    """Write a scenario that is `scenario` with demand like that of the table `orders`, by default to ORDERS-fitted."""
    folder = claim_folder(out or f"{Path(orders).stem}-fitted", overwrite=overwrite)
    base = load_scenario(scenario, dict(parse_overrides(settings)) | {"demand.file": orders})
    spare_inputs(folder, ["restaurants.csv"], base)
    settled, city, _ = open_map(base)
    base = base.model_copy(update={"map": settled, "provenance": {}})
    calendar = Calendar(base, city.roads.centre)
    log = read_whole_log(calendar, city)
    if (count := len(log.demand.pickup)) < FEWEST_ORDERS:
        raise WaimaiError(f"{orders} has {count} usable orders, and a fit needs {FEWEST_ORDERS}. Export more.")

    of_day, fitted = _hours(log, calendar)
    restaurants = _restaurants(log.demand)
    fitted["demand"] |= _preparation(log.demand.preparation_min)
    base = base.model_copy(update={"demand": base.demand.model_copy(update={"file": None, "hot_spots": []})})
    config = load_scenario(base, fitted)
    fitted["demand"] |= _trips(city, config, restaurants, city.roads.straight_km(log.demand.pickup, log.demand.dropoff))
    config = load_scenario(base, fitted)

    seen = _described(city, log.demand, of_day, log.demand.preparation_min)
    drawn = _sample(config, city, restaurants, seed=1)  # The trips were fitted on another seed.
    cooking = None if log.demand.preparation_min is None else draw_ready(config, drawn)[0] - drawn.placed_min
    generated = _described(city, drawn, drawn.placed_min - config.minute_of("0:00"), cooking)
    summary = {
        "format": FORMAT,
        "version": version("waimai"),
        "file": Path(orders).name,
        "order_file": log.counts,
        "map": city.describe(),
        "restaurants": len(restaurants.node),
        "fitted": fitted,
        "fit": _fit(seen, generated),
    }
    columns = {
        "lat": "lat",
        "lon": "lon",
        "weight": "orders",
        "id": "id" * (restaurants.id is not None),
        "node": "",
        "preparation": "",
    }
    table = {"file": folder / "restaurants.csv", "coordinates": "wgs84", "columns": columns, "encoding": "utf-8"}
    own = {"description": f"Demand fitted to {Path(orders).name}.", "restaurants": table}
    with atomic_write(folder) as draft:
        draft.mkdir()
        places = {"lat": city.roads.lat[restaurants.node], "lon": city.roads.lon[restaurants.node]}
        write_csv(
            draft / "restaurants.csv",
            pd.DataFrame(
                places | {"orders": restaurants.weight} | ({} if restaurants.id is None else {"id": restaurants.id})
            ),
        )
        (draft / "scenario.toml").write_text(load_scenario(config, own).to_toml(folder), "utf-8")
        write_json(draft / "calibration.json", summary)
    return Calibration(folder, city, seen, generated, summary)


def _hours(log: OrderLog, calendar: Calendar) -> tuple[Floats, dict[str, Any]]:
    """Each order's minute of the day, and the settings of a run through the hours that have orders.

    An hour's rate is its orders over the days that have any. The day's first and last hour count from the quarter
    hour in which orders begin, and up to that in which they end.
    """
    minute = calendar.local(log.placed)
    if log.placed.kind == "minutes":
        minute = minute - calendar.config.minute_of("0:00")
    of_day = minute % DAY
    quarters = np.unique(of_day // 15)
    pauses = np.diff(quarters, prepend=quarters[-1] - DAY / 15)
    start = 15 * quarters[pauses.argmax()] if pauses.max() > 1 else 0.0
    span = DAY - 15 * (pauses.max() - 1)
    daily = np.unique((minute - start) // DAY * (log.placed.kind != "clock times"), return_counts=True)[1]
    days = len(daily)
    if daily.min() < daily.max() / 5:
        warn(f"The log's days have from {daily.min():,} to {daily.max():,} orders, and count alike. Remove stray rows.")
    if log.placed.kind == "clock times":
        warn("The log has times but no dates, so it is taken as one day. Add a `date` column if it has several.")
    open_min = np.bincount((np.arange(start, start + span) // 60 % 24).astype(int), minlength=24)
    rate = 60 * np.bincount((of_day // 60).astype(int), minlength=24) / days / np.maximum(open_min, 1)
    run = {"start_time": f"{int(start // 60)}:{int(start % 60):02}", "minutes": float(span)}
    demand = {"orders_per_hour": round(float(rate.max()), 2), "by_hour": rate.round(2).tolist(), "sample": 1.0}
    return (of_day - start) % DAY + start, run | {"warmup_minutes": 0, "cooldown_minutes": 0, "demand": demand}


def _restaurants(demand: Demand) -> Restaurants:
    """By the log's own ids, if each has one place; and otherwise one for each junction."""
    if (ids := demand.restaurant_id) is not None and all(ids):
        shops = pd.DataFrame({"node": demand.pickup, "id": ids}).value_counts().sort_index().reset_index()
        if shops.id.is_unique:
            return Restaurants(shops.node.to_numpy(), shops["count"].to_numpy(), None, shops.id.to_numpy(object))
    return Restaurants._make((*np.unique(demand.pickup, return_counts=True), None, None))


def _preparation(minutes: Floats | None) -> dict[str, float]:
    """The gamma law of the same mean and variance."""
    if minutes is None:
        return {}
    shape = np.clip(minutes.mean() ** 2 / max(minutes.var(), 1e-9), 0.01, 1e4)
    return {"preparation_min": round(float(minutes.mean()), 2), "preparation_shape": round(float(shape), 2)}


def _trips(city: City, config: Scenario, restaurants: Restaurants, km: Floats) -> dict[str, float]:
    """The map's edges and junctions bend the drawn lengths, so the settings are corrected until the outcome fits."""
    wanted = settings = _weibull(km)
    for _ in range(TRIP_ROUNDS + 1):
        fitted = dict(zip(("trip_km", "trip_shape"), settings.clip((0.01, 0.5), 100).round(3).tolist(), strict=True))
        drawn = _sample(
            config.model_copy(update={"demand": config.demand.model_copy(update=fitted)}), city, restaurants, 0
        )
        settings = settings * (wanted / _weibull(city.roads.straight_km(drawn.pickup, drawn.dropoff))).clip(0.7, 1.4)
    return fitted


def _weibull(km: Floats) -> Floats:
    """The median and shape of the Weibull law whose quantiles fit best. Neither tail has a say."""
    slope, at_median = np.polyfit(np.log(-np.log2(1 - LEVELS)), np.log(np.quantile(km, LEVELS).clip(0.02, None)), 1)
    return np.array([np.exp(at_median), 1 / max(slope, 0.01)])


def _sample(config: Scenario, city: City, restaurants: Restaurants, seed: int) -> Demand:
    by_hour = np.array(config.demand.by_hour)
    rate = SAMPLE * by_hour.max() / by_hour[by_hour > 0].mean() * 60 / config.minutes
    demand = config.demand.model_copy(update={"orders_per_hour": rate})
    return draw_demand(config.model_copy(update={"demand": demand, "seed": seed}), city, restaurants)


def _described(city: City, demand: Demand, of_day: Floats, preparation: Floats | None) -> pd.DataFrame:
    roads = city.roads
    columns = {"hour": of_day / 60, "trip_km": roads.straight_km(demand.pickup, demand.dropoff)}
    for end, node in (("pickup", demand.pickup), ("dropoff", demand.dropoff)):
        columns |= {f"{end}_x_km": roads.xy_km[node, 0], f"{end}_y_km": roads.xy_km[node, 1]}
    return pd.DataFrame(columns | ({} if preparation is None else {"preparation_min": preparation}))


def _fit(log: pd.DataFrame, generated: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """`gap` is a share of the orders: the largest between two distributions, or that which is in the wrong square."""
    fit: dict[str, dict[str, Any]] = {}
    for name in log.columns.intersection(["hour", "trip_km", "preparation_min"]):
        deciles = {
            side: table[name].quantile([0.1, 0.5, 0.9]).tolist()
            for side, table in (("log", log), ("generated", generated))
        }
        fit[name] = deciles | {"gap": float(stats.ks_2samp(log[name], generated[name], method="asymp").statistic)}
    for end in ("pickup", "dropoff"):
        one, other = (
            (table[[f"{end}_x_km", f"{end}_y_km"]] // CELL_KM).value_counts(normalize=True)
            for table in (log, generated)
        )
        fit[end] = {"gap": float(one.sub(other, fill_value=0).abs().sum() / 2)}
    return fit
