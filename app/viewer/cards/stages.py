"""How far an order has come at one minute. Its own card and its courier's both go by this."""

from enum import Enum, auto

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.behaviour.answers import AnswerDraws
from waimai.model.core.log import KINDS
from waimai.model.metrics.history import AFTER_MIN, History
from waimai.viewer.runs import ViewedRun


class Stage(Enum):
    """An order is `AT_DOOR` until its courier leaves the door, which is when the model counts it as delivered."""

    UNPLACED = auto()
    WAITING = auto()
    ON_OFFER = auto()
    ACCEPTED = auto()
    AT_COUNTER = auto()
    CARRIED = auto()
    AT_DOOR = auto()
    DELIVERED = auto()
    LOST = auto()
    CANCELLED = auto()


TO_COLLECT = (Stage.ACCEPTED, Stage.AT_COUNTER)
ON_BOARD = (Stage.CARRIED, Stage.AT_DOOR)


def stage_of(run: ViewedRun, order: int, minute: float) -> Stage:
    """The stage of an order."""
    history = run.history
    orders = history.orders
    if order >= len(orders.placed_min) or minute < orders.placed_min[order]:
        return Stage.UNPLACED
    if orders.cancelled_min[order] <= minute:  # What never happens is NaN.
        return Stage.CANCELLED
    if orders.accepted_min[order] + AFTER_MIN <= minute:
        return _stage_under_way(run, order, minute)
    if orders.lost_min[order] <= minute:
        return Stage.LOST
    is_on_offer = (answered_min(history, offers_of_order(history, order, minute)) > minute).any()
    return Stage.ON_OFFER if is_on_offer else Stage.WAITING


def orders_in_hand(run: ViewedRun, courier: int, minute: float) -> dict[int, Stage]:
    """The stage of each order that a courier has accepted, and has not finished."""
    orders = run.history.orders
    stops = run.trajectories.of(courier)
    delivered = stops["order"][(stops["kind"] == KINDS.index("dropoff")) & (stops["leave_min"] <= minute)]
    accepted = np.flatnonzero((orders.courier == courier) & (orders.accepted_min <= minute))
    stages = {order: stage_of(run, order, minute) for order in np.setdiff1d(accepted, delivered).tolist()}
    return {order: stage for order, stage in stages.items() if stage in TO_COLLECT + ON_BOARD}


def offers_of_order(history: History, order: int, minute: float) -> Ints:
    """The rows of `history.offers` that had been made of an order by `minute`."""
    return np.flatnonzero((history.offers.orders == order).any(axis=1) & _was_offered(history, minute))


def offers_to_courier(history: History, courier: int, minute: float) -> Ints:
    """The rows of `history.offers` that had been made to a courier by `minute`."""
    return np.flatnonzero((history.offers.courier == courier) & _was_offered(history, minute))


def answered_min(history: History, offers: Ints) -> Floats:
    """When each of those offers was answered. No table keeps that of a refusal, so it is drawn again."""
    config = history.config
    log = history.offers
    if not config.couriers.answer_min or not len(offers):
        return log.minute[offers] + AFTER_MIN
    couriers = log.courier[offers]
    earlier_offers = np.array([(log.courier[:offer] == log.courier[offer]).sum() for offer in offers], int)
    taken_min = AnswerDraws(config).minutes_taken(couriers, earlier_offers)

    orders = log.orders[offers]
    expiry_min = config.rules.expiry_min(history.orders.placed_min[orders], history.orders.ready_min[orders])
    first_expiry_min = np.min(expiry_min, axis=1, where=orders >= 0, initial=np.inf)
    refused_min = np.minimum(log.minute[offers] + taken_min, first_expiry_min)
    return np.where(log.accepted[offers], history.orders.accepted_min[orders[:, 0]], refused_min) + AFTER_MIN


def _was_offered(history: History, minute: float) -> Bools:
    return history.offers.minute + AFTER_MIN <= minute


def _stage_under_way(run: ViewedRun, order: int, minute: float) -> Stage:
    orders = run.history.orders
    stops = run.trajectories.of(orders.courier[order])
    reached = stops[(stops["order"] == order) & (stops["arrive_min"] <= minute)]
    at_door = reached[reached["kind"] == KINDS.index("dropoff")]
    if len(at_door):
        return Stage.DELIVERED if at_door["leave_min"][0] <= minute else Stage.AT_DOOR
    if orders.picked_min[order] <= minute:
        return Stage.CARRIED
    return Stage.AT_COUNTER if len(reached) else Stage.ACCEPTED
