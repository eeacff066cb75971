"""What zone control knows before a run starts."""

from dataclasses import dataclass

from waimai.model.arrays import Floats
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.zones import Zones


@dataclass(frozen=True, eq=False)
class ControlContext:
    """The settings, zones and forecast that all episodes of a scenario share.

    Attributes:
        settings: The `[control]` table.
        zones: The division of the map.
        forecast: [step, zone]: the orders to expect, as the mean of other days.
        usual_orders: The mean number of orders in one step, in all zones together. It is at least 1.
    """

    settings: ControlConfig
    zones: Zones
    forecast: Floats
    usual_orders: float

    @property
    def steps(self) -> int:
        """The number of control steps in a run."""
        return len(self.forecast)
