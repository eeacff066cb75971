"""The built-in behaviours of a quest's followers: running a trained policy, and accepting every offer."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.quests.automaton import START
from waimai.model.config.quests.events import Event
from waimai.model.config.simulation import SimulationConfig
from waimai.model.quests.situations import ACCEPT, FIRST_RIDE, UNIT_KM, WAIT, Situations
from waimai.model.streams import stream
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.q_values import Discretizer, compute_q_values, without_time_left

RANDOM_OPTION_MIN = 45.0  # An option that was picked at random is given up after so long.
RIDE_ODDS = 0.3  # Exploration picks a ride less often than another action, because a ride takes many rounds.
HARMFUL_WORDS = frozenset({"late", "flat", "refused"})  # Options for these are never picked at random.
NO_EDGE = -1
NO_STATE = -1  # Of a follower whose induced rule has ended. It indexes the last row of `allowed_edges`.


class FollowerExploration(NamedTuple):
    """How much followers explore in a training episode.

    Attributes:
        epsilon: Each follower's probability of a random choice is drawn between 0 and this.
        wander_share: The share of followers who pick all their options at random.
    """

    epsilon: float = 0.0
    wander_share: float = 0.0


class Decision(NamedTuple):
    """The record of one decision of one follower.

    Attributes:
        observation: The features that the follower saw.
        allowed: The actions that were allowed.
        action: The action that they took.
        state: The index of their state in the policy's automaton, or `NO_STATE`.
        edge: The edge that the meta-controller picked at this decision, or `NO_EDGE` if it did not pick.
        minute: When the decision was made.
        events_seen: How many events the follower had had by then.
    """

    observation: Floats
    allowed: Bools
    action: int
    state: int
    edge: int
    minute: float
    events_seen: int


@dataclass
class Follower:
    """What `OptionBehaviour` keeps about one courier. `option` is the one that is running, if any."""

    epsilon: float
    wanders: bool
    state: str = START
    option: int | None = None
    option_deadline_min: float = np.inf
    events_seen: int = 0
    decisions: list[Decision] = field(default_factory=list)


class OptionBehaviour:
    """Runs an `OptionPolicy` for the followers of one episode, and records their decisions.

    It tracks each follower's state from their events, by the policy's own automaton, and never reads the true state.

    Args:
        policy: The policy that all followers share.
        seed: The episode's seed.
        exploration: Without it, followers take the action of the highest value.
    """

    def __init__(self, policy: OptionPolicy, seed: int, exploration: FollowerExploration | None = None) -> None:
        self.policy = policy
        self.exploration = exploration or FollowerExploration()
        self.followers: dict[int, Follower] = {}
        self._rng = stream(seed, "pursuing")
        self._state_index = {state: index for index, state in enumerate(policy.automaton.states)}
        self._discretizers: dict[bool, Discretizer] = {}

    def act(self, situations: Situations) -> Ints:
        """Return an action for each follower who has to decide."""
        q_values = self._action_values(situations)
        is_ride = np.arange(len(situations.actions)) >= FIRST_RIDE
        odds = np.where(is_ride, RIDE_ODDS, 1)
        actions = [self._decide(situations, row, q_values[row], odds) for row in range(len(situations.courier))]
        return np.array(actions)

    def _action_values(self, situations: Situations) -> Floats:
        """[row, option, action]; or for `flat-dqn`, [row, state, action]."""
        discretizer = self._discretizer(situations, coarse=False)
        if self.policy.is_flat:
            q_values = compute_q_values(self.policy.meta_weights, situations.seen, discretizer)
        else:
            q_values = compute_q_values(self.policy.option_weights, without_time_left(situations.seen), discretizer)
        return q_values.reshape(len(situations.seen), -1, len(situations.actions))

    def _decide(self, situations: Situations, row: int, q_values: Floats, odds: Floats) -> int:
        follower = self._follower(situations.courier.item(row))
        self._follow_events(follower, situations.events[row], situations.minute)
        state = self._state_index.get(follower.state, NO_STATE)

        edge = NO_EDGE
        if follower.option is None and not self.policy.is_flat:
            edge = self._start_option(follower, state, situations, row)

        allowed = situations.allowed[row]
        action_values = q_values[state if self.policy.is_flat else follower.option]
        action = epsilon_greedy(action_values, allowed, follower.epsilon, self._rng, odds)
        decision = Decision(situations.seen[row], allowed, action, state, edge, situations.minute, follower.events_seen)
        follower.decisions.append(decision)
        return action

    def _follower(self, courier: int) -> Follower:
        if courier not in self.followers:
            epsilon_draw, wander_draw = self._rng.random(2)
            self.followers[courier] = Follower(
                epsilon=self.exploration.epsilon * epsilon_draw**2,
                wanders=wander_draw < self.exploration.wander_share,
            )
        return self.followers[courier]

    def _follow_events(self, follower: Follower, events: list[Event], minute: float) -> None:
        """Advance the follower's state. Their option ends if it succeeds, the state changes, or its time is up."""
        for event in events:
            previous_state = follower.state
            follower.state = self.policy.automaton.step(previous_state, event)
            follower.events_seen += 1
            if follower.option is None:
                continue
            if follower.state != previous_state or self.policy.library.conditions[follower.option].holds(event):
                follower.option = None
        if minute >= follower.option_deadline_min:
            follower.option = None

    def _start_option(self, follower: Follower, state: int, situations: Situations, row: int) -> int:
        """Give the follower an option. Return the edge that it pursues, or `NO_EDGE` for a random option."""
        allowed_edges = self.policy.allowed_edges[state]
        if follower.wanders or not allowed_edges.any():  # A rule that is still being induced may show no way on.
            follower.option = int(self._rng.choice(self._harmless_options()))
            follower.option_deadline_min = situations.minute + RANDOM_OPTION_MIN
            return NO_EDGE

        discretizer = self._discretizer(situations, coarse=True)
        edge_values = compute_q_values(self.policy.meta_weights, situations.seen[row][None], discretizer)[0]
        edge = epsilon_greedy(edge_values, allowed_edges, follower.epsilon, self._rng)
        follower.option = self.policy.option_of_edge[edge]
        follower.option_deadline_min = np.inf
        return edge

    def _harmless_options(self) -> list[int]:
        conditions = self.policy.library.conditions
        harmless = [option for option, condition in enumerate(conditions) if condition.true.isdisjoint(HARMFUL_WORDS)]
        return harmless or [0]

    def _discretizer(self, situations: Situations, *, coarse: bool) -> Discretizer:
        """Made on first use, because the features' names arrive with the first situations."""
        if coarse not in self._discretizers:
            self._discretizers[coarse] = Discretizer(situations.features, coarse=coarse)
        return self._discretizers[coarse]


def epsilon_greedy(
    values: Floats, allowed: Bools, epsilon: float, rng: np.random.Generator, odds: Floats | float = 1.0
) -> int:
    """Return the allowed index of the highest value, or with probability `epsilon` one drawn by its `odds`."""
    if epsilon and rng.random() < epsilon:
        # The highest of these is a draw in proportion to the odds, among whichever are allowed.
        values = odds / rng.exponential(size=len(values))
    candidates = np.flatnonzero(allowed)
    return candidates.item(values[candidates].argmax())


class AcceptAll:
    """Accepts every offer, and swaps a low battery.

    Args:
        reserve: The charge at which to swap, in the unit of the feature `charge_km`.
    """

    def __init__(self, reserve: float) -> None:
        self.reserve = reserve

    def act(self, situations: Situations) -> Ints:
        """Return an action for each follower who has to decide."""
        actions = np.where(situations.allowed[:, ACCEPT], ACCEPT, WAIT)
        if "charge_km" in situations.features:
            ride_to_station = situations.actions.index("ride_station")
            charge = situations.seen[:, situations.features.index("charge_km")]
            should_swap = (charge <= self.reserve) & situations.allowed[:, ride_to_station]
            actions[should_swap] = ride_to_station
        return actions


def make_accept_all(behaviour_class: type[AcceptAll], config: SimulationConfig) -> AcceptAll:
    """The registry's loader of `accept-all`, which swaps its battery at the scenario's reserve."""
    return behaviour_class(config.battery.reserve * config.battery.range_km / UNIT_KM)
