"""The Mesa model: one market, advanced a round at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import mesa
import numpy as np
import simpy

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.behaviour.acceptance import Proposals
from waimai.model.behaviour.conditions import Traffic
from waimai.model.behaviour.demand import Demand, Restaurants, draw_demand, restaurants_of
from waimai.model.config.quests.events import REFUSED
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.boundary import Boundary
from waimai.model.core.courier import Courier
from waimai.model.core.fleet import Choice, Fleet, ListedCouriers, allowed_choices, informative_wage
from waimai.model.core.log import Log, Offers
from waimai.model.core.orders import Order, OrderBook, Status, cancel_orders, place_orders
from waimai.model.core.parts import ModelParts
from waimai.model.economics.regulation import lawful_prices
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.checks import Checker, DecisionError, Jobs
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.protocols import Policy
from waimai.model.market.quotes import LEAST_WORK_MIN, Quotes
from waimai.model.market.views import Outcomes
from waimai.model.memory import keep_large_blocks
from waimai.model.quests.followers import Asking, Followers
from waimai.model.quests.places import Places
from waimai.model.quests.progress import Progress
from waimai.model.quests.rider import Rider, swap_low_batteries
from waimai.model.roads.city import City

INSTANT_MIN = 1e-9  # A round comes this much after its minute, so it sees all that happens on the minute.


class Offered(NamedTuple):
    """A round's offers before they are answered. `felt` is the work as the couriers find it."""

    couriers: Ints
    orders: Ints
    routes: Ints
    price: Floats
    quotes: Quotes
    felt: Quotes
    felt_wage: Floats
    chance: Floats


class _AgentIds:
    def __getitem__(self, model: "Model") -> Iterator[int]:
        return model._agent_ids


# Mesa 3.3 counts agent ids in a class-level table keyed by model, which would keep every model alive for ever.
if isinstance(getattr(mesa.Agent, "_ids", None), dict):
    Courier._ids = Order._ids = _AgentIds()


class Model(mesa.Model):
    """`step()` plays one round with the policy. Its halves, `observe()` and `apply()`, let a caller be the policy.

    The clock is SimPy's; Mesa's own `time` and `steps` only count calls of `step()`.
    """

    def __init__(
        self,
        config: SimulationConfig,
        city: City,
        parts: ModelParts,
        policy: Policy | None = None,
        listed: Demand | Restaurants | None = None,
        listed_couriers: ListedCouriers | None = None,
    ) -> None:
        super().__init__(rng=config.seed)
        acceptance, base_pay, behaviour = parts.acceptance, parts.base_pay, parts.behaviour
        self.config, self.city, self.acceptance, self.policy = config, city, acceptance, policy
        self.minutes_to: Any = getattr(city.router.table, "data", city.router.table)
        self.clock = simpy.Environment()
        self.round = 0
        keep_large_blocks()
        self._agent_ids = itertools.count(1)
        self.log = Log(config.rules.bundle)
        self.book = OrderBook(draw_demand(config, city, listed), city.router, config)
        self.fleet, self.traffic = Fleet(config, city, listed_couriers), Traffic(config) or None
        self.quest = Progress(config, self.fleet) if config.quest.edges else None
        places = self._places = None
        if self.quest or config.battery.range_km:
            places = self._places = Places(config, city, self.fleet.node, restaurants_of(config, city, listed))
        self.followers = Followers(self, places, self.quest, behaviour) if places and self.quest else None
        self.couriers = [Rider(self, row, places) if places else Courier(self, row) for row in range(len(self.fleet))]
        self._boundary = Boundary(config, city.router, self.fleet, self.book, base_pay)
        self._outcomes = self._no_outcomes = _no_outcomes(config.rules.bundle)
        self._seen: tuple[Market, Ints] | None = None

    @property
    def world(self) -> SimulationConfig:
        """Another name for `config`."""
        return self.config

    @property
    def minute(self) -> float:
        """When the present round is."""
        return self.round * self.config.rules.dispatch_every

    def step(self) -> None:
        self.apply(self.decide())

    def observe(self) -> Market:
        """The present round's market."""
        return self._look()[0]

    def observed_couriers(self) -> Ints:
        """The true courier behind each row of the present market: for audits, and never for policies."""
        return self._look()[1]

    def decide(self) -> list[Offer | Move]:
        """Ask the policy about the present round."""
        if self.policy is None:
            raise WaimaiError("This model has no policy to step with. Drive it with observe() and apply().")
        market = self.observe()
        with plugin_error(self._culprit):
            try:
                if self.round == 0 and hasattr(self.policy, "reset"):
                    self.policy.reset()
                decisions = self.policy.dispatch(market)
                return list(decisions) if isinstance(decisions, Iterable) else decisions
            except DecisionError as error:
                raise WaimaiError(f"{self._culprit} {error}") from error

    def apply(self, decisions: Iterable[Offer | Move]) -> None:
        """Check the decisions, put the offers to the couriers, and run the clock to the next round.

        If one decision breaks the rules, none takes effect. After the last round every delivery is finished.
        """
        for situations, actions in self._play(decisions):
            actions[:] = self.followers.answer(situations)  # type: ignore[union-attr]

    def _play(self, decisions: Iterable[Offer | Move]) -> Asking:
        """`apply`, with a pause in which the followers of a quest decide."""
        market, who = self._look()
        try:
            jobs = Checker(market, exclusive=True).check(decisions)
        except DecisionError as error:
            raise WaimaiError(f"{self._culprit} made a bad decision. {error}") from None
        offered = self._offer(market, who, jobs) if len(jobs.price) else None
        if self.followers:
            yield from self.followers.ask(offered)
        self._outcomes = self._hear(offered) if offered else self._no_outcomes
        for row, node in jobs.moves:
            if not self.fleet.steering[who[row]]:
                self.couriers[who[row]].send(node)

        self.round, self._seen = self.round + 1, None
        self._run_clock()
        if self.minute >= self.config.end_min - INSTANT_MIN and not (self.book.status <= Status.OPEN.value).any():
            self.clock.run()
            self.running = False

    def roster(self) -> Market:
        """The whole fleet as it starts, in order and as if all shared: for whatever makes the couriers' choices."""
        chosen, self.fleet.choice[:] = self.fleet.choice.copy(), Choice.SHARE
        try:
            return self._boundary.market(0, self._no_outcomes, np.ones(len(self.fleet), bool))[0]
        finally:
            self.fleet.choice[:] = chosen

    def choose(self, choice: Ints) -> None:
        """Replace the fixed shares with a choice for each courier, before the first round."""
        if self.clock.now > 0:
            raise WaimaiError("Couriers choose before the first round. Call choose() before observe().")
        self.fleet.choice[:] = allowed_choices(np.asarray(choice), self.config.privacy.regime)

    @property
    def _culprit(self) -> str:
        name = "The caller" if self.policy is None else f"Policy {type(self.policy).__name__}"
        return f"{name}, at minute {self.minute:g},"

    def _look(self) -> tuple[Market, Ints]:
        if not self.running:
            raise WaimaiError("The run is over. Stop when model.running is False.")
        if self._seen is None:
            self._run_clock()
            self._seen = self._boundary.market(self.round, self._outcomes, self.fleet.online(self.minute))
        return self._seen

    def _run_clock(self) -> None:
        if self.clock.now < self.minute + INSTANT_MIN / 2:
            self.clock.run(until=self.minute + INSTANT_MIN)
            self.fleet.catch_up(self.city.router, self.minute)
            place_orders(self)
            if self.config.conditions.cancel_share:
                cancel_orders(self)
            if self.followers:
                self.followers.catch_up()
            if self._places and self.config.battery.range_km:
                swap_low_batteries(self, self._places)

    def _offer(self, market: Market, who: Ints, jobs: Jobs) -> Offered:
        config, couriers = self.config, who[jobs.courier_row]
        orders = np.where(jobs.order_rows >= 0, market.orders.id[jobs.order_rows], -1)
        quotes = market._quoter.jobs(jobs.courier_row, jobs.order_rows, jobs.routes)
        jobs = replace(jobs, price=lawful_prices(jobs.price, quotes.work_min, config.regulation))
        # The platform's quote fixes the pay, and the courier holds it against the work as it really is.
        felt = self._boundary.felt(quotes, market, who, jobs)
        overstated = np.maximum(quotes.work_min, LEAST_WORK_MIN) / np.maximum(felt.work_min, LEAST_WORK_MIN)
        wage = quotes.wage(jobs.price) * overstated
        chance = self._chance(self._proposals(market, couriers, felt, wage, jobs.price * quotes.base_pay))
        return Offered(couriers, orders, jobs.routes, jobs.price, quotes, felt, wage, chance)

    def _hear(self, offered: Offered) -> Outcomes:
        config, (couriers, orders, routes, price, quotes, felt, _, chance) = self.config, offered
        if config.rules.strict_shifts:
            picked_min = self.minute + felt._quoter.last_pickup_min(felt.courier_row, felt._order_rows, routes)
            chance = chance * (picked_min <= self.fleet.planned_end_min[couriers] + 1e-4)
        accepted, wage, pay = self.fleet.answer(couriers, chance), quotes.wage(price), price * quotes.base_pay
        self.fleet.move_means(couriers, informative_wage(wage, config), accepted, config.privacy.mean_step)
        self._assign(couriers[accepted], orders[accepted], routes[accepted], price[accepted])
        if self.quest:
            for row in couriers[~accepted].tolist():
                self.quest.record(row, REFUSED, self.minute)

        reward = np.where(accepted, quotes.reward(price), -config.reward.refusal)
        minute, work_min = np.full(len(couriers), self.minute), felt.work_min.astype(float)
        self.log.rounds.append(Offers(minute, couriers, orders, price, wage, work_min, pay, reward, accepted))
        return Outcomes(quotes.courier, orders.copy(), price.copy(), pay.copy(), accepted.copy())

    def _proposals(self, market: Market, couriers: Ints, felt: Quotes, wage: Floats, pay: Floats) -> Proposals:
        row, xy_km = felt.courier_row, self.city.roads.xy_km[self.fleet.node[couriers]]
        return Proposals(
            courier=couriers,
            reservation=self.fleet.reservation[couriers],
            wage=wage,
            pay=pay,
            work_min=felt.work_min.astype(float),
            pickup_min=felt.pickup_min,
            direct_km=felt.direct_km,
            dropoff_x_km=market.orders.dropoff_x_km[felt.order_row],
            dropoff_y_km=market.orders.dropoff_y_km[felt.order_row],
            x_km=xy_km[:, 0],
            y_km=xy_km[:, 1],
            speed=self.fleet.speed[couriers],
            load=market.couriers.load[row],
            route_left_min=felt._quoter.planned[1][row],
            horizon_left_min=np.full(len(row), market.horizon_min - market.minute),
        )

    def _chance(self, proposals: Proposals) -> Floats:
        name = f"Acceptance {type(self.acceptance).__name__}"
        with plugin_error(name):
            chance = np.broadcast_to(np.asarray(self.acceptance.chance(proposals), float), proposals.wage.shape)
        if not ((chance >= 0) & (chance <= 1)).all():
            raise WaimaiError(f"{name} gave a chance that is NaN or outside 0 to 1. Return probabilities.")
        return chance.copy()

    def _assign(self, couriers: Ints, orders: Ints, routes: Ints, price: Floats) -> None:
        self.fleet.replan(couriers, self.fleet.route_with(couriers, orders, routes))
        real: Bools = orders >= 0
        taken, job = orders[real], real.nonzero()[0]
        book, minute = self.book, self.minute
        book.status[taken], book.accepted_min[taken] = Status.ACCEPTED.value, minute
        book.courier[taken], book.price[taken] = couriers[job], price[job]
        if (
            self.config.rules.route == "trips"
        ):  # A trip's meals change hands together, so not before the last is accepted.
            book.collect_min[taken] = np.maximum(book.ready_min[taken], minute)
        for row in couriers.tolist():
            self.couriers[row].take_on(minute)


def _no_outcomes(bundle: int) -> Outcomes:
    return Outcomes(np.empty(0, int), np.empty((0, bundle), int), np.empty(0), np.empty(0), np.empty(0, bool))
