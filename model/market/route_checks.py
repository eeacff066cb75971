"""Holding the routes that offers bring against the rules.

The kernel numbers a job's stops from 0: the courier's own, and then the pickup and the drop-off of each new order.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from waimai.model.arrays import Bools, Ints
from waimai.model.market.decision_errors import fault, require
from waimai.model.market.decisions import Offer, stop_names

if TYPE_CHECKING:
    from waimai.model.market.market import Market


def checked_routes(market: "Market", offers: list[Offer], courier_row: Ints, order_rows: Ints) -> Ints:
    """[offer, position]: the `stops` of offers that have them, by number and padded with -1."""
    if market.rules.route == "pickup-first":
        raise fault(offers[0], 'these rules fix the route. Leave out `stops`, or set rules.route = "flexible"')
    states = market._quoter.states
    stops = market.couriers.stops
    own_count = states.stops[courier_row]
    column = np.arange(stops.node.shape[1])
    is_stop = column < (own_count + 2 * (order_rows >= 0).sum(axis=1))[:, None]
    route = np.full(is_stop.shape, -1)
    route[is_stop] = [stop for pair in zip(offers, own_count.tolist(), strict=True) for stop in _numbered(*pair)]

    # These are all [offer, position].
    new_stop = route - own_count[:, None]  # Negative for the courier's own.
    own_dropoff = stops.dropoff[courier_row[:, None], route]
    new_dropoff = own_count[:, None] + new_stop // 2 * 2 + 1
    dropoff = np.where(new_stop < 0, own_dropoff, new_dropoff)  # The stop that ends the same order.
    is_pickup = is_stop & (dropoff != route)
    added_load = np.where(is_pickup, 1, -1).cumsum(axis=1)  # It is read only at pickups.

    def require_of_pickups(holds: Bools, problem: str) -> None:
        breaks = is_pickup & ~holds
        if breaks.any():
            offer, position = np.argwhere(breaks)[0]
            names = stop_names(own_count[offer], offers[offer].orders)
            raise fault(offers[offer], problem.format(names[route[offer, position]]))

    each_offer = np.arange(len(offers))[:, None]
    position_of_stop = np.empty_like(route)
    position_of_stop[each_offer, np.where(is_stop, route, column)] = column
    comes_first = column < position_of_stop[each_offer, dropoff]
    require_of_pickups(comes_first, "stop {} is a pickup that comes after its drop-off. Put it before")
    fits = added_load <= states.room[courier_row, None]
    require_of_pickups(fits, "at stop {} the courier is over capacity. Put a drop-off first")

    if market.rules.route == "trips":
        new_node = market.orders.pickup_node[order_rows[each_offer, np.maximum(new_stop, 0) >> 1]]
        node = np.where(new_stop < 0, stops.node[courier_row[:, None], route], new_node)
        was_empty = market.couriers.load[courier_row, None] + added_load == 1
        is_lawful = ~is_pickup | was_empty | _stays_at_counter(market, courier_row, node, is_pickup)
        problem = "a trip collects at one restaurant. Put every drop-off before the next trip's pickups"
        require(np.asarray(is_lawful.all(axis=1)), offers, problem)
    return route


def _stays_at_counter(market: "Market", courier_row: Ints, node: Ints, is_pickup: Bools) -> Bools:
    """[offer, position]: whether the courier was at a counter of that node just before."""
    couriers = market.couriers
    last_node = np.column_stack([couriers.node[courier_row], node[:, :-1]])
    was_at_counter = np.column_stack([couriers.at_counter[courier_row], is_pickup[:, :-1]])
    return was_at_counter & (last_node == node)


def _numbered(offer: Offer, own_count: int) -> list[int]:
    """The numbers of the offer's `stops`, among which each must be once."""
    names: list[Any] = stop_names(own_count, offer.orders)
    try:
        route = [names.index(tuple(stop) if isinstance(stop, list) else stop) for stop in offer.stops or ()]
    except (ValueError, TypeError):
        route = []
    if not len(route) == len(set(route)) == len(names):
        raise fault(offer, f"`stops` must hold each of {names} once")
    return route
