"""A courier's card."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Ints
from waimai.model.behaviour.price_means import informative_wage, starting_means
from waimai.model.core.fleet import Choice
from waimai.model.core.log import KINDS
from waimai.model.market.blur import PositionBlur
from waimai.model.metrics.history import History
from waimai.viewer.cards.card import Card, Table, link, money, offer_answers, offer_row, route_through
from waimai.viewer.cards.stages import ON_BOARD, TO_COLLECT, Stage, answered_min, offers_to_courier, orders_in_hand
from waimai.viewer.quests import describe_battery
from waimai.viewer.runs import ViewedRun

CHOICE_TITLES = ("Shares data", "Withholds data", "Stays home")  # By `Choice`.
STOP_TITLES = {"pickup": "Pickup", "dropoff": "Drop-off"}


class StopAhead(NamedTuple):
    """A pickup or a drop-off that is still to be finished."""

    kind: str
    order: int
    node: int


def courier_card(run: ViewedRun, courier: int, minute: float) -> Card:
    """A courier's load, earnings, route and offers, and what the platform knows of them beside what is true."""
    history = run.history
    router = run.city.router
    title = f"Courier {history.name('courier', courier)}"
    stops = run.trajectories.of(courier)
    if not len(stops) or minute < stops["arrive_min"][0]:
        return Card(title, "Not at work")

    in_hand = orders_in_hand(run, courier, minute)
    ahead = _stops_ahead(history, stops, in_hand)
    marks = [(stop.kind, router.roads.xy_km[stop.node].tolist()) for stop in ahead]
    (position_km,), next_node = run.trajectories.locate(np.array([courier]), np.array([minute]))
    nodes = np.array([*next_node, *(stop.node for stop in ahead)])
    route = np.vstack([position_km, route_through(router, nodes)])

    known_position = "exact"
    blur = PositionBlur(router.roads, history.config.regulation, history.config.seed)
    if blur:
        (seen_node,) = blur.nodes(np.array([courier]), next_node)
        seen_km = router.roads.xy_km[seen_node]
        marks.append(("seen", seen_km.tolist()))
        known_position = f"{1000 * np.linalg.norm(seen_km - position_km):,.0f} m off"

    offers = offers_to_courier(history, courier, minute)
    answered = offers[answered_min(history, offers) <= minute]
    tables = [
        _knowledge_table(history, courier, answered, known_position),
        _route_table(history, ahead),
        _offers_table(history, offers, minute),
    ]
    status = _work_status(history, ahead, in_hand)
    status = status or ("Answering an offer" if len(answered) < len(offers) else _idle_status(run, courier, minute))
    remark = _remark(history, courier, in_hand, minute)
    return Card(title, status, remark, tables, route, marks, _facts(run, courier, minute))


def price_means(history: History, courier: int, offers: Ints) -> tuple[float, float]:
    """The platform's running means of a courier's accepted and refused prices, after those rows of `history.offers`."""
    config = history.config
    accepted_means, refused_means = starting_means(config, history.couriers.reservation[: courier + 1])
    accepted_mean = float(accepted_means[courier])
    refused_mean = float(refused_means[courier])
    wages = informative_wage(history.offers.wage[offers], config)
    for wage, was_accepted in zip(wages, history.offers.accepted[offers], strict=True):
        if was_accepted:
            accepted_mean += config.privacy.mean_step * (wage - accepted_mean)
        else:
            refused_mean += config.privacy.mean_step * (wage - refused_mean)
    return accepted_mean, refused_mean


def _stops_ahead(history: History, stops: np.ndarray, in_hand: dict[int, Stage]) -> list[StopAhead]:
    """The stops for the orders in hand. Those of one that will be cancelled were never made, and are put last."""
    orders = history.orders
    unfinished = []
    for order, stage in in_hand.items():
        if stage in TO_COLLECT:
            unfinished.append(StopAhead("pickup", order, orders.pickup[order]))
        unfinished.append(StopAhead("dropoff", order, orders.dropoff[order]))
    place = {(KINDS[kind], order): index for index, (kind, order) in enumerate(stops[["kind", "order"]].tolist())}
    return sorted(unfinished, key=lambda stop: place.get((stop.kind, stop.order), len(stops)))


def _work_status(history: History, ahead: list[StopAhead], in_hand: dict[int, Stage]) -> str:
    """What a courier does for their next stop, or nothing if they have none."""
    if not ahead:
        return ""
    kind, order, _ = ahead[0]
    doing = {
        Stage.AT_COUNTER: "At the counter, for",
        Stage.AT_DOOR: "At the door, with",
    }.get(in_hand[order], "Fetching" if kind == "pickup" else "Delivering")
    return f"{doing} order {history.name('order', order)}"


def _idle_status(run: ViewedRun, courier: int, minute: float) -> str:
    stops = run.trajectories.of(courier)
    last_reached = stops[stops["arrive_min"] <= minute][-1]
    if KINDS[last_reached["kind"]] == "swap" and minute < last_reached["leave_min"]:
        return "Swapping the battery"
    return "No order in hand" if run.history.couriers.on_shift(minute)[courier] else "Off shift"


def _remark(history: History, courier: int, in_hand: dict[int, Stage], minute: float) -> str:
    choice = CHOICE_TITLES[history.couriers.choice[courier]]
    carried = sum(stage in ON_BOARD for stage in in_hand.values())
    earnings = f"earned {history.earnings(minute)[courier]:,.1f} {history.config.currency}"
    return f"{choice} · carrying {carried} of {history.couriers.capacity[courier]} · {earnings}"


def _facts(run: ViewedRun, courier: int, minute: float) -> list[tuple[str, str]]:
    history = run.history
    config = history.config
    ledger = history.ledger
    facts = []
    tips = ledger.tip[(ledger.courier == courier) & (ledger.minute <= minute)].sum()
    if config.customers.tip or tips:
        facts.append(("Tips", f"{money(history, tips)} of those earnings"))
    if run.quests:
        facts.append(("Quest", run.quests.describe(config, courier, minute)))
    if config.battery.range_km:
        facts.append(("Battery", describe_battery(history, run.trajectories, courier, minute)))
    return facts


def _knowledge_table(history: History, courier: int, offers: Ints, known_position: str) -> Table:
    couriers = history.couriers
    name = history.name("courier", courier)
    speed = f"{couriers.speed[courier]:.2f}"
    capacity = str(couriers.capacity[courier])
    reservation = f"{couriers.reservation[courier]:.3f}"
    accepted_mean, refused_mean = price_means(history, courier, offers)
    estimate = (accepted_mean + refused_mean) / 2
    facts = [
        ("Identity", name, "new each round", name),
        ("Position", known_position, known_position, "as drawn"),
        ("Speed", speed, "withheld", speed),
        ("Capacity", capacity, "can infer it", capacity),
        ("Running mean, taken", f"{accepted_mean:.3f}", "withheld", ""),
        ("Running mean, refused", f"{refused_mean:.3f}", "withheld", ""),
        ("Reservation value", f"about {estimate:.3f}", "unknown", reservation),
    ]
    shares = couriers.choice[courier] == Choice.SHARE
    table: Table = [["", "Platform knows", "True"]]
    for title, if_shared, if_withheld, truth in facts:
        table.append([title, if_shared if shares else if_withheld, truth])
    return table


def _route_table(history: History, ahead: list[StopAhead]) -> Table:
    table: Table = [["Route", ""]]
    for stop in ahead:
        table.append([STOP_TITLES[stop.kind], link(history, "order", stop.order)])
    if not ahead:
        table.append(["No stops ahead", ""])
    return table


def _offers_table(history: History, offers: Ints, minute: float) -> Table:
    """The latest offer comes first. A bundle links to its first order."""
    offers = offers[::-1]
    answers = offer_answers(history, offers, minute)
    table: Table = [
        ["Offers", f"{answers.count('taken')} taken, {answers.count('refused')} refused", "Price", "Pay", ""]
    ]
    for offer, answer in zip(offers.tolist(), answers, strict=True):
        bundle = history.offers.orders[offer]
        to_order = link(history, "order", bundle[0], others=int((bundle[1:] >= 0).sum()))
        table.append(offer_row(history, offer, to_order, answer))
    return table
