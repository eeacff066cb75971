"""How each courier's quest and battery stood at any past minute, in words."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats
from waimai.model.config.quests.automaton import GOAL
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.log import KINDS
from waimai.model.core.model import Model
from waimai.model.metrics.history import History
from waimai.model.metrics.trajectories import Trajectories
from waimai.model.quests.batteries import SWAP, starting_charge_km
from waimai.model.quests.followers import Followers
from waimai.model.quests.progress import QuestProgress


@dataclass(frozen=True, eq=False)
class Quests:
    """The couriers' quests, a row each.

    Attributes:
        follows: Whether they decide by the quest's behaviour.
        closes_min: When their quest closes, unless it has ended by then.
        ended_min: When it was won or lost, or NaN.
        won: Whether it was won.
        progress: The events that led there, which only a live run has.
    """

    follows: Bools
    closes_min: Floats
    ended_min: Floats
    won: Bools
    progress: QuestProgress | None = None

    @classmethod
    def of_model(cls, model: Model) -> Self | None:
        """Those of a live model so far, or None if it has no quest."""
        followers = model.hook(Followers)
        if followers is None:
            return None
        progress = followers.progress
        follows = np.isin(np.arange(len(model.fleet)), followers.rows)
        return cls(follows, progress.deadline_min, progress.ended_min, progress.won, progress)

    @classmethod
    def of_table(cls, couriers: pd.DataFrame, history: History) -> Self | None:
        """Those of a saved run, from its table of couriers."""
        if "quest" not in couriers:
            return None
        _, closes_min = history.config.scored_span
        closes = np.minimum(history.couriers.shifts.last_end_min(len(couriers)), closes_min)
        return cls(
            couriers.follower.to_numpy(), closes, couriers.quest_min.to_numpy(), (couriers.quest == GOAL).to_numpy()
        )

    def describe(self, config: SimulationConfig, courier: int, minute: float) -> str:
        """Where a courier's quest stands, and what would take it further."""
        opens_min, _ = config.scored_span
        if self.ended_min[courier] <= minute:
            bonus = f", for {config.quest.bonus:,.2f} {config.currency}" if config.quest.bonus else ""
            time = config.clock_at(self.ended_min[courier])
            return f"won at {time}{bonus}" if self.won[courier] else f"lost at {time}"
        if minute >= self.closes_min[courier]:
            return "closed unfinished"
        if minute < opens_min:
            return f"opens at {config.clock_at(opens_min)}"

        pursuit = "pursuing it" if self.follows[courier] else "not pursuing it"
        if self.progress is None:
            return f"open, {pursuit}; a saved run keeps only how it ends"
        automaton = self.progress.automaton
        events_so_far = bisect_right(self.progress.trace_minutes[courier], minute)
        state = automaton.follow(self.progress.traces[courier][:events_so_far])
        needs = ", or ".join(str(edge.when) for edge in automaton.promising(state))
        return f"at “{state}”, {pursuit}; " + (f"next: {needs}" if needs else "it can no longer be won")


def charge_km(history: History, trajectories: Trajectories, courier: int, minute: float) -> float:
    """How far a courier who has started could still ride: a battery's charge, less the km since it was put in."""
    config = history.config
    stops = trajectories.of(courier)
    reached = stops[stops["arrive_min"] <= minute]
    swaps = np.flatnonzero((reached["kind"] == KINDS.index(SWAP)) & (reached["leave_min"] <= minute))
    if len(swaps):
        reached = reached[swaps[-1] :]
        charge = config.battery.range_km
    else:
        charge = starting_charge_km(config, len(history.couriers.choice))[courier]
    _, next_node = trajectories.locate(np.array([courier]), np.array([minute]))
    nodes = np.append(reached["node"], next_node)
    return max(charge - trajectories.router.km(nodes[:-1], nodes[1:]).sum(), 0.0)


def describe_battery(history: History, trajectories: Trajectories, courier: int, minute: float) -> str:
    """The charge of a courier who has started."""
    battery = history.config.battery
    left_km = charge_km(history, trajectories, courier, minute)
    if not left_km:
        return f"flat, so riding at {battery.flat_speed:.0%} of their speed"
    share = left_km / battery.range_km
    return f"{share:.0%}, for {left_km:.1f} km" + (", which is low" if share <= battery.reserve else "")
