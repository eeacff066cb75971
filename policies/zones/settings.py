"""The `[control]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from waimai.model.config.input_files import DataFile, FileKind, InputFile, PluginOptions, PolicyReference, PolicyTable
from waimai.model.config.sections import Amount, Count, Minutes, Positive, Section, Share, Span, Whole
from waimai.model.errors import suggest

Lever = Literal["price", "hold", "pull"]
LEVERS: tuple[Lever, ...] = ("price", "hold", "pull")
GOALS = ("profit", "lateness", "lost", "earnings", "equality")
ALGORITHMS = {
    "sac": "Soft actor-critic from Stable-Baselines3. Train it first.",
    "ppo": "Proximal policy optimisation from Stable-Baselines3. Train it first.",
    "dqn": "A branching dueling double DQN. Train it first.",
}
# What a trained controller's inputs and outputs mean. These are stored with its weights.
BUILT_AS = ("every_min", "price_range", "most_hold_min", "pull_min", "levers", "agents", "frozen", "width", "levels")
# What it can do without, though perhaps not well.
TRAINED_WITH = ("dispatcher", "zones", "count", "forecast_days")


class ControlConfig(Section):
    dispatcher: PolicyTable | None = None
    """A `[policy]` table. By default it is the policy that the controller replaced."""
    zones: Annotated[str, InputFile(FileKind.DATA, names=("grid", "clusters"))] = "clusters"
    count: Annotated[int, Field(ge=1, le=1000)] = 9
    every_min: Annotated[Minutes, Field(gt=0)] = 5.0
    price_range: Span = (0.9, 1.1)
    most_hold_min: Minutes = 10.0
    pull_min: Positive = 20.0
    """A ride this long cancels a difference of 1 in pull."""
    forecast_days: Annotated[int, Field(ge=0, le=1000)] = 20
    noise: Amount = 0.0

    goals: dict[str, Annotated[float, Field(ge=-1e9, le=1e9)]] = Field(default={"profit": 1.0})
    reward: DataFile | None = None
    """A folder of `waimai prefer`, in place of `goals`."""
    local_share: Share = 0.0
    """Of a zone agent's reward: how much is its own zone's and not the whole market's."""

    levers: Annotated[list[Lever], Field(min_length=1)] = Field(default=list(LEVERS))
    frozen: PolicyReference | None = None
    """The controller that sets the other levers."""
    agents: Literal["one", "zones"] = "zones"
    width: Count = 64
    levels: Annotated[int, Field(ge=2, le=99)] = 5
    siblings: Count = 4
    """Training episodes of one batch that meet the same day, each of which is judged against the others."""
    discount: Share = 0.9
    rate: Positive = 1e-3
    batch: Count = 256
    replay: Count = 200_000
    updates: Count = 16
    """Of `sac` and `dqn`, for each episode."""
    explore_share: Annotated[Share, Field(gt=0)] = 0.4
    """The share of episodes over which `dqn`'s ε falls from 1."""
    shifts: dict[str, PluginOptions] | None = None
    shift_episodes: Whole = 4

    @field_validator("goals")
    @classmethod
    def _known(cls, goals: dict[str, float]) -> dict[str, float]:
        for name in goals.keys() - set(GOALS):
            raise ValueError(f"{name!r} is not a goal. {suggest(name, GOALS)}")
        if not any(goals.values()):
            raise ValueError("give at least one goal a weight")
        return goals

    @field_validator("levers")
    @classmethod
    def _in_order(cls, levers: list[Lever]) -> list[Lever]:
        return [lever for lever in LEVERS if lever in levers]

    @model_validator(mode="after")
    def _frozen_has_a_lever(self) -> Self:
        if self.frozen and len(self.levers) == len(LEVERS):
            raise ValueError("`frozen` sets the levers that are not learned; list fewer in `levers`")
        return self
