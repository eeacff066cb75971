"""Pay, prices and offers set against couriers' reservation values. Only scored offers and scored minutes count."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from waimai.scenarios.results.result import Result

WORKING = ("share", "withhold")


def by_courier(result: Result) -> pd.DataFrame:
    """A row for each courier, with the `decile` of their reservation value (1 is lowest) and their totals."""
    couriers, offers = result.couriers, result.offers[result.offers.scored]
    taken = offers[offers.accepted]

    def total(rows: pd.DataFrame, values: Any) -> np.ndarray:
        return np.bincount(rows.courier, np.broadcast_to(np.asarray(values, float), len(rows)), len(couriers))

    asked = couriers.reservation * result.scenario.couriers.reference_wage * total(taken, taken.work_min)
    return couriers[["courier", "choice", "reservation"]].assign(
        decile=decile_of(couriers.reservation),
        hours=couriers.scored_online_min / 60,
        earnings=couriers.scored_earnings,
        surplus=couriers.scored_earnings - asked,
        offers=total(offers, 1),
        refusals=total(offers, ~offers.accepted),
        prices=total(offers, offers.price),
    )


def decile_of(reservation: pd.Series) -> pd.Series:
    return (10 * (reservation.rank(method="min") - 1) // max(len(reservation), 1)).astype(int) + 1


def grouped(couriers: pd.DataFrame, key: str) -> pd.DataFrame:
    groups = couriers.groupby(key)
    sums = groups[["hours", "earnings", "surplus", "offers", "refusals", "prices"]].sum()
    hours, offers = (sums[name].where(sums[name] > 0) for name in ("hours", "offers"))
    columns = {
        "couriers": groups.size(),
        "working": (couriers.hours > 0).groupby(couriers[key]).sum(),
        "reservation": groups.reservation.mean(),
        "price": sums.prices / offers,
        "pay_per_hour": sums.earnings / hours,
        "surplus_per_hour": sums.surplus / hours,
        "offers_per_hour": sums.offers / hours,
        "refused_share": sums.refusals / offers,
    }
    return pd.DataFrame(columns).reset_index()


def gaps(result: Result) -> pd.DataFrame:
    """How differently couriers are treated, each gap with its 95% interval.

    Steering is looked for in first offers only. Later ones depend on a courier's own refusals, and so on the
    reservation value, under the blindest of policies.
    """
    scenario, couriers = result.scenario, result.couriers
    low, high = scenario.couriers.reservation
    couriers = couriers.assign(dearness=(couriers.reservation - low) / (high - low or 1))
    couriers["withholds"] = couriers.choice == "withhold"
    offers = result.offers.merge(couriers[["courier", "choice", "dearness", "withholds"]], on="courier")
    offers["like_work"] = offers.groupby(["minute", offers.work_min // scenario.regulation.like_work_min]).ngroup()
    scored = offers[offers.scored]

    starts = result.stops.query("kind == 'start' and arrive_min < @scenario.end_min").set_index("courier").arrive_min
    firsts = couriers.set_index("courier").loc[starts.index].assign(start=starts)
    firsts = firsts.join(offers.groupby("courier")[["minute", "work_min"]].first()).reset_index()
    # Somebody who never got an offer waited for as long as they were there.
    firsts["wait_min"] = (firsts.minute - firsts.start).fillna(firsts.online_min)

    contrasts = [("withhold and share", "withholds", WORKING)]
    contrasts += [(f"dearest and cheapest who {choice}", "dearness", (choice, choice)) for choice in WORKING]
    rows = []
    for between, cause, among in contrasts:
        first = firsts[firsts.choice.isin(among)]
        found = {
            "price": _slope(scored[scored.choice.isin(among)], "price", cause, "like_work"),
            "first_wait_min": _slope(first, "wait_min", cause, "start"),
            "first_work_min": _slope(first.dropna(subset="work_min"), "work_min", cause, "start"),
        }
        rows += [{"of": name, "between": between, **gap} for name, gap in found.items()]
    return pd.DataFrame(rows).dropna().sort_values("of", ascending=False, kind="stable", ignore_index=True)


def _slope(rows: pd.DataFrame, outcome: str, cause: str, within: str) -> dict[str, float]:
    """Least squares among rows alike in `within`, with errors clustered by courier."""
    pair = rows[[cause, outcome]].astype(float)
    x, y = (pair - pair.groupby(rows[within]).transform("mean")).round(9).to_numpy().T
    if (couriers := rows.courier[x != 0].nunique()) < 3:
        return dict.fromkeys(("gap", "low", "high"), np.nan)
    slope = x @ y / (x @ x)
    scores = np.bincount(rows.courier, x * (y - slope * x))
    half = stdtrit(couriers - 1, 0.975) * np.sqrt(scores @ scores * couriers / (couriers - 1)) / (x @ x)
    return {"gap": slope, "low": slope - half, "high": slope + half}
