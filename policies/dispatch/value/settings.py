"""The keys of the policy `value`."""

from typing import Literal

from pydantic import Field

from waimai.model.config.sections import Amount, Count, Section, Shortlist

Part = Literal["training", "courier values", "order values", "bundles", "moves"]


class ValueSettings(Section):
    """Assigns and prices by learned values. Any other key goes to the pricer.

    Attributes:
        weights: A training folder, a weights file, or the shipped "futian" or "study". By default the shipped weights
            that were trained under the more similar rules.
        pricer: "learned" for the policy's own pricing network, or any other pricer.
        pricer_weights: Weights for the pricing network in place of those in `weights`, or a user's pricer's own.
        without: For ablations: the parts to leave out, and "training" for untrained networks.
        lateness: The charge for a late order, as a multiple of the reward's own. Above 1 it buys punctuality with
            reward. The values are learned for it, so by default it is what the weights were trained with, or else 1.
        nearest: How many couriers are tried for each order.
        shortlist: How many of those the networks weigh.
        width: The units in each hidden layer of V and W, for a training that starts from nothing.
        leaving_min: What a courier who logs off costs beyond their value and `reward.logged_off`, in paid minutes.
        least_price: The pricing network sets no price below this.
    """

    weights: str | None = None
    pricer: str = "learned"
    pricer_weights: str | None = None
    without: list[Part] = Field(default=[])
    lateness: Amount = 1.0
    nearest: Count = 100
    shortlist: Shortlist = 10
    width: Count = 128
    leaving_min: Amount = 12.0
    least_price: Amount = 0.8
