"""From what a courier sees to values, by a table or a small network. Acting needs numpy alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from waimai.model.arrays import Floats, Ints

Weights = Mapping[str, Floats]
SPARE_BANDS, SLACK_BANDS, WORK_BANDS = (0.0, 0.25, 0.6), (0.1, 0.4), (0.9,)  # In the features' units.


class Cells:
    """A table's rows. With an offer they tell the plan that it would make, and otherwise the plan as it stands."""

    def __init__(self, features: Sequence[str], *, coarse: bool = False) -> None:
        """A `coarse` table, for a meta-controller, goes by the present plan's end and the battery alone."""
        self.column, self.coarse = {name: at for at, name in enumerate(features)}, coarse
        self.places = [name.removeprefix("ends_") for name in features if name.startswith("ends_")]
        self.shape = [size for _, size in self._digits(np.zeros((0, len(features))))]

    def __len__(self) -> int:
        return int(np.prod(self.shape))

    def of(self, seen: Floats) -> Ints:
        return np.ravel_multi_index([digit for digit, _ in self._digits(seen)], self.shape)

    def _digits(self, seen: Floats) -> list[tuple[Ints, int]]:
        def now(name: str) -> Floats:
            return seen[:, self.column[name]] if name in self.column else np.zeros(len(seen))

        def planned(name: str) -> Floats:
            return np.where(offered, now(f"offer_{name}"), now(name))

        def first_place(part: str) -> tuple[Ints, int]:
            marks = [planned(f"{part}_{place}") > 0 for place in self.places]
            return np.argmax([*marks, np.ones(len(seen))], axis=0), len(marks) + 1

        def band(values: Floats, edges: Sequence[float]) -> tuple[Ints, int]:
            return np.digitize(values, edges), len(edges) + 1

        offered = (now("offered") > 0) & (not self.coarse)
        digits = [first_place("ends"), band(planned("spare_km"), SPARE_BANDS)]
        if self.coarse:
            return digits
        slack, count = band(np.where(now("offer_late") > 0, 0, now("offer_slack_min")), SLACK_BANDS)
        return [*digits, first_place("picks"), band(now("orders"), (0.25,)), (offered * (slack + 1), count + 1)]


def timeless(seen: Floats) -> Floats:
    """Without the first feature, which is how much of the shift is left: an option has no deadline."""
    return seen * (np.arange(seen.shape[-1]) > 0)


def values_of(weights: Weights, seen: Floats, cells: Cells) -> Floats:
    """[row, output]."""
    if "table" in weights:
        return weights["table"][cells.of(seen)]
    for layer in ("first", "second"):
        seen = np.maximum(seen @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"], 0)
    return seen @ weights["last.weight"].T + weights["last.bias"]
