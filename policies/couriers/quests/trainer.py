"""Training a courier: all the followers of each episode feed one learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.config.quests.automaton import GOAL, Example
from waimai.model.config.quests.events import ARRIVED, HOME, ON_TIME, PICKED, STATION, Condition, Event
from waimai.model.errors import warn
from waimai.model.streams import stream
from waimai.policies.couriers.quests.learner import Learner
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.pursuer import Exploring
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.rl.curves import Row
from waimai.policies.rl.trainer import BaseTrainer

LEAST_EPSILON, LAST_PACE = 0.15, 0.1


class Played(NamedTuple):
    """Traces with their outcomes: the followers', and the other couriers'. Then the columns of steps and spans."""

    traces: list[Example]
    others: list[Example]
    steps: list[np.ndarray]
    spans: list[np.ndarray]


Play = Callable[[OptionPolicy, Sequence[int], Exploring | None], list[Played]]


def completed(played: Sequence[Played]) -> float:
    outcomes = [outcome for episode in played for _, outcome in episode.traces]
    return outcomes.count(GOAL) / max(len(outcomes), 1)


@dataclass
class QuestTrainer(BaseTrainer):
    """`make_learner` gives one for a mind. With `induces`, the rule is worked out from the traces."""

    start: OptionPolicy
    make_learner: Callable[[OptionPolicy], Learner]
    play: Play
    pursuing: OptionsConfig
    induces: bool

    def __post_init__(self) -> None:
        self.traces, self.examples, self.rules, self.retry_at = dict[tuple[Event, ...], str](), list[Example](), 0, 0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            self.learner = self.make_learner(self.start)
            self.learner.stock(everyday_aims(self.start) if self.induces else ())

    @property
    def best(self) -> Row:
        """A courier whose rule has since been proved wrong is not kept."""
        evaluated = (row for row in self.rows if "evaluation" in row)
        return max(evaluated, key=lambda row: (row.get("rules", 0), row["evaluation"]))

    def _learn(self, numbers: range) -> list[Row]:
        own, progress, rng = self.pursuing, numbers[0] / self.total, stream(self.seed, "updates", numbers[0])
        torch.manual_seed(int(rng.integers(2**62)))
        exploring = Exploring(max(1 - progress / own.explore_share, LEAST_EPSILON), own.wander_share * self.induces)
        played = self.play(self.learner.mind(), [self.world_of(number) for number in numbers], exploring)
        heard = dict(pair for episode in played for pair in episode.traces + episode.others)
        changed = self.induces and self._revise(heard)
        for episode in played:
            self.learner.remember(episode.steps, [] if changed else episode.spans)
        row: Row = {"phase": "explore", "epsilon": exploring.epsilon}
        row |= self.learner.learn(own.updates * len(played), 1 - (1 - LAST_PACE) * progress, rng)
        if self.induces:
            row |= {
                "rules": self.rules,
                "states": len(self.learner.automaton.states),
                "options": len(self.learner.bank),
            }
        return [row | {"completed": completed([episode])} for episode in played]

    def _revise(self, fresh: dict[tuple[Event, ...], str]) -> bool:
        """Whether there is a new rule. After a search that failed, the old one serves until the next evaluation."""
        from waimai.policies.couriers.quests.induction import NoAutomaton, induce

        self.traces |= fresh
        guess = self.learner.automaton
        if self.done < self.retry_at:
            return False
        try:
            found = induce(self.traces, guess, self.examples, self.pursuing)
        except NoAutomaton as error:
            warn(f"{error} The courier goes on with a rule that some traces contradict.")
            found, self.retry_at = guess, self.done + self.settings.evaluate_every
        if found is not guess:
            self.learner.adopt(found)
            self.rules += 1
        return found is not guess

    def _evaluate(self) -> None:
        seeds = self.worlds("evaluation", self.settings.evaluation_episodes)
        self.rows[-1]["evaluation"] = completed(self.play(self.learner.mind(), seeds, None))

    def _weights(self) -> Mapping[str, Tensor]:
        self.metadata |= (mind := self.learner.mind()).metadata()
        return {name: torch.from_numpy(array) for name, array in mind.arrays().items()}

    def _state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        number = {event: at for at, event in enumerate(self.start.automaton.events)}
        numbers: dict[str, Any] = {
            "mind": self.learner.mind().metadata(),
            "rules": self.rules,
            "retry_at": self.retry_at,
        }
        for name, pairs in (("traces", self.traces.items()), ("examples", self.examples)):
            numbers[name] = [([number[event] for event in trace], outcome) for trace, outcome in pairs]
        return self.learner.state(), numbers

    def _restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None:
        def read(name: str) -> list[Example]:
            return [
                (tuple(self.start.automaton.events[at] for at in trace), outcome) for trace, outcome in numbers[name]
            ]

        with torch.random.fork_rng(devices=[]):
            self.learner = self.make_learner(OptionPolicy.of(numbers["mind"], {}))
        self.learner.restore(tensors)
        self.traces, self.examples = dict(read("traces")), read("examples")
        self.rules, self.retry_at = numbers["rules"], numbers["retry_at"]


def everyday_aims(mind: OptionPolicy) -> list[Condition]:
    """What a courier tries before any rule is known: to collect or deliver in each zone, to swap, and to go home."""
    places = [Event(), *(Event({zone}) for zone in mind.zones)]
    aims = [what | place for what in (PICKED, ON_TIME) for place in places]
    return list(map(Condition, [*aims, ARRIVED | HOME, *[STATION] * mind.batteries]))
