"""An agent that Stable-Baselines3 trained on a zone-control environment, as a controller."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from waimai.model.config.sections import Section
from waimai.model.errors import WaimaiError, warn
from waimai.policies.rl.sb3_files import SavedShapes
from waimai.policies.zones.actions import levers_from_actions
from waimai.policies.zones.context import ControlContext
from waimai.policies.zones.settings import LEVERS, ControlConfig
from waimai.policies.zones.view import FEATURES, Controller, Levers, ZoneView

if TYPE_CHECKING:
    from waimai.policies.rl.sb3_policy import Sb3Policy


class Sb3ControllerKeys(Section):
    """The agent's own keys. The rest of its environment is the scenario's `[control]`."""

    vec_normalize: str | None = None
    """The statistics that `VecNormalize.save` wrote."""


@dataclass(frozen=True)
class AgentZones:
    """What the shapes of an agent's spaces say of its environment.

    Attributes:
        zone_count: The zones that it observes at once. An agent of one zone, as in `ParallelZones`, serves any number.
        lever_count: The levers that it sets in each.
    """

    zone_count: int
    lever_count: int

    @classmethod
    def of(cls, shapes: SavedShapes) -> "AgentZones | None":
        """None if no zone-control environment has these shapes."""
        if len(shapes.observation) != 1 or len(shapes.action) != 1:
            return None
        zone_count = shapes.observation[0] // FEATURES
        for lever_count in range(1, len(LEVERS) + 1):
            if shapes == ((zone_count * FEATURES,), (zone_count * lever_count,)):
                return cls(zone_count, lever_count)
        return None

    def reconcile(self, requested: ControlConfig, name: str) -> ControlConfig:
        """The settings that the agent called `name` runs under: clusters are made in the number that it observes."""
        if requested.zones != "clusters" or self.zone_count in (1, requested.count):
            return requested
        if requested.count != ControlConfig().count:
            warn(f"{name} observes {self.zone_count} zones, and keeps those. Train another for {requested.count}.")
        return requested.model_copy(update={"count": self.zone_count})

    def check(self, context: ControlContext, name: str) -> None:
        """Refuse zones or levers that the agent called `name` cannot have been trained with."""
        if self.zone_count not in (1, len(context.zones)):
            raise WaimaiError(
                f"{name} observes {self.zone_count} zones, and there are {len(context.zones)} here. "
                "Set control.zones and control.count as they were in its training."
            )
        levers = context.settings.levers
        if self.lever_count != len(levers):
            raise WaimaiError(
                f"{name} sets {self.lever_count} of each zone's levers, and control.levers lists {len(levers)}. "
                "Set control.levers as it was in its training."
            )


@dataclass
class Sb3Controller:
    """Shows the agent each step as the environment does, and sets the levers by its action.

    Attributes:
        agent: The loaded policy.
        context: The zones and the settings.
        frozen: Sets the levers that `control.levers` does not list. Without it they stay at rest.
        state: What a recurrent agent remembers of the episode.
    """

    agent: "Sb3Policy"
    context: ControlContext
    frozen: Controller | None
    state: Any = None

    def steer(self, view: ZoneView) -> Levers:
        features = view.features(self.context.usual_orders)
        observations = features.reshape(-1, *self.agent.observation_space.shape)  # One row, or one for each zone.
        actions, self.state = self.agent.act(observations, self.state)
        return levers_from_actions(actions, self.context.settings, self.frozen, view)
