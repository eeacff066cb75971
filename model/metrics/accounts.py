"""The platform's accounts, settled on what really happened. A run's reward is the sum of the scored rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.core.orders import Status


class Entries(NamedTuple):
    """`amount` is what a row adds to the reward, and `paid` is what it hands to the courier."""

    minute: Floats
    courier: Ints
    order: Ints
    amount: Floats
    scored: Bools
    paid: Floats


def scored_orders(model: Model) -> Bools:
    return within(model.book.placed_min, model.config.scored_span)


def within(minute: Floats, span: tuple[float, float]) -> Bools:
    return (span[0] <= minute) & (minute < span[1])


def late_orders(model: Model) -> Bools:
    return model.book.is_late(slice(None), model.book.delivered_min)


def online_spans(model: Model) -> tuple[Floats, Floats]:
    """When each courier came on, and went off: at the end of the shift or of demand, or after the last delivery."""
    fleet = model.fleet
    start = fleet.shift_start_min
    end = np.minimum(fleet.shift_end_min, min(model.config.end_min, model.minute))
    for courier, _, finish in () if model.config.rules.strict_shifts else model.log.trips:
        end[courier] = max(end[courier], finish)
    return start, np.where(fleet.choice == Choice.STAY_HOME, start, np.maximum(start, end))


def overlap(start: Floats, end: Floats, span: tuple[float, float]) -> Floats:
    return np.maximum(np.minimum(end, span[1]) - np.maximum(start, span[0]), 0)


def pay_by_the_minute(model: Model) -> dict[str, Floats]:
    """What each courier gets for a minute online: the `wage`, and the `top_up` that brings their whole shift to the
    guarantee."""
    config, offers = model.config, model.log.offers()
    start, end = online_spans(model)
    bonus = config.quest.bonus * model.quest.won if model.quest else 0
    earned = (np.bincount(offers.courier, offers.pay * offers.accepted, len(start)) + bonus) / np.maximum(
        end - start, 1e-9
    )
    wage = np.full(len(start), config.pay.per_hour / 60)
    return {"wage": wage, "top_up": np.maximum(config.regulation.hourly_guarantee / 60 - wage - earned, 0)}


def settle(model: Model) -> pd.DataFrame:
    """The ledger so far."""
    parts = [pd.DataFrame(rows._asdict()).assign(kind=kind) for kind, rows in entries(model)]
    ledger = pd.concat(parts).sort_values("minute", kind="stable", ignore_index=True)
    return ledger[["minute", "kind", *Entries._fields[1:]]]


def entries(model: Model) -> list[tuple[str, Entries]]:
    """The ledger so far, kind by kind."""
    book, rates, offers, scored = model.book, model.config.reward, model.log.offers(), scored_orders(model)
    parts = []

    def enter(kind: str, minute: Floats, courier: Ints, order: Ints, amount: Floats, **more: Floats | Bools) -> None:
        flags, paid = more["scored"] if "scored" in more else scored[order], more.get("paid", np.zeros(len(order)))
        kept = (amount != 0) | (paid != 0)
        parts.append(
            (kind, Entries._make(column[kept] for column in (minute, courier, order, amount + 0.0, flags, paid)))
        )

    order = np.flatnonzero(book.status == Status.DELIVERED)
    at_door = book.delivered_min[order], book.courier[order], order
    delivery_min = book.delivered_min[order] - book.placed_min[order]
    long_min = np.maximum(delivery_min - rates.long_delay_after_min, 0)
    enter("revenue", *at_door, rates.per_order + rates.per_km * book.direct_km[order])
    enter("delay", *at_door, -rates.delay * delivery_min - rates.long_delay * long_min)
    enter("late", *at_door, -rates.late * late_orders(model)[order])

    order = np.flatnonzero(book.status == Status.LOST)
    enter("lost", book.expires_min[order], book.courier[order], order, np.full(len(order), -rates.lost))

    order = np.flatnonzero(book.status == Status.CANCELLED)
    enter("cancelled", book.cancelled_min[order], book.courier[order], order, np.full(len(order), -rates.cancelled))

    # A bundle's orders share its costs equally, so each part is scored with its order.
    real = offers.orders >= 0
    offer = real.nonzero()[0]
    part, accepted = 1 / real.sum(axis=1)[offer], offers.accepted[offer]
    at_offer = offers.minute[offer], offers.courier[offer], offers.orders[real]
    paid = offers.pay[offer] * part * accepted
    enter("pay", *at_offer, -rates.pay * paid, paid=paid)
    enter("price", *at_offer, -rates.price * (offers.price[offer] - 1) * part * accepted)
    enter("refusal", *at_offer, -rates.refusal * part * ~accepted)

    if model.quest:
        winners = np.flatnonzero(model.quest.won)
        minute, paid = model.quest.ended_min[winners], np.full(len(winners), model.config.quest.bonus)
        flags = np.ones(len(winners), bool)
        enter("bonus", minute, winners, np.full(len(winners), -1), -rates.pay * paid, paid=paid, scored=flags)

    start, end = online_spans(model)
    inside, everyone = overlap(start, end, model.config.scored_span), np.arange(len(start))
    for kind, per_minute in pay_by_the_minute(model).items():
        for minutes, is_scored in ((inside, True), (end - start - inside, False)):
            paid, flags = per_minute * minutes, np.full(len(start), is_scored)
            enter(kind, end, everyone, np.full(len(start), -1), -rates.pay * paid, paid=paid, scored=flags)
    return parts
