"""Virtual couriers, who measure what one more courier would be worth without changing the run.

A virtual courier has a place, a time from which they are free there, and a shift. When an order enters the plan, they
take it if that beats waiting, and are credited with what the platform would save. Nothing really happens, so hundreds
can follow one run. They come in groups that start in the same round, with the same shift, from different places and
times. A group meets the same orders, so the differences within it are far less noisy than the returns themselves. The
planner needs only those differences.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.policies.dispatch.planning.problem import RoutingProblem
from waimai.policies.dispatch.planning.terminal import basis, terminal_values
from waimai.policies.dispatch.value_planner.features import Outlook, place_features
from waimai.policies.dispatch.value_planner.marginal import marginal_costs
from waimai.policies.dispatch.value_planner.network import NAME
from waimai.policies.dispatch.value_planner.policy import PlannedRound
from waimai.policies.rl.queries import Asking, Query

GROUP_SIZE = 6
LIFE_ROUNDS = 60  # One group starts in each round, in the place of the oldest.
LONGEST_SHIFT_MIN = 150.0
LATEST_FREE_MIN = (12.0, 60.0, 60.0)  # Each group draws one. With the first, they differ mostly in place.
MOVE_EVERY_ROUNDS = 4
MOVE_SITES = 16
EXAMPLE_AGES = (0, 4, 10, 20)  # In rounds. Later, a group's members have mostly met.


class Step(NamedTuple):
    """What happened to the virtual couriers in one round. The first three arrays are [group, member].

    Attributes:
        td_error: What they were credited with, plus the value of their new state, less that of their last.
        order: The id of the order that they took, or -1.
        value: The value of their new state.
        new_group: The group that then started anew.
        example_groups: Those that are of one of `EXAMPLE_AGES`.
        features: [example group, member, feature]: of their places.
        basis: [example group, member, coefficient]: of their times.
    """

    td_error: Floats
    order: Ints
    value: Floats
    new_group: int
    example_groups: Ints
    features: Floats
    basis: Floats


class _States(NamedTuple):
    """Each virtual courier's best choice so far in a round. The arrays are changed in place.

    Attributes:
        row: Where it leaves them, as a row of the round's query.
        free_min: In how many minutes they are free there.
        off_min: In how many minutes their shift ends.
        worth: Its credit, plus the value of that state.
    """

    row: Ints
    free_min: Floats
    off_min: Floats
    worth: Floats


class VirtualCouriers:
    """Follows a run, round by round. Values and credits are in the planner's unit.

    Attributes:
        steps: One for each round that was followed.
        planned_reward: By order id, the order's own reward in the first plan that it was in, pay aside.
        unit: By order id, the planner's unit in that round.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.steps: list[Step] = []
        self.planned_reward: dict[int, float] = {}
        self.unit: dict[int, float] = {}
        self._rng = rng
        count = LIFE_ROUNDS * GROUP_SIZE
        self._place = np.zeros(count, int)
        # These two are on the run's clock. All are off shift until they start.
        self._free_min: Floats = np.zeros(count)
        self._off_min: Floats = np.zeros(count)
        self._value = np.zeros(count)

    def follow(self, market: Market, planned: PlannedRound) -> Asking[None]:
        """Let each take a new order or move if that is worth it, and start a new group."""
        problem = planned.problem
        if planned.outlook is None:
            return
        now = market.minute
        order_ids = market.orders.id[planned.order_rows]
        new_orders = np.flatnonzero([order not in self.planned_reward for order in order_ids.tolist()])
        doors = problem.stop_node[2 * new_orders + 1]
        sites = self._draw_sites(planned.outlook)
        starts = self._draw_places(problem, sites)
        places = np.concatenate([self._place, doors, sites, starts])
        first_door, first_site, first_start = np.cumsum([len(self._place), len(doors), len(sites)])
        features = place_features(problem.travel_min, planned.outlook, places, np.full(len(places), -1))
        coefficients = yield Query(NAME, (features,))

        waiting = np.arange(first_door)
        free_min = np.maximum(self._free_min - now, 0)
        off_min = self._off_min - now
        states = _States(waiting, free_min, off_min, terminal_values(coefficients[waiting], free_min, off_min))
        order = np.full(len(waiting), -1)
        if len(new_orders):
            takers, jobs = self._take_orders(market, planned, new_orders, states)
            order[takers] = order_ids[new_orders[jobs]]
            states.row[takers] = first_door + jobs
        if market.rules.free_moves:
            movers, targets = self._move(problem, sites, coefficients[first_site:first_start], states)
            states.row[movers] = first_site + targets
        td_error = states.worth - self._value

        new_group = len(self.steps) % LIFE_ROUNDS
        members = new_group * GROUP_SIZE + np.arange(GROUP_SIZE)
        states.row[members] = first_start + np.arange(GROUP_SIZE)
        states.free_min[members], states.off_min[members] = self._draw_times()

        terms = basis(states.free_min, states.off_min)
        self._place = places[states.row]
        self._free_min = now + states.free_min
        self._off_min = now + states.off_min
        self._value = (coefficients[states.row] * terms).sum(axis=1)

        by_group = (LIFE_ROUNDS, GROUP_SIZE)
        example_groups = np.array([len(self.steps) - age for age in EXAMPLE_AGES if age <= len(self.steps)])
        example_groups %= LIFE_ROUNDS
        step = Step(
            td_error=td_error.reshape(by_group),
            order=order.reshape(by_group),
            value=self._value.reshape(by_group),
            new_group=new_group,
            example_groups=example_groups,
            features=features[states.row.reshape(by_group)[example_groups]],
            basis=terms.reshape(*by_group, -1)[example_groups].astype(np.float32),
        )
        self.steps.append(step)

    def _take_orders(self, market: Market, planned: PlannedRound, orders: Ints, states: _States) -> tuple[Ints, Ints]:
        """Give each their best of `orders`, if it beats waiting. Returns who takes one, and its index in `orders`."""
        problem = planned.problem
        credit, done_min = self._credits(market, planned, orders, states.free_min, states.off_min)
        # Their door is valued without the courier whom they would replace there.
        door_coefficients = problem.terminal[orders] / problem.rates.unit
        worth = credit + terminal_values(door_coefficients, done_min, states.off_min[:, None])
        takers = np.flatnonzero(worth.max(axis=1) > states.worth)
        jobs = worth[takers].argmax(axis=1)
        states.worth[takers] = worth[takers, jobs]
        states.free_min[takers] = done_min[takers, jobs]
        return takers, jobs

    def _move(self, problem: RoutingProblem, sites: Ints, coefficients: Floats, states: _States) -> tuple[Ints, Ints]:
        """Every few rounds, send the idle to their best of `sites`. Returns who moves, and its index in `sites`."""
        age = (len(self.steps) - np.arange(LIFE_ROUNDS)) % LIFE_ROUNDS
        is_due = np.repeat(age % MOVE_EVERY_ROUNDS == MOVE_EVERY_ROUNDS - 1, GROUP_SIZE)
        idle = np.flatnonzero(is_due & (states.free_min == 0))
        ride_min = problem.travel_min[sites, self._place[idle, None]] * problem.pace.mean()
        worth = terminal_values(coefficients, ride_min, states.off_min[idle, None])
        moving = np.flatnonzero(worth.max(axis=1) > states.worth[idle])
        targets = worth[moving].argmax(axis=1)
        movers = idle[moving]
        states.worth[movers] = worth[moving, targets]
        states.free_min[movers] = ride_min[moving, targets]
        return movers, targets

    def _credits(
        self, market: Market, planned: PlannedRound, orders: Ints, free_min: Floats, off_min: Floats
    ) -> tuple[Floats, Floats]:
        """[virtual courier, order]: what the platform saves if they serve it, and when they are done."""
        problem = planned.problem
        rates = problem.rates
        marginal_cost, planned_min = marginal_costs(problem, planned.plan, orders)
        self._note_planned_rewards(market, planned.order_rows[orders], planned_min, rates.unit)

        pickups = problem.stop_node[2 * orders]
        doors = problem.stop_node[2 * orders + 1]
        pace = problem.pace.mean()
        approach_min = pace * problem.travel_min[pickups, self._place[:, None]]
        direct_min = pace * problem.travel_min[doors, pickups]
        at_counter_min = free_min[:, None] + approach_min + problem.counter_min / 2
        picked_min = np.maximum(at_counter_min, problem.stop_min[2 * orders])
        handover_min = picked_min + problem.counter_min / 2 + direct_min + problem.door_min / 2

        work_min = approach_min + direct_min + problem.counter_min + problem.door_min
        paid_min = work_min - approach_min * problem.free_moves
        late_share = ((handover_min - problem.stop_min[2 * orders + 1]) / rates.margin_min + 1).clip(0, 1)
        cost = problem.pay_cost.mean() * paid_min + problem.busy_cost.mean() * work_min
        cost += rates.delay * handover_min + rates.late * late_share
        on_shift_min = picked_min if problem.strict_shifts else free_min[:, None]
        is_possible = (on_shift_min <= off_min[:, None]) & (free_min[:, None] < problem.expires_min[orders])
        credit = np.where(is_possible, (marginal_cost - cost) / rates.unit, -np.inf)
        return credit, handover_min + problem.door_min / 2

    def _note_planned_rewards(self, market: Market, order_rows: Ints, handover_min: Floats, unit: float) -> None:
        orders = market.orders
        delivered_min = market.minute + handover_min
        delay_cost = market.reward.delay * (delivered_min - orders.placed_min[order_rows])
        late_cost = market.reward.late * (delivered_min > orders.due_min[order_rows])
        rewards = np.where(handover_min >= 0, orders.revenue[order_rows] - delay_cost - late_cost, -market.reward.lost)
        for order, reward in zip(orders.id[order_rows].tolist(), rewards.tolist(), strict=True):
            self.planned_reward[order] = reward
            self.unit[order] = unit

    def _draw_sites(self, outlook: Outlook) -> Ints:
        """Where the idle may move to in this round. Busier sites are drawn more often."""
        weight = np.sqrt(outlook.share.astype(float))
        return self._rng.choice(outlook.sites, MOVE_SITES, p=weight / weight.sum())

    def _draw_places(self, problem: RoutingProblem, sites: Ints) -> Ints:
        """Where a new group starts: at places where real couriers are, or will stop."""
        doors = problem.stop_node[~problem.is_pickup]
        return self._rng.choice(np.concatenate([problem.node, doors, sites[:8]]), GROUP_SIZE)

    def _draw_times(self) -> tuple[Floats, float]:
        """When a new group's members are free, and when their shift ends. A fifth of them are free at once."""
        off_min = 10 + LONGEST_SHIFT_MIN * self._rng.random() ** 1.5
        latest_min = min(self._rng.choice(LATEST_FREE_MIN), off_min + 10)
        return latest_min * self._rng.uniform(-0.25, 1, GROUP_SIZE).clip(0), off_min
