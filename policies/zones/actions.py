"""From a learner's actions, which go from -1 to 1, to the levers' own units."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.policies.zones.settings import LEVERS, ControlConfig, Lever
from waimai.policies.zones.view import Controller, Levers, ZoneView


def levers_from_actions(actions: Floats, settings: ControlConfig, frozen: Controller | None, view: ZoneView) -> Levers:
    """Set the levers that `control.levers` lists from `actions`, and leave the others to `frozen`.

    Args:
        actions: [zone, one of `settings.levers`], or the same flattened. Values beyond -1 and 1 count as those.
        settings: The `[control]` table.
        frozen: The controller of the other levers. Without one, they stay at rest.
        view: What `frozen` is shown.
    """
    values = list(Levers(*frozen.steer(view)) if frozen else Levers())
    actions_by_lever = actions.reshape(-1, len(settings.levers)).T
    for lever, action in zip(settings.levers, actions_by_lever, strict=True):
        values[LEVERS.index(lever)] = np.interp(action, (-1, 0, 1), _lever_scale(lever, settings))
    return Levers(*values)


def _lever_scale(lever: Lever, settings: ControlConfig) -> tuple[float, float, float]:
    """The lever's values at the actions -1, 0 and 1."""
    if lever == "price":
        lowest, highest = settings.price_range
        nearest_to_one = min(max(1.0, lowest), highest)
        return lowest, nearest_to_one, highest
    if lever == "hold":
        return 0, settings.most_hold_min / 2, settings.most_hold_min
    return -1, 0, 1
