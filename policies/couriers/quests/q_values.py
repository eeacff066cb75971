"""Computing Q-values from stored weights with numpy, so that running a trained follower does not import torch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints

Weights = Mapping[str, Floats]
"""The arrays of a table or a network, by tensor name."""

# Where a table's bins end, in the features' units.
SPARE_CHARGE_BINS = (0.0, 0.25, 0.6)
SLACK_BINS = (0.1, 0.4)
LOAD_BINS = (0.25,)


class _Axis(NamedTuple):
    """One dimension of a table: each observation's position along it, and its length."""

    position: Ints
    size: int


class Discretizer:
    """Maps observations to the rows of a Q-table.

    A row stands for where the route ends, the charge to spare, where the route has a pickup, whether any order is in
    hand, and the offer's time to spare. With an offer, the route is the one that accepting would give.

    Args:
        features: The names of an observation's columns.
        coarse: Use only where the present route ends and the charge to spare. A meta-controller's table is coarse.
    """

    def __init__(self, features: Sequence[str], *, coarse: bool = False) -> None:
        self.coarse = coarse
        self._column = {name: column for column, name in enumerate(features)}
        self._places = [name.removeprefix("ends_") for name in features if name.startswith("ends_")]
        no_observations = np.zeros((0, len(features)))
        self._shape = [axis.size for axis in self._axes(no_observations)]

    def __len__(self) -> int:
        return int(np.prod(self._shape))

    def rows(self, observations: Floats) -> Ints:
        """Return the table's row for each observation."""
        return np.ravel_multi_index([axis.position for axis in self._axes(observations)], self._shape)

    def _axes(self, observations: Floats) -> list[_Axis]:
        use_offer = (self._feature(observations, "offered") > 0) & (not self.coarse)
        route_end = self._first_place(observations, "ends", use_offer)
        spare_charge = _binned(self._route_feature(observations, "spare_km", use_offer), SPARE_CHARGE_BINS)
        if self.coarse:
            return [route_end, spare_charge]

        pickup_place = self._first_place(observations, "picks", use_offer)
        load = _binned(self._feature(observations, "orders"), LOAD_BINS)
        makes_late = self._feature(observations, "offer_late") > 0
        slack = _binned(np.where(makes_late, 0, self._feature(observations, "offer_slack_min")), SLACK_BINS)
        offer = _Axis(np.where(use_offer, slack.position + 1, 0), slack.size + 1)  # Position 0 is for no offer.
        return [route_end, spare_charge, pickup_place, load, offer]

    def _feature(self, observations: Floats, name: str) -> Floats:
        """A feature that the scenario lacks, such as the charge without batteries, is 0."""
        if name not in self._column:
            return np.zeros(len(observations))
        return observations[:, self._column[name]]

    def _route_feature(self, observations: Floats, name: str, use_offer: Bools) -> Floats:
        return np.where(use_offer, self._feature(observations, f"offer_{name}"), self._feature(observations, name))

    def _first_place(self, observations: Floats, prefix: str, use_offer: Bools) -> _Axis:
        """The first place whose feature is positive. The last position stands for none."""
        is_at = [self._route_feature(observations, f"{prefix}_{place}", use_offer) > 0 for place in self._places]
        is_at.append(np.ones(len(observations), bool))
        return _Axis(np.argmax(is_at, axis=0), len(is_at))


def _binned(values: Floats, bin_ends: Sequence[float]) -> _Axis:
    return _Axis(np.digitize(values, bin_ends), len(bin_ends) + 1)


def without_time_left(observations: Floats) -> Floats:
    """Set the first feature, `shift_left`, to 0. Options are not shown it, because an option has no deadline."""
    is_kept = np.arange(observations.shape[-1]) > 0
    return observations * is_kept


def compute_q_values(weights: Weights, observations: Floats, discretizer: Discretizer) -> Floats:
    """Return [observation, output], from the weights of either a table or a network."""
    if "table" in weights:
        return weights["table"][discretizer.rows(observations)]
    hidden = observations
    for layer in ("first", "second"):
        hidden = np.maximum(hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"], 0)
    return hidden @ weights["last.weight"].T + weights["last.bias"]
