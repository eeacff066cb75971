"""What `lookahead` learns: three linear heads, whose features mean the same in any city and fleet.

A head's outputs are `start + step * (features @ weights)`, so weights of 0 give the starting values, and a change of 1
in any weight matters about as much as in another.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.market import Market
from waimai.model.storage import check_format

NAME, FORMAT = "lookahead", 1
SHIPPED = Path(__file__).with_name("weights.safetensors")
CELL_KM = 1.0

Weights = dict[str, Floats]


class Head(NamedTuple):
    features: tuple[str, ...]
    outputs: dict[str, tuple[float, float]]
    """Each one's start and step."""


HEADS = {
    # The future value that a courier loses, in paid minutes: for each minute at work, for setting out on a new trip,
    # and (as a gain) for each minute of riding loaded with room to spare.
    "courier": Head(
        ("one", "dearness", "capacity", "working", "pressure", "withholds"),
        {"busy": (0.0, 0.02), "opening": (0.0, 0.3), "spare": (0.0, 0.02)},
    ),
    # How long orders are left to wait, as logarithms of factors on the planner's keys.
    "holding": Head(
        ("one", "working"),
        dict.fromkeys(("urgency", "ahead_min", "lead_min"), (0.0, 0.3))
        | dict.fromkeys(("lateness", "notice_min", "horizon_min"), (0.0, 0.12)),
    ),
    # What a refusal costs, as the logarithm of paid minutes: in a round to spare, when it breaks the plan, and after.
    "offer": Head(
        ("one", "loaded", "tight", "working"),
        {"early": (-3.0, 0.4), "turning": (0.0, 0.3), "overdue": (-1.7, 0.3)},
    ),
}


def blank() -> Weights:
    return {name: np.zeros((len(head.features), len(head.outputs)), np.float32) for name, head in HEADS.items()}


def outputs(weights: Weights, name: str, **features: Floats | float) -> dict[str, Floats]:
    head = HEADS[name]
    start, step = np.array(list(head.outputs.values())).T
    columns = np.broadcast_arrays(1.0, *(features[feature] for feature in head.features[1:]))
    return dict(zip(head.outputs, (start + step * (np.stack(columns, axis=-1) @ weights[name])).T, strict=True))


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


def read_weights(path: Path) -> Weights | None:
    """None if the file is another network's. This needs no torch, which would take as long to import as a run does."""
    try:
        with safe_open(path, "np") as file:
            card = json.loads((file.metadata() or {})["waimai"])
            if card.get("network") != NAME:
                return None
            check_format(card.get("format"), FORMAT, path)
            return {name: file.get_tensor(name).reshape(empty.shape) for name, empty in blank().items()}
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise WaimaiError(
            f"{path} is not a waimai checkpoint ({error}). Give one that `waimai train` wrote."
        ) from error
