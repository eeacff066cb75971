"""Putting a round's moves to the couriers, and sending off those who go."""

from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Ints
from waimai.model.behaviour.acceptance import acceptance_chance
from waimai.model.core.log import Moves
from waimai.model.core.proposals import move_proposals
from waimai.model.market.checks import CheckedMoves

if TYPE_CHECKING:
    from waimai.model.core.model import Model

LEAST_RIDE_MIN = 1.0  # A move of no length would otherwise find out a courier's price for nothing.


def answer_moves(model: "Model", checked: CheckedMoves) -> Ints:
    """Ask, pay and send the couriers, and log it. Returns the market's ids of those who stay where they are."""
    fleet = model.fleet
    courier_row, nodes, price = checked
    couriers = model.observed_couriers()[courier_row]
    ride_min = fleet.to_go[couriers] + model.city.router.minutes(fleet.node[couriers], nodes)
    ride_min = np.maximum(ride_min, LEAST_RIDE_MIN)

    accepted = ~fleet.self_directed[couriers]
    if model.config.rules.refusable_moves:
        chance = acceptance_chance(model.acceptance, move_proposals(model, courier_row, nodes, ride_min, price))
        offers_so_far = fleet.offers[couriers]
        accepted &= model.answer_draws.for_moves(couriers, offers_so_far) < chance
        accepted &= fleet.offers_at_refused_move[couriers] != offers_so_far
        fleet.offers_at_refused_move[couriers[~accepted]] = offers_so_far[~accepted]
    for courier, node in zip(couriers[accepted].tolist(), nodes[accepted].tolist(), strict=True):
        model.couriers[courier].send(node)

    pay = price * model.config.couriers.reference_wage * ride_min
    moves = Moves(model.minute, couriers, ride_min, price, pay, accepted)
    model.log.moves.append(moves)
    for hook in model.hooks:
        hook.after_moves(moves)
    return model.observe().couriers.id[courier_row[~accepted]]
