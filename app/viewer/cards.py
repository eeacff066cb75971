"""What a click shows of a courier or an order, as things stood at one minute."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.price_means import informative_wage, starting_means
from waimai.model.core.fleet import Choice
from waimai.model.market.blur import Blur
from waimai.model.metrics.history import AFTER_MIN, History
from waimai.model.metrics.trajectories import KINDS
from waimai.model.roads.router import Router
from waimai.reports.words import clock
from waimai.viewer.feed import Feed

POINTS_A_MINUTE = 30
CHOICES = ("Shares data", "Withholds data", "Stays home")

Cell = str | dict[str, Any]
"""Text, or a link to another card."""
Table = list[list[Cell]]


@dataclass
class Card:
    """Each table's first row is its head. The map draws `route`, and `marks` of the kinds pickup, dropoff and seen."""

    title: str
    remark: str
    tables: list[Table]
    route: Floats = field(default_factory=lambda: np.empty((0, 2)))
    marks: list[tuple[str, list[float]]] = field(default_factory=list)


def courier_card(feed: Feed, courier: int, minute: float) -> Card:
    history, config, router = feed.history, feed.history.config, feed.city.router
    couriers, offers, orders = history.couriers, history.offers, history.orders
    title, stops = f"Courier {history.name('courier', courier)}", feed.trajectories.of(courier)
    if not len(stops) or minute < couriers.start_min[courier]:
        return Card(title, "Not at work", [])
    theirs = np.flatnonzero((offers.courier == courier) & (offers.minute + AFTER_MIN <= minute))
    ahead = stops[(stops["order"] >= 0) & (stops["leave_min"] > minute)]
    ahead = ahead[orders.accepted_min[ahead["order"]] + AFTER_MIN <= minute]
    kinds, taken = [KINDS[kind] for kind in ahead["kind"]], offers.accepted[theirs].sum()
    (place,), junction = feed.trajectories.locate(np.array([courier]), np.array([minute]))
    blur = Blur(router.roads, config.regulation, config.seed)
    seen = router.roads.xy_km[blur.nodes(np.array([courier]), junction)[0]] if blur else place

    remark = (
        f"{CHOICES[couriers.choice[courier]]} · carrying {history.holding(minute)[1][courier]} of "
        f"{couriers.capacity[courier]} · earned {history.earnings(minute)[courier]:,.1f} {config.currency}"
    )
    route: Table = [
        [kind.replace("dropoff", "drop-off").capitalize(), _link(history, "order", order)]
        for kind, order in zip(kinds, ahead["order"], strict=True)
    ]
    answers = [
        _offer(history, at, _link(history, "order", offers.orders[at, 0], (offers.orders[at] >= 0).sum()))
        for at in theirs[::-1]
    ]
    tables: list[Table] = [
        _knowledge(history, courier, theirs, 1000 * float(np.hypot(*(seen - place))) if blur else None),
        [["Route", ""], *(route or [["No stops ahead", ""]])],
        [["Offers", f"{taken} taken, {len(theirs) - taken} refused", "Price", "Pay", ""], *answers],
    ]
    marks = list(zip(kinds, router.roads.xy_km[ahead["node"]].tolist(), strict=True))
    line = np.vstack([place, _line(router, np.r_[junction, ahead["node"]])])
    return Card(title, remark, tables, line, marks + [("seen", seen.tolist())] * bool(blur))


def price_means(history: History, courier: int, offers: Ints) -> tuple[float, float]:
    """The platform's means of a courier's accepted and refused prices, after those `offers`."""
    config = history.config
    means = [float(start[courier]) for start in starting_means(config, history.couriers.reservation[: courier + 1])]
    for wage, accepted in zip(
        informative_wage(history.offers.wage[offers], config), history.offers.accepted[offers], strict=True
    ):
        means[not accepted] += config.privacy.mean_step * (wage - means[not accepted])
    return means[0], means[1]


def _knowledge(history: History, courier: int, offers: Ints, error_m: float | None) -> Table:
    couriers, (accepted, refused) = history.couriers, price_means(history, courier, offers)
    speed, capacity = f"{couriers.speed[courier]:.2f}", str(couriers.capacity[courier])
    # What is known of a sharer and of a withholder, and the truth.
    facts = {
        "Identity": (name := history.name("courier", courier), "new each round", name),
        "Position": (*["exact" if error_m is None else f"{error_m:,.0f} m off"] * 2, "as drawn"),
        "Speed": (speed, "withheld", speed),
        "Capacity": (capacity, "can infer it", capacity),
        "Running mean, taken": (f"{accepted:.3f}", "withheld", ""),
        "Running mean, refused": (f"{refused:.3f}", "withheld", ""),
        "Reservation value": (
            f"about {(accepted + refused) / 2:.3f}",
            "unknown",
            f"{couriers.reservation[courier]:.3f}",
        ),
    }
    known = int(couriers.choice[courier] != Choice.SHARE)
    rows: Table = [[name, fact[known], fact[2]] for name, fact in facts.items()]
    return [["", "Platform knows", "True"], *rows]


def order_card(feed: Feed, order: int, minute: float) -> Card:
    history, router = feed.history, feed.city.router
    orders, offers, config = history.orders, history.offers, history.config
    title, placed = f"Order {history.name('order', order)}", orders.placed_min[order]
    if minute < placed:
        return Card(title, "Not yet placed", [])
    events = {
        "Placed": placed,
        "Ready": orders.ready_min[order],
        "Accepted": orders.accepted_min[order] + AFTER_MIN,
        "Picked up": orders.picked_min[order],
        "Delivered late" if orders.late[order] else "Delivered": orders.delivered_min[order],
        "Lost": orders.lost_min[order],
        "Cancelled": orders.cancelled_min[order],
    }
    past = sorted(((name, at) for name, at in events.items() if at <= minute), key=lambda event: event[1])
    timeline: Table = [[name, clock(config, at), f"{at - placed:.1f}"] for name, at in past]
    made = np.flatnonzero((offers.orders == order).any(axis=1) & (offers.minute + AFTER_MIN <= minute))
    answers = [_offer(history, at, _link(history, "courier", offers.courier[at])) for at in made.tolist()]
    ends = np.array([orders.pickup[order], orders.dropoff[order]])
    remark = f"{router.km(ends[:1], ends[1:])[0]:.1f} km · due by {clock(config, placed + config.rules.late_after_min)}"
    tables: list[Table] = [
        [["Timeline", "", "Minutes"], *timeline],
        [["Offers", "" if answers else "none yet", "Price", "Pay", ""], *answers],
    ]
    marks = list(zip(("pickup", "dropoff"), router.roads.xy_km[ends].tolist(), strict=True))
    return Card(title, remark, tables, _line(router, ends), marks)


def _offer(history: History, at: int, link: Cell) -> list[Cell]:
    offers = history.offers
    answer = "taken" if offers.accepted[at] else "refused"
    return [clock(history.config, offers.minute[at]), link, f"{offers.price[at]:.2f}", f"{offers.pay[at]:.1f}", answer]


def _link(history: History, kind: str, number: int, of: int = 1) -> Cell:
    return {
        "kind": kind,
        "id": int(number),
        "text": f"{kind} {history.name(kind, int(number))}" + f" +{of - 1}" * int(of > 1),
    }


def _line(router: Router, nodes: Ints) -> Floats:
    """Points along the quickest route through `nodes`."""
    minutes = router.minutes(nodes[:-1], nodes[1:])
    steps = [np.linspace(0, leg, int(leg * POINTS_A_MINUTE) + 2) for leg in minutes]
    leg = np.repeat(np.arange(len(steps)), [len(step) for step in steps])
    return router.locate(nodes[leg], nodes[leg + 1], np.concatenate([np.empty(0), *steps]))[0]
