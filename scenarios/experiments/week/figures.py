"""The figures of one finished day that add up over days. They come from the model's arrays, without a run's tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.core.order_book import Status
from waimai.model.core.spans import ALWAYS, Spells, late_orders, online_spells
from waimai.model.economics.ledger import PENALTY_KINDS
from waimai.model.metrics.customers import customer_memory, customer_metrics
from waimai.model.metrics.orders import intervals
from waimai.model.metrics.tables import stops_by_courier
from waimai.model.quests.progress import QuestProgress

STEPS_PER_MINUTE = 10
"""Times to the door are counted in steps this fine, from which a week's percentiles follow."""

Columns = dict[str, np.ndarray]


class DayFigures(NamedTuple):
    """What is kept of a day.

    Attributes:
        totals: Those that are not sums of `couriers`.
        couriers: A value for each row of the fleet.
        hours: A value for each hour of the run.
        deliveries: How many deliveries took each number of steps of `STEPS_PER_MINUTE`.
    """

    totals: dict[str, float]
    couriers: Columns
    hours: Columns
    deliveries: Ints


def day_figures(model: Model) -> DayFigures:
    """Those of a model that has run to its end."""
    book = model.book
    is_delivered = book.status == Status.DELIVERED.value
    door_min = (book.delivered_min - book.placed_min)[is_delivered]
    online = online_spells(model)
    trips = Spells.of(model.log.trips)
    own_rides = Spells.of(model.log.own_rides).during(online)
    hours = _hour_columns(model, online, trips.during(online))

    entries = model.ledger.entries()
    penalties = [model.ledger.kinds.index(kind) for kind in PENALTY_KINDS]
    quest = model.hook(QuestProgress)
    quests_won = int(quest.won.sum()) if quest else 0
    totals = {
        **{name: hours[name].sum().item() for name in ("orders", "delivered", "late", "lost", "cancelled")},
        "delivery_total_min": float(door_min.sum()),
        "served_km": float(book.direct_km[is_delivered].sum()),
        "supply_hours": float(online.minutes().sum() - own_rides.minutes().sum()) / 60,
        "logged_off": int(np.isfinite(model.fleet.logged_off_min).sum()),
        "quests_won": quests_won,
        "bonus": quests_won * model.config.quest.bonus,
        "fees": float(entries["platform"][~np.isin(entries["kind"], penalties)].sum()),
        "reward": float(entries["amount"].sum()),
    }
    if model.config.customers.enabled:
        totals |= _customer_totals(model, totals["fees"], float(entries["tip"].sum()))
    deliveries = np.bincount(np.round(STEPS_PER_MINUTE * door_min).astype(int))
    return DayFigures(totals, _courier_columns(model, online, trips), hours, deliveries)


def _customer_totals(model: Model, fees: float, tips: float) -> dict[str, float]:
    metrics = customer_metrics(model, ALWAYS, fees, tips)
    metrics["promise_total_min"] = (metrics.pop("promise_min") or 0.0) * len(model.book)
    metrics["customer_memory"] = customer_memory(model)
    return {name: value for name, value in metrics.items() if value is not None}


def _courier_columns(model: Model, online: Spells, trips: Spells) -> Columns:
    fleet, book = model.fleet, model.book
    count = len(fleet)

    def total(courier: Ints, values: ArrayLike) -> Floats:
        return np.bincount(courier, np.asarray(values, float), count).astype(float)

    entries = model.ledger.entries()
    payments = entries[entries["courier"] >= 0]
    pay = payments["paid"] - payments["tip"]
    is_top_up = payments["kind"] == model.ledger.kinds.index("top_up")
    offers = model.log.offers()
    stops, km = stops_by_courier(model)
    return {
        "online_min": online.minutes_by_courier(count),
        "engaged_min": trips.during(online).minutes_by_courier(count),
        "km": total(stops["courier"], km),
        "orders": np.bincount(book.courier[book.status == Status.DELIVERED.value], minlength=count),
        "offers": fleet.offers.copy(),
        "refusals": np.bincount(offers.courier[~offers.accepted], minlength=count),
        "pay": total(payments["courier"], pay),
        "tips": total(payments["courier"], payments["tip"]),
        "top_up": total(payments["courier"], pay * is_top_up),
        "withheld": fleet.choice == Choice.WITHHOLD,
    }


def _hour_columns(model: Model, online: Spells, trips: Spells) -> Columns:
    """An order belongs to the hour in which it was placed. Work after the last hour is in none."""
    book = model.book
    spans = intervals(model.config.scored_span, 60)
    start_min = np.array([start for start, _ in spans])
    hour = start_min.searchsorted(book.placed_min, "right") - 1
    outcomes = {
        "orders": np.ones(len(hour), bool),
        "delivered": book.status == Status.DELIVERED.value,
        "late": late_orders(model),
        "lost": book.status == Status.LOST.value,
        "cancelled": book.status == Status.CANCELLED.value,
    }
    return {
        "start_min": start_min,
        **{name: np.bincount(hour[has_it], minlength=len(spans)) for name, has_it in outcomes.items()},
        "online_min": np.array([online.minutes(span).sum() for span in spans]),
        "engaged_min": np.array([trips.minutes(span).sum() for span in spans]),
    }
