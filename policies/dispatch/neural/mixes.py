"""A mix says which couriers share their data, which withhold it and which stay home.

Each training episode draws its own, so that a policy meets all kinds.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.cluster.vq import kmeans2

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice

# How often each kind of mix is drawn. The first three treat the fleet as one group, and name what its couriers may do
# other than share. The last two split it into groups first.
KINDS = {"withhold": 0.1, "stay home": 0.1, "both": 0.1, "clusters": 0.3, "reservation": 0.4}
ALTERNATIVES = ["withhold", "stay home", "both"]
GROUP_COUNT_RANGE = (5, 30)
SORTED_SHARE = 0.5  # The share of mixes in which the probabilities rise or fall from group to group.


def draw_mix(reservation: Floats, encode: Callable[[], Floats], rng: np.random.Generator) -> Ints:
    """Draw a `Choice` for each courier.

    Args:
        reservation: Each courier's reservation value.
        encode: Returns the platform's vector for each courier. It is called only for a mix by clusters.
        rng: The episode's random generator.
    """
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    if kind in ALTERNATIVES:
        return _draw_choices(np.zeros(len(reservation), int), 1, kind, rng)

    alternative = rng.choice(ALTERNATIVES)
    group_count = min(int(rng.integers(*GROUP_COUNT_RANGE, endpoint=True)), len(reservation))
    if kind == "reservation":
        cuts = rng.uniform(reservation.min(), reservation.max(), group_count - 1)
        group = np.digitize(reservation, np.sort(cuts))
    else:
        with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
            _, group = kmeans2(encode().astype(float), group_count, minit="points", seed=rng)
    return _draw_choices(group, group_count, alternative, rng)


def _draw_choices(group: Ints, group_count: int, alternative: str, rng: np.random.Generator) -> Ints:
    """Draw each group's probabilities of withholding and of staying home, and from them each courier's choice."""
    may_withhold = alternative != "stay home"
    may_stay_home = alternative != "withhold"
    probabilities = rng.random((2, group_count)) * [[may_withhold], [may_stay_home]]
    if rng.random() < SORTED_SHARE:
        for row in probabilities:
            direction = rng.choice([1, -1])
            row[:] = np.sort(row)[::direction]
    withholds, stays_home = rng.random((2, len(group))) < probabilities[:, group]
    return np.select([stays_home, withholds], [Choice.STAY_HOME, Choice.WITHHOLD], Choice.SHARE)
