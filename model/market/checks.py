"""Holding a policy's decisions against the rules, before any of them takes effect."""

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Bools, Floats, Ints, find_rows
from waimai.model.errors import WaimaiError
from waimai.model.market.decision_errors import DecisionError, converted, fault, require
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.route_checks import checked_routes

if TYPE_CHECKING:
    from waimai.model.market.market import Market

HIGHEST_PRICE = 1e6
_UNKNOWN = {
    "courier": "courier {} is not in this round's market. Use this round's ids: a withholder's change every round",
    "order": "order {} is not open: it is taken, lost or not yet placed. Use the ids in market.orders.id",
}


class Jobs(NamedTuple):
    """Checked offers, in the market's rows. `routes` holds the kernel's local stop numbers, or -1."""

    courier_row: Ints
    order_rows: Ints
    price: Floats
    routes: Ints


class CheckedMoves(NamedTuple):
    """Checked moves, by the couriers' rows in the market and the nodes' rows in the roads."""

    courier_row: Ints
    node: Ints
    price: Floats


def check_round(market: "Market", decisions: Iterable[Offer | Move]) -> tuple[Jobs, CheckedMoves | None]:
    """A round's offers, and its moves if it has any. Raises `DecisionError` for a decision that breaks a rule."""
    decisions = _listed(decisions, (Offer, Move))
    courier_row = _courier_rows(market, decisions)
    problem = "this courier already has a decision this round. Make one for each, or bundle orders"
    require(_is_first(courier_row), decisions, problem)

    offers = [decision for decision in decisions if isinstance(decision, Offer)]
    if len(offers) == len(decisions):
        return _jobs(market, offers, courier_row, compete=False), None
    moves = [decision for decision in decisions if isinstance(decision, Move)]
    is_offer = np.array([isinstance(decision, Offer) for decision in decisions])
    return _jobs(market, offers, courier_row[is_offer], compete=False), _moves(market, moves, courier_row[~is_offer])


def check_candidates(market: "Market", offers: Iterable[Offer]) -> Jobs:
    """As `check_round`, for offers that are only to be quoted. They may compete for couriers and orders."""
    offers = _listed(offers, (Offer,))
    return _jobs(market, offers, _courier_rows(market, offers), compete=True)


def rows_of(ids: Ints, wanted: ArrayLike, kind: Literal["courier", "order"]) -> Ints:
    """The rows of some ids."""
    wanted = np.ravel(wanted)
    if len(wanted) and wanted.dtype.kind not in "iu":
        raise DecisionError(f"market.quotes takes {kind} ids, not {wanted.dtype} values. Pass market.{kind}s.id[mask].")
    rows, is_known = find_rows(ids, wanted)
    if not is_known.all():
        raise DecisionError(f"market.quotes: {_UNKNOWN[kind].format(wanted[~is_known][0])}.")
    return rows


def _listed(decisions: Iterable[Any], kinds: tuple[type, ...]) -> list[Any]:
    if not isinstance(decisions, Iterable):
        raise DecisionError(f"{decisions!r} is not a list of Offers and Moves. Return [] to do nothing.")
    decisions = list(decisions)
    for decision in decisions:
        if not isinstance(decision, kinds):
            raise fault(decision, "this is not an Offer or a Move. Return only those")
    return decisions


def _courier_rows(market: "Market", decisions: Sequence[Offer | Move]) -> Ints:
    ids = _ids([decision.courier for decision in decisions], decisions, "courier")
    rows, is_known = find_rows(market.couriers.id, ids)
    require(is_known, decisions, _UNKNOWN["courier"], ids)
    return rows


def _jobs(market: "Market", offers: list[Offer], courier_row: Ints, *, compete: bool) -> Jobs:
    couriers = market.couriers
    bundle = market.rules.bundle
    problem = "`orders` must be a list. Write orders=[order]"
    size = np.array(converted(len, [offer.orders for offer in offers], offers, problem), int)
    order_row = _order_rows(market, offers, courier_row, size, compete=compete)

    problem = f"an offer holds from 1 to rules.bundle = {bundle} orders, and this has {{}}"
    require((size >= 1) & (size <= bundle), offers, problem, size)
    problem = "this courier is full, or bound for a pickup, or still answering. Choose from market.couriers.available"
    require(couriers.available[courier_row], offers, problem)
    free_slots = couriers.free_slots[courier_row]
    problem = "this courier has room for {} more. Keep within market.couriers.free_slots"
    require(size <= free_slots, offers, problem, free_slots)

    order_rows = np.full((len(offers), bundle), -1)
    order_rows[np.arange(bundle) < size[:, None]] = order_row
    routes = np.full((len(offers), couriers.stops.node.shape[1]), -1)
    if routed := [offer for offer in offers if offer.stops is not None]:
        is_routed = np.array([offer.stops is not None for offer in offers])
        routes[is_routed] = checked_routes(market, routed, courier_row[is_routed], order_rows[is_routed])
    return Jobs(courier_row, order_rows, _prices(offers), routes)


def _order_rows(market: "Market", offers: list[Offer], courier_row: Ints, size: Ints, *, compete: bool) -> Ints:
    """The rows of all the offers' orders, one offer after another."""
    owners = [offer for offer in offers for _ in offer.orders]
    ids = _ids([order for offer in offers for order in offer.orders], owners, "order")
    rows, is_open = find_rows(market.orders.id, ids)
    require(is_open, owners, _UNKNOWN["order"], ids)

    # Offers that compete may share an order, but none may hold one twice.
    uses = rows + len(market.orders) * np.arange(len(offers)).repeat(size) if compete else rows
    require(_is_first(uses), owners, "order {} is already taken by an offer this round. Offer each order once", ids)
    if len(market.closed) and not compete:
        problem = (
            "order {} is closed to this courier after a refusal, as rules.offer_again is false. "
            "Leave out the pairs in market.closed, as market.quotes() does"
        )
        require(~market.closed.holds(market.couriers.id[courier_row].repeat(size), ids), owners, problem, ids)
    return rows


def _moves(market: "Market", moves: list[Move], courier_row: Ints) -> CheckedMoves:
    if not market.rules.moves:
        raise fault(moves[0], "these rules allow no moves. Set rules.moves = true")
    require(market.couriers.idle[courier_row], moves, "this courier is working. Choose from market.couriers.idle")
    router = market._router
    ids = _ids([move.node for move in moves], moves, "node")
    try:
        node = router.roads.rows(ids)
    except WaimaiError as error:
        raise fault(moves[np.isin(ids, router.roads.ids).argmin()], str(error)) from None
    problem = "here a courier can be sent only to a restaurant. Give an order's pickup_node"
    require(router.takes_moves(node), moves, problem)
    return CheckedMoves(courier_row, node, _prices(moves))


def _ids(values: list[Any], owners: Sequence[Offer | Move], kind: str) -> Ints:
    ids = converted(operator.index, values, owners, f"the {kind} must be a whole-number id, not {{!r}}")
    try:
        return np.array(ids, int)
    except OverflowError:  # Such an id is unknown, and the message shows it whole.
        return np.array(ids, object)


def _prices(decisions: Sequence[Offer | Move]) -> Floats:
    given = [decision.price for decision in decisions]
    advice = f"Give a multiplier from 0 to {HIGHEST_PRICE:,.0f}"
    price = np.array(converted(float, given, decisions, f"the price is {{}}. {advice}"))
    require(~np.isnan(price), decisions, f"the price is nan (a withholder's price means are NaN). {advice}")
    require((price >= 0) & (price <= HIGHEST_PRICE), decisions, f"the price is {{}}. {advice}", given)
    return price


def _is_first(values: Ints) -> Bools:
    """Whether each value is the first of its kind."""
    rising = values.argsort(kind="stable")
    in_order = values[rising]
    is_first = np.ones(len(values), bool)
    is_first[rising[1:]] = in_order[1:] != in_order[:-1]
    return is_first
