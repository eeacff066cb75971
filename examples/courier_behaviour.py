"""A courier behaviour: followers of a quest refuse any offer that they might deliver late.

It suits a quest that a late delivery ends. Name it in the setting `quest.behaviour`:

    waimai run quest-easy --set quest.behaviour=examples/courier_behaviour.py:Punctual
"""

import numpy as np

import waimai

MARGIN_MIN = 2.0
SWAP_BELOW_KM = 8.0

# The units of the features.
MINUTES_PER_UNIT = 20
KM_PER_UNIT = 10


class Punctual:
    """Accepts an offer only if it leaves some minutes to spare, and swaps a low battery."""

    def act(self, situations: waimai.Situations) -> np.ndarray:
        """Return the number of an allowed action for each follower who has to decide in this round."""
        feature = dict(zip(situations.features, situations.seen.T, strict=True))
        number = situations.actions.index

        has_margin = feature["offer_slack_min"] * MINUTES_PER_UNIT >= MARGIN_MIN
        makes_nothing_late = feature["offer_late"] <= 0
        answer = np.where(has_margin & makes_nothing_late, number("accept"), number("refuse"))
        actions = np.where(feature["offered"] > 0, answer, number("wait"))

        # While the quest is open, nobody else sends a follower to a station.
        if "ride_station" in situations.actions:
            is_low = feature["charge_km"] * KM_PER_UNIT < SWAP_BELOW_KM
            may_ride = situations.allowed[:, number("ride_station")]
            actions[is_low & may_ride] = number("ride_station")
        return actions
