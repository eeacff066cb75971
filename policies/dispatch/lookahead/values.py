"""What `lookahead` learns: a few linear functions of the features, and the file that holds their weights.

Each value is `start + sum(step * weight * feature)`. So weights of 0 give starting values that were set by hand, and a
change of 1 in any weight matters about as much as in another. A weights file has an array under each value's name, in
the order of its `steps`.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.policies.rl.metadata import best_weights_path, read_weights

NAME = "lookahead"
SHIPPED = Path(__file__).with_name("weights.safetensors")

Weights = dict[str, Floats]


class LinearValue(NamedTuple):
    """One learned value: what it is at weights of 0, and for each feature, the coefficient that a weight of 1 gives."""

    start: float
    steps: dict[str, float]


# What using a courier now costs in later rounds. The first three are in the planner's unit, about a paid minute.
COURIER = {
    # The cost of a minute of their work.
    "busy": LinearValue(
        0, {"bias": 0.02, "reservation": 0.008, "capacity": 0.005, "utilisation": 0.02, "local_demand": 0.01}
    ),
    # The cost of starting a new trip.
    "opening": LinearValue(
        0, {"bias": 0.25, "reservation": 0.2, "capacity": 0.2, "utilisation": 0.2, "local_demand": 0.2}
    ),
    # The credit for a minute of riding loaded with room to spare.
    "spare": LinearValue(0, {"bias": 0.02, "utilisation": 0.02}),
    # The logarithm of their weight as supply, in repositioning.
    "presence": LinearValue(0, {"reservation": 0.4}),
}
# How long orders and couriers are left to wait: the logarithm of a factor on each of these keys of the planner.
HOLDING = {
    "urgency": LinearValue(0, {"bias": 0.25, "utilisation": 0.2}),
    "lateness": LinearValue(0, {"bias": 0.2}),
    "margin_min": LinearValue(0, {"bias": 0.2}),
    "notice_min": LinearValue(0, {"bias": 0.12}),
    "trying_min": LinearValue(0, {"bias": 0.12}),
    "horizon_min": LinearValue(0, {"bias": 0.1, "utilisation": 0.08}),
    "ahead_min": LinearValue(0, {"bias": 0.25}),
    "slack_min": LinearValue(0, {"bias": 0.2}),
    "reach_min": LinearValue(0, {"bias": 0.2}),
    "roam_min": LinearValue(0, {"bias": 0.25}),
}
# The fields of `pricing.WaitingCosts`. `early` is in the planner's unit, and `turning` and `overdue` are logarithms of
# that unit. `late` is the logarithm of a share of a late order's cost.
WAITING = {
    "early": LinearValue(0, {"bias": 0.1, "inserted": 0.06}),
    "turning": LinearValue(0, {"bias": 0.35}),
    "overdue": LinearValue(-1.7, {"bias": 0.25, "bundle_size": 0.25, "reservation": 0.25, "utilisation": 0.25}),
    "late": LinearValue(-0.7, {"bias": 0.5}),
}


def evaluate(table: dict[str, LinearValue], weights: Weights, **features: Floats | float) -> dict[str, Floats]:
    """Each of a table's values, by name. The features are given by name too, and broadcast."""
    features["bias"] = 1.0
    results = {}
    for name, value in table.items():
        terms = zip(value.steps.items(), weights[name], strict=True)
        total = sum(step * weight * features[feature] for (feature, step), weight in terms)
        results[name] = np.asarray(value.start + total)
    return results


def zero_weights() -> Weights:
    """Weights of 0, which give the starting values."""
    every_value = COURIER | HOLDING | WAITING
    return {name: np.zeros(len(value.steps), np.float32) for name, value in every_value.items()}


def locate(weights: str | Path | None) -> Path:
    """The file that the key `weights` names: the shipped one by default, or a training folder's best."""
    if weights is None or weights == NAME:
        return SHIPPED
    return best_weights_path(weights)


def load(path: Path) -> Weights:
    """Read a weights file, and check that it is one of `lookahead`'s."""
    arrays, metadata = read_weights(path, "np")
    if metadata.get("network") != NAME:
        raise WaimaiError(f"{path} holds another network's weights, not lookahead's. Name its folder as the policy.")
    expected_shapes = {name: array.shape for name, array in zero_weights().items()}
    if {name: array.shape for name, array in arrays.items()} != expected_shapes:
        raise WaimaiError(f"The weights in {path} do not fit lookahead. Train it again.")
    return {name: arrays[name] for name in expected_shapes}
