"""Mixes of sharing, withholding and staying home, drawn for each training episode so that a policy meets them all."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.cluster.vq import kmeans2

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice

# How often each kind of mix is drawn.
KINDS = {"withhold": 0.1, "stay home": 0.1, "both": 0.1, "clusters": 0.3, "reservation": 0.4}
GROUPS = (5, 30)


def draw_mix(reservation: Floats, encode: Callable[[], Floats], rng: np.random.Generator) -> Ints:
    """A choice for each courier. `encode` gives the platform's vector for each, and is called only if it is needed."""
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    options, group, groups = kind, np.zeros(len(reservation), int), 1
    if kind in ("clusters", "reservation"):
        options = rng.choice(["withhold", "stay home", "both"])
        groups = min(int(rng.integers(*GROUPS, endpoint=True)), len(reservation))
        if kind == "reservation":
            group = np.digitize(reservation, np.sort(rng.uniform(reservation.min(), reservation.max(), groups - 1)))
        else:
            with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
                _, group = kmeans2(encode().astype(float), groups, minit="points", seed=rng)

    chances = rng.random((2, groups)) * [[options != "stay home"], [options != "withhold"]]
    if rng.random() < 0.5:
        chances = np.array([np.sort(row)[:: rng.choice([1, -1])] for row in chances])
    withholds, stays_home = rng.random((2, len(group))) < chances[:, group]
    return np.select([stays_home, withholds], [Choice.STAY_HOME, Choice.WITHHOLD], Choice.SHARE)
