"""What a courier who follows a quest knows when they have to decide, and what they may do."""

from dataclasses import dataclass
from typing import Protocol

from numpy.typing import ArrayLike

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.quests.events import Event
from waimai.model.config.simulation import SimulationConfig

ACCEPT, REFUSE, WAIT, FIRST_RIDE = range(4)
UNIT_MIN = 20.0  # Features count minutes and km in these units,
UNIT_KM = 10.0
MOST_SEEN = 5.0  # and are clipped to plus or minus this.


@dataclass(frozen=True, eq=False)
class Situations:
    """A row for each follower who has to decide in this round. A behaviour is given these.

    Attributes:
        courier: The courier's number.
        minute: The time of the round, on the run's clock.
        seen: What each knows, as [row, one of `features`]. Times are in units of 20 minutes, and distances of 10 km.
        allowed: What each may do, as [row, one of `actions`].
        events: The events since each last decided.
        state: Each one's state in the quest, or None if its rule is hidden.
        features: The names of the columns of `seen`.
        actions: The names of the actions, in the order of their numbers.
    """

    courier: Ints
    minute: float
    seen: Floats
    allowed: Bools
    events: list[list[Event]]
    state: list[str] | None
    features: tuple[str, ...]
    actions: tuple[str, ...]


class Behaviour(Protocol):
    """Built afresh for each episode, and shared by its followers."""

    def act(self, situations: Situations) -> ArrayLike:
        """The number of an allowed action for each row."""


def targets_of(config: SimulationConfig) -> list[str]:
    """The places to which a follower can choose to ride."""
    station = ["station"] if config.battery.range_km else []
    return [*config.quest.zones, "home", *station]


def actions_of(config: SimulationConfig) -> tuple[str, ...]:
    """The names of a follower's actions."""
    rides = [f"ride_{target}" for target in targets_of(config)]
    return ("accept", "refuse", "wait", *rides)


def features_of(config: SimulationConfig) -> tuple[str, ...]:
    """The names of what a follower sees. Their plan comes twice: as it is, and under `offer_` with the offer."""
    places = [*config.quest.zones, "home"]
    targets = targets_of(config)

    own = ["shift_left", "x", "y", "reservation", "waited_min", "slack_min", "late", "rivals"]
    own += [f"rivals_{target}" for target in targets]
    plan = ["orders"]
    for part in ("picks", "drops", "ends"):
        plan += [f"{part}_{place}" for place in places]
    plan += [f"min_to_{target}" for target in targets]
    if config.battery.range_km:
        own.append("charge_km")
        plan.append("spare_km")

    offer_terms = ["offered", "offer_work_min", "offer_slack_min", "offer_late", "offer_wage"]
    plan_with_offer = [f"offer_{name}" for name in plan]
    return (*own, *plan, *offer_terms, *plan_with_offer)
