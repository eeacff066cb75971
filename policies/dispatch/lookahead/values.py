"""What `lookahead` learns: linear values, whose features mean the same in any city and fleet.

Each is `start + sum(step * weight * feature)`, so weights of 0 give the starting values, and a change of 1 in any
weight matters about as much as in another.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.market.market import Market
from waimai.policies.rl.metadata import best_weights_path, read_weights

NAME = "lookahead"
SHIPPED = Path(__file__).with_name("weights.safetensors")
CELL_KM = 1.0

Weights = dict[str, Floats]


class Value(NamedTuple):
    start: float
    steps: dict[str, float]
    """By feature."""


# The future value that a courier loses, in paid minutes: for each minute at work, for setting out on a new trip, and
# (as a gain) for each minute of riding loaded with room to spare. `presence` is the logarithm of their worth as supply.
COURIER = {
    "busy": Value(0, {"one": 0.02, "dearness": 0.008, "capacity": 0.005, "working": 0.02, "pressure": 0.01}),
    "opening": Value(0, {"one": 0.25, "dearness": 0.2, "capacity": 0.2, "working": 0.2, "pressure": 0.2}),
    "spare": Value(0, {"one": 0.02, "working": 0.02}),
    "presence": Value(0, {"dearness": 0.4}),
}
# How long orders and couriers are left to wait, as logarithms of factors on the planner's keys.
HOLDING = {
    "urgency": Value(0, {"one": 0.25, "working": 0.2}),
    "lateness": Value(0, {"one": 0.2}),
    "margin_min": Value(0, {"one": 0.2}),
    "notice_min": Value(0, {"one": 0.12}),
    "trying_min": Value(0, {"one": 0.12}),
    "horizon_min": Value(0, {"one": 0.1, "working": 0.08}),
    "ahead_min": Value(0, {"one": 0.25}),
    "slack_min": Value(0, {"one": 0.2}),
    "reach_min": Value(0, {"one": 0.2}),
    "roam_min": Value(0, {"one": 0.25}),
}
# What a round's wait costs an offer, as `bargain.Waiting` has it: `early` in paid minutes, `turning` and `overdue` as
# logarithms of them, and `late` as that of a share of a late order's cost.
WAITING = {
    "early": Value(0, {"one": 0.1, "inserted": 0.06}),
    "turning": Value(0, {"one": 0.35}),
    "overdue": Value(-1.7, {"one": 0.25, "orders": 0.25, "dearness": 0.25, "working": 0.25}),
    "late": Value(-0.7, {"one": 0.5}),
}


def blank() -> Weights:
    return {name: np.zeros(len(value.steps), np.float32) for name, value in (COURIER | HOLDING | WAITING).items()}


def evaluate(table: dict[str, Value], weights: Weights, **features: Floats | float) -> dict[str, Floats]:
    features["one"] = 1.0
    return {
        name: np.asarray(
            start + sum(step * w * features[of] for (of, step), w in zip(steps.items(), weights[name], strict=True))
        )
        for name, (start, steps) in table.items()
    }


def working(market: Market) -> float:
    """About 0 where two couriers in three are at work, and 1.5 where all are."""
    return 4.5 * (1 / 3 - float(market.couriers.idle.mean()))


def pressure(market: Market) -> Floats:
    """For each courier: open orders against couriers in their square of the map, relative to the whole map's."""
    couriers, orders = market.couriers, market.orders
    x, y = np.r_[couriers.x_km, orders.pickup_x_km] // CELL_KM, np.r_[couriers.y_km, orders.pickup_y_km] // CELL_KM
    _, cell = np.unique(x * 4096 + y, return_inverse=True)
    supply, demand = (np.bincount(part, minlength=cell.max() + 1) for part in np.split(cell, [len(couriers)]))
    ratio = (len(orders) + 1) / len(couriers)
    return 2 * np.log((demand / ratio + 3) / (supply + 3))[cell[: len(couriers)]].clip(-1, 1)


def locate(weights: str | Path | None) -> Path:
    return SHIPPED if weights in (None, NAME) else best_weights_path(weights or "")


def load(path: Path) -> Weights:
    arrays, metadata = read_weights(path, "np")
    if metadata.get("network") != NAME:
        raise WaimaiError(f"{path} holds another network's weights, not lookahead's. Name its folder as the policy.")
    if {name: array.shape for name, array in arrays.items()} != {name: array.shape for name, array in blank().items()}:
        raise WaimaiError(f"The weights in {path} do not fit lookahead. Train it again.")
    return {name: arrays[name] for name in blank()}
