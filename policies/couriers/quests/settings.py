"""The `[options]` table."""

from typing import Annotated, Literal

from pydantic import Field

from waimai.model.config.sections import Amount, Count, Positive, Section, Share

OPTIONS, FLAT_DQN, ACCEPT_ALL = "options", "flat-dqn", "accept-all"
BEHAVIOURS = {
    OPTIONS: "Pursues a quest by options and meta-controllers. Train it first.",
    FLAT_DQN: "Pursues a quest by one double DQN, without options. Train it first.",
    ACCEPT_ALL: "Accepts every offer, and swaps a low battery.",
}
Form = Literal["dqn", "tabular"]


class OptionsConfig(Section):
    form: Form = "dqn"
    width: Count = 96
    discount: Annotated[float, Field(gt=0, le=1)] = 0.98
    """For each round."""
    step_cost: Amount = 0.002
    dead_end: Amount = 0.5
    carry: Share = 0.5
    """The share of an option's later value that still counts once its condition is met."""
    gap: Annotated[float, Field(ge=0, lt=1)] = 0.7
    rate: Positive = 2e-3
    table_rate: Annotated[Share, Field(gt=0)] = 0.2
    batch: Count = 256
    replay: Count = 150_000
    updates: Count = 100
    explore_share: Annotated[Share, Field(gt=0)] = 0.5
    wander_share: Share = 0.2
    induction_seconds: Positive = 60.0
    most_states: Annotated[int, Field(ge=1, le=50)] = 12
    parallel_edges: Annotated[int, Field(ge=1, le=20)] = 3
    cycles: bool = False
    unseen_episodes: Count = 30
    unseen_followers: Annotated[Share, Field(gt=0)] = 0.05
    """So few that they hardly compete: `completed` is about one courier's shift."""
