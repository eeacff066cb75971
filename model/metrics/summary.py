"""A run's headline figures, overall and by hour. Only scored orders and scored minutes count."""

from typing import Any

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.metrics.accounts import online_spans, overlap, pay_by_the_minute, within
from waimai.model.metrics.tables import Tables


def compute_metrics(model: Model, tables: Tables) -> dict[str, Any]:
    config, fleet = model.config, model.fleet
    start, end = config.scored_span
    offers = tables.offers[tables.offers.scored]
    accepted, refused = offers[offers.accepted], offers[~offers.accepted]
    delivered = tables.orders[tables.orders.scored & (tables.orders.status == "delivered")]
    discounted = (offers.quoted_reward * config.reward.discount ** (offers.minute - start)).sum()
    hours = [(float(at), min(float(at) + 60, end)) for at in np.arange(start, end - 1e-9, 60)]
    return {
        **_within(model, tables, (start, end)),
        "offers": len(offers),
        "refusals": len(refused),
        "reward": float(tables.ledger.amount[tables.ledger.scored].sum()),
        "study_reward": _ratio(discounted, len(fleet)),
        "served_km": float(delivered.direct_km.sum()),
        "detour_min": _ratio(accepted.work_min.sum() - delivered.direct_min.sum(), len(delivered)),
        "orders_per_trip": _ratio((tables.orders.status == "delivered").sum(), len(model.log.trips)),
        "accepted_price": {"mean": _number(accepted.price.mean()), "sd": _number(accepted.price.std(ddof=0))},
        "refused_price": {"mean": _number(refused.price.mean()), "sd": _number(refused.price.std(ddof=0))},
        "couriers": len(fleet),
        "withhold_share": _ratio((fleet.choice == Choice.WITHHOLD).sum(), len(fleet)),
        "stay_home_share": _ratio((fleet.choice == Choice.STAY_HOME).sum(), len(fleet)),
        **_followers(model, tables),
        "by_hour": [{"start_min": hour[0], **_within(model, tables, hour)} for hour in hours],
    }


def _within(model: Model, tables: Tables, span: tuple[float, float]) -> dict[str, Any]:
    """The figures of the orders placed, and of the couriers' minutes spent, in a span."""
    placed = tables.orders.placed_min.between(*span, inclusive="left").to_numpy()
    orders = tables.orders[placed]
    delivered = orders[orders.status == "delivered"]
    delivery_min: pd.Series = delivered.delivered_min - delivered.placed_min
    online = overlap(*(spans := online_spans(model)), span)
    errand_min, trip_min = (_while_online(spells, spans[1], span) for spells in (model.log.own_rides, model.log.trips))
    won = int((model.quest.won & within(model.quest.ended_min, span)).sum()) if model.quest else 0
    online_min, for_time = online.sum(), sum(rate @ online for rate in pay_by_the_minute(model).values())
    for_offers = tables.ledger[tables.ledger.kind == "pay"]
    pay = for_offers.paid[placed[for_offers.order.to_numpy(int)]].sum() + for_time + won * model.config.quest.bonus
    return {
        "orders": len(orders),
        "delivered": len(delivered),
        "lost": int((orders.status == "lost").sum()),
        "cancelled": int((orders.status == "cancelled").sum()),
        "late": int(orders.late.sum()),
        "on_time_share": _ratio(len(delivered) - orders.late.sum(), len(orders)),
        "pay": float(pay),
        "cost_per_order": _ratio(pay, len(delivered)),
        "delivery_min": _number(delivery_min.mean()),
        "delivery_median_min": _number(delivery_min.median()),
        "delivery_p90_min": _number(delivery_min.quantile(0.9)),
        "ready_to_pickup_min": _number((delivered.picked_min - delivered.ready_min).mean()),
        "utilisation": _ratio(trip_min, online_min),
        "orders_per_courier_hour": _ratio(60 * len(delivered), online_min),
        "earnings_per_hour": _ratio(60 * pay, online_min),
        "supply_hours": float(online_min - errand_min) / 60,
        "quests_won": won,
        "bonus": won * model.config.quest.bonus,
    }


def _while_online(spells: list[tuple[int, float, float]], off_min: Floats, span: tuple[float, float]) -> float:
    courier, start, end = np.reshape(spells, (-1, 3)).T
    return overlap(start, np.minimum(end, off_min[courier.astype(int)]), span).sum()


def _followers(model: Model, tables: Tables) -> dict[str, float | None]:
    """Over their whole shifts. They are the same couriers under any behaviour."""
    if not (model.followers and model.quest):
        return {"completed": None, "follower_earnings_per_hour": None}
    rows = model.followers.working
    theirs = tables.couriers.iloc[rows]
    return {
        "completed": _ratio(model.quest.won[rows].sum(), len(rows)),
        "follower_earnings_per_hour": _ratio(60 * theirs.earnings.sum(), theirs.online_min.sum()),
    }


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None
