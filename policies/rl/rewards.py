"""The reward that a learner is taught for each offer."""

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.policies.rl.settings import RewardSource


def offer_rewards(model: Model, source: RewardSource) -> Floats:
    """Return the reward of each offer of a finished episode, in the order in which the offers were made.

    Args:
        model: The episode.
        source: "quoted" for what the platform expected when the offer was answered, or "settled" for what the ledger
            has booked to the offer since.
    """
    if source == "settled":
        return model.ledger.offer_rewards()
    return model.log.offers().reward
