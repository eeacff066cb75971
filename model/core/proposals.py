"""Offers and moves as the couriers see them, for the acceptance model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.acceptance import Proposals
from waimai.model.market.quotes import Quotes

if TYPE_CHECKING:
    from waimai.model.core.model import Model


def job_proposals(model: "Model", orders: Ints, quotes: Quotes, wage: Floats, pay: Floats) -> Proposals:
    """`orders` is [offer, slot], padded with -1. `quotes` are from where the couriers really are."""
    book, rules = model.book, model.config.rules
    holds_order = orders >= 0
    work_min = quotes.work_min.astype(float)
    serving_min = ((book.direct_min[orders] + rules.counter_min + rules.door_min) * holds_order).sum(axis=1)
    dropoff_xy_km = model.city.roads.xy_km[book.dropoff[orders[:, 0]]]
    _, route_end_min = quotes._quoter.planned

    def find_remote_km() -> Floats:
        return np.mean(model.remoteness.km(book.dropoff[orders]), axis=1, where=holds_order)

    return Proposals(
        **_about_couriers(model, quotes.courier_row),
        wage=wage,
        pay=pay,
        work_min=work_min,
        pickup_min=quotes.pickup_min,
        direct_km=quotes.direct_km,
        dropoff_x_km=dropoff_xy_km[:, 0],
        dropoff_y_km=dropoff_xy_km[:, 1],
        route_left_min=route_end_min[quotes.courier_row],
        approach_min=np.maximum(work_min - quotes.wait_min - serving_min, 0),
        wait_min=quotes.wait_min,
        _find_remote_km=find_remote_km,
    )


def move_proposals(model: "Model", courier_row: Ints, nodes: Ints, ride_min: Floats, wage: Floats) -> Proposals:
    """`courier_row` indexes the market's table, and `nodes` are rows of the roads."""
    xy_km = model.city.roads.xy_km[nodes]
    return Proposals(
        **_about_couriers(model, courier_row),
        wage=wage,
        pay=wage * model.config.couriers.reference_wage * ride_min,
        work_min=ride_min,
        pickup_min=ride_min,
        direct_km=np.zeros(len(nodes)),
        dropoff_x_km=xy_km[:, 0],
        dropoff_y_km=xy_km[:, 1],
        route_left_min=np.zeros(len(nodes)),
        approach_min=ride_min,
        wait_min=np.zeros(len(nodes)),
        _find_remote_km=lambda: model.remoteness.km(nodes),
    )


def _about_couriers(model: "Model", courier_row: Ints) -> dict[str, Any]:
    fleet = model.fleet
    market = model.observe()
    couriers = model.observed_couriers()[courier_row]
    xy_km = model.city.roads.xy_km[fleet.node[couriers]]
    load = market.couriers.load[courier_row]
    stop_count = fleet.planned[couriers] - fleet.done[couriers]
    return {
        "courier": couriers,
        "reservation": fleet.reservation[couriers],
        "choosiness": fleet.choosiness[couriers],
        "x_km": xy_km[:, 0],
        "y_km": xy_km[:, 1],
        "speed": fleet.speed[couriers],
        "load": load,
        "orders_held": (stop_count + load) // 2,  # A meal that is carried has one stop left, and any other two.
        "horizon_left_min": np.full(len(couriers), market.horizon_min - market.minute),
    }
