"""Settings of couriers who learn: `[choice]` and `[answers]`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from waimai.model.config.sections import Count, Positive, Section, Share


class ChoiceConfig(Section):
    name: str = "thompson"
    options: dict[str, Any] = Field(default={})
    weights: str | None = None
    """With these, couriers choose in every run; without, only in a study."""
    outside_per_hour: Annotated[float, Field(ge=-1e9, le=1e9)] = 35.0
    outside_spread: Share = 0.0
    weigh: Literal["pay", "surplus"] = "pay"
    episodes: Count = 300
    explore: Share = 0.02
    """In training, the share who take a random option. An option that nobody tries is never found to have improved."""


class AcceptanceConfig(Section):
    weights: str | None = None
    episodes: Count = 60
    steps: Count = 40
    rate: Positive = 2e-3
    discount: Share = 0.9
    temperature: Positive = 0.2
    """Of the softmax, in minutes at the reference wage."""
