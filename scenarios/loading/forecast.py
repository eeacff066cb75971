"""The orders of other days, from which a controller's forecast is made."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.demand import Demand, draw_demand
from waimai.model.errors import WaimaiError
from waimai.scenarios.loading.scenario import LoadedScenario

LAST_SEED = 2**63 - 1  # Trainings draw seeds below 2**62.


def other_days(loaded: LoadedScenario, days: int) -> tuple[Floats, Ints, float]:
    """Their orders' minutes on the run's clock and pickups, and how many runs' worth of orders that is."""
    if not days:
        return np.empty(0), np.empty(0, int), 1
    if isinstance(loaded.listed, Demand):
        return _from_log(loaded, days)
    if loaded.scenario.seed > LAST_SEED - 2**20:
        raise WaimaiError("The highest seeds are those of the forecast's days. Take a lower one.")
    worlds = (loaded.scenario.model_copy(update={"seed": LAST_SEED - day}) for day in range(days))
    drawn = [draw_demand(config, loaded.city, loaded.listed) for config in worlds]
    return np.concatenate([day.placed_min for day in drawn]), np.concatenate([day.pickup for day in drawn]), days


def _from_log(loaded: LoadedScenario, days: int) -> tuple[Floats, Ints, float]:
    """The days of the table that are nearest to the run's."""
    from waimai.scenarios.data.times import DAY, Calendar
    from waimai.scenarios.loading.tables import read_whole_log

    scenario, calendar = loaded.scenario, Calendar(loaded.scenario, loaded.city.roads.centre)
    if scenario.demand.file and (log := read_whole_log(calendar, loaded.city)).placed.kind in ("dates", "instants"):
        day, minute = np.divmod(calendar.minutes(log.placed), DAY * np.ceil(scenario.end_min / DAY))
        usable = (minute < scenario.end_min) & (day != 0)
        if len(chosen := sorted(np.unique(day[usable]).tolist(), key=abs)[:days]):
            usable &= np.isin(day, chosen)
            return minute[usable], log.demand.pickup[usable], len(chosen) / max(scenario.demand.sample, 1e-9)
    raise WaimaiError(
        "A controller's forecast is made from other days, and these orders are of one. Give a table with more dates, "
        "fit demand to it with `waimai calibrate`, or set control.forecast_days = 0."
    )
