"""A mind at work: the followers of one episode, each in their own state and with their own option."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.quests.automaton import START
from waimai.model.quests.situations import ACCEPT, FIRST_RIDE, WAIT, Situations
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.values import Cells, timeless, values_of

PATIENCE_MIN = 45.0  # With an option that was drawn at random.
RIDE_ODDS = 0.3  # Of each ride against each other action, in exploring: a ride costs many rounds.


class Exploring(NamedTuple):
    """Couriers' own chances of a random choice spread from 0 to `epsilon`. Those who wander take options at random."""

    epsilon: float = 0.0
    wander_share: float = 0.0


class Turn(NamedTuple):
    """One decision. `edge` is that of an option which begins with it, or -1; and `heard` counts the events so far."""

    seen: Floats
    allowed: Bools
    action: int
    state: int
    edge: int
    minute: float
    heard: int


@dataclass
class _Follower:
    epsilon: float
    wanders: bool
    state: str = START
    option: int | None = None
    gives_up_min: float = np.inf
    heard: int = 0
    turns: list[Turn] = field(default_factory=list)


def choose(values: Floats, allowed: Bools, epsilon: float, rng: np.random.Generator, odds: Floats | float = 1.0) -> int:
    """The best of the `allowed`, or with the chance `epsilon` one of them by its `odds`."""
    if epsilon and rng.random() < epsilon:
        values = odds / rng.exponential(size=len(values))
    among = np.flatnonzero(allowed)
    return among.item(values[among].argmax())


class Pursuer:
    """A behaviour. It goes by the events, and never by the quest's true state."""

    def __init__(self, mind: OptionPolicy, rng: np.random.Generator, exploring: Exploring | None = None) -> None:
        self.mind, self.rng, self.exploring = mind, rng, exploring or Exploring()
        self.followers: dict[int, _Follower] = {}
        self.cells: list[Cells] = []
        self.numbers = {state: number for number, state in enumerate(mind.automaton.states)}

    def act(self, situations: Situations) -> Ints:
        mind, seen, count = self.mind, situations.seen, len(situations.actions)
        self.cells = self.cells or [Cells(situations.features), Cells(situations.features, coarse=not mind.is_flat)]
        values = values_of(*(mind.choosers, seen) if mind.is_flat else (mind.options, timeless(seen)), self.cells[0])
        values, odds = values.reshape(len(seen), -1, count), np.where(np.arange(count) < FIRST_RIDE, 1, RIDE_ODDS)
        actions = []
        for row, courier in enumerate(situations.courier.tolist()):
            one = self._hear(courier, situations, row)
            state, edge, allowed = self.numbers.get(one.state, -1), -1, situations.allowed[row]
            if one.option is None and not mind.is_flat:
                edge = self._begin_option(one, state, seen[row], situations.minute)
            actions.append(
                choose(values[row, state if mind.is_flat else one.option], allowed, one.epsilon, self.rng, odds)
            )
            one.turns.append(Turn(seen[row], allowed, actions[-1], state, edge, situations.minute, one.heard))
        return np.array(actions)

    def _hear(self, courier: int, situations: Situations, row: int) -> _Follower:
        """An option ends when its condition is met or the state changes."""
        if (one := self.followers.get(courier)) is None:
            own, whim = self.rng.random(2)
            one = _Follower(self.exploring.epsilon * own**2, whim < self.exploring.wander_share)
            self.followers[courier] = one
        for event in situations.events[row]:
            before, one.state, one.heard = one.state, self.mind.automaton.step(one.state, event), one.heard + 1
            if one.option is not None and (one.state != before or self.mind.bank.conditions[one.option].holds(event)):
                one.option = None
        if situations.minute >= one.gives_up_min:
            one.option = None
        return one

    def _begin_option(self, one: _Follower, state: int, seen: Floats, minute: float) -> int:
        mind, allowed = self.mind, self.mind.open_edges[state]
        if one.wanders or not allowed.any():  # A rule that is still being worked out may show no way on.
            one.option, one.gives_up_min = int(self.rng.choice(self._aims())), minute + PATIENCE_MIN
            return -1
        edge = choose(values_of(mind.choosers, seen[None], self.cells[1])[0], allowed, one.epsilon, self.rng)
        one.option, one.gives_up_min = mind.option_of_edge[edge], np.inf
        return edge

    def _aims(self) -> list[int]:
        """Nobody sets out to be late or to run flat on a whim."""
        conditions = self.mind.bank.conditions
        return [at for at, one in enumerate(conditions) if one.true.isdisjoint({"late", "flat", "refused"})] or [0]


class AcceptAll:
    def __init__(self, reserve: float) -> None:
        """`reserve` is in the unit of the feature `charge_km`."""
        self.reserve = reserve

    def act(self, situations: Situations) -> Ints:
        action = np.where(situations.allowed[:, ACCEPT], ACCEPT, WAIT)
        if "charge_km" in situations.features:
            swap, charge = situations.actions.index("ride_station"), situations.features.index("charge_km")
            action[(situations.seen[:, charge] <= self.reserve) & situations.allowed[:, swap]] = swap
        return action
