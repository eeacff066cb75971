"""A run's headline metrics, overall and by hour. Only scored orders and scored minutes count."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.core.spans import Span, Spells, within
from waimai.model.economics.ledger import PENALTY_KINDS, Columns
from waimai.model.metrics.customers import customer_memory, customer_metrics
from waimai.model.metrics.numbers import number, ratio
from waimai.model.metrics.orders import delivery_times, intervals, order_counts
from waimai.model.metrics.supply import CourierTime
from waimai.model.metrics.tables import Tables
from waimai.model.quests.followers import Followers
from waimai.model.quests.progress import QuestProgress


def compute_metrics(model: Model, tables: Tables) -> dict[str, Any]:
    """The metrics of summary.json, which docs/results.md describes."""
    config, fleet = model.config, model.fleet
    start_min, _ = config.scored_span
    offers = tables.offers[tables.offers.scored]
    accepted = offers[offers.accepted]
    refused = offers[~offers.accepted]
    is_delivered = tables.orders.status == "delivered"
    delivered = tables.orders[tables.orders.scored & is_delivered]
    discounted_reward = (offers.quoted_reward * config.reward.discount ** (offers.minute - start_min)).sum()
    entries = model.ledger.columns("minute", "kind", "scored", "for_time", "order", "amount", "platform", "paid", "tip")

    time = CourierTime.of_model(model)
    own_rides = Spells.of(model.log.own_rides).during(time.online)
    metrics_within = partial(_metrics_within, model, tables, entries, time, own_rides)
    by_hour = [{"start_min": hour[0], **metrics_within(hour)} for hour in intervals(config.scored_span, 60)]
    return {
        **metrics_within(config.scored_span),
        "offers": len(offers),
        "refusals": len(refused),
        **_move_counts(model),
        "logged_off": int(np.isfinite(fleet.logged_off_min).sum()),
        "reward": float(entries["amount"][entries["scored"]].sum()),
        "study_reward": ratio(discounted_reward, len(fleet)),
        "served_km": float(delivered.direct_km.sum()),
        "detour_min": ratio(accepted.work_min.sum() - delivered.direct_min.sum(), len(delivered)),
        "orders_per_trip": ratio(is_delivered.sum(), len(model.log.trips)),
        "accepted_price": _mean_and_sd(accepted.price),
        "refused_price": _mean_and_sd(refused.price),
        "couriers": len(fleet),
        "withhold_share": ratio((fleet.choice == Choice.WITHHOLD).sum(), len(fleet)),
        "stay_home_share": ratio((fleet.choice == Choice.STAY_HOME).sum(), len(fleet)),
        **_followers_metrics(model, tables),
        **({"customer_memory": customer_memory(model)} if config.customers.enabled else {}),
        "by_hour": by_hour,
    }


def _metrics_within(
    model: Model, tables: Tables, entries: Columns, time: CourierTime, own_rides: Spells, span: Span
) -> dict[str, Any]:
    """The metrics of the orders placed, and of the couriers' minutes spent, in a span."""
    placed = within(tables.orders.placed_min.to_numpy(), span)
    orders = tables.orders[placed]
    counts = order_counts(orders)

    online_min = time.online.minutes_by_courier(len(model.fleet), span)
    total_online_min = online_min.sum()
    own_ride_min = own_rides.minutes(span).sum()

    pay, tips = _pay_and_tips(model, entries, placed, online_min, span)
    quest = model.hook(QuestProgress)
    quests_won = int((quest.won & within(quest.ended_min, span)).sum()) if quest else 0
    bonus = quests_won * model.config.quest.bonus
    pay += bonus
    fees = _fees(model, entries, placed, online_min, span)
    return {
        **counts,
        "pay": pay,
        "fees": fees,
        "tips": tips,
        "profit": fees - pay,
        "cost_per_order": ratio(pay, counts["delivered"]),
        **delivery_times(orders),
        **time.metrics(span, counts["delivered"]),
        "earnings_per_hour": ratio(60 * (pay + tips), total_online_min),
        "supply_hours": float(total_online_min - own_ride_min) / 60,
        "quests_won": quests_won,
        "bonus": bonus,
        **customer_metrics(model, span, fees, tips),
    }


def _pay_and_tips(model: Model, entries: Columns, placed: Bools, online_min: Floats, span: Span) -> tuple[float, float]:
    """What couriers got for the `placed` orders and for these minutes online, apart from the built-in quest bonus."""
    is_payment = (entries["paid"] != 0) & (entries["kind"] != model.ledger.kinds.index("bonus"))
    counts = is_payment & _belong_to(entries, placed, span)
    each_tip = entries["tip"][counts]
    pay = (entries["paid"][counts] - each_tip).sum()
    tips = each_tip.sum()

    rates = model.bookkeeper.per_minute_online
    pay += sum(np.full(len(online_min), rate.pay) @ online_min for rate in rates)
    tips += sum(np.full(len(online_min), rate.tip) @ online_min for rate in rates)
    return float(pay), float(tips)


def _fees(model: Model, entries: Columns, placed: Bools, online_min: Floats, span: Span) -> float:
    """The money that came in for the same: fees, commission, and the platform's side of users' components."""
    penalties = [model.ledger.kinds.index(kind) for kind in PENALTY_KINDS]
    counts = _belong_to(entries, placed, span) & ~np.isin(entries["kind"], penalties)
    rates = model.bookkeeper.per_minute_online
    for_time = sum(np.full(len(online_min), rate.platform) @ online_min for rate in rates)
    return float(entries["platform"][counts].sum() + for_time)


def _belong_to(entries: Columns, placed: Bools, span: Span) -> Bools:
    """Whether each entry is for one of the `placed` orders, or for something else that happened in the span."""
    for_order = entries["order"] >= 0
    belongs = ~for_order & ~entries["for_time"] & within(entries["minute"], span)
    belongs[for_order] = placed[entries["order"][for_order]]
    return belongs


def _move_counts(model: Model) -> dict[str, int]:
    start_min, end_min = model.config.scored_span
    answers = [moves.accepted for moves in model.log.moves if start_min <= moves.minute < end_min]
    accepted = np.concatenate([np.empty(0, bool), *answers])
    return {"moves": len(accepted), "moves_refused": int((~accepted).sum())}


def _followers_metrics(model: Model, tables: Tables) -> dict[str, float | None]:
    """Over their whole shifts. They are the same couriers under any behaviour."""
    followers = model.hook(Followers)
    if not followers:
        return {"completed": None, "follower_earnings_per_hour": None}
    rows = followers.working
    couriers = tables.couriers.iloc[rows]
    return {
        "completed": ratio(followers.progress.won[rows].sum(), len(rows)),
        "follower_earnings_per_hour": ratio(60 * couriers.earnings.sum(), couriers.online_min.sum()),
    }


def _mean_and_sd(values: pd.Series) -> dict[str, float | None]:
    return {"mean": number(values.mean()), "sd": number(values.std(ddof=0))}
