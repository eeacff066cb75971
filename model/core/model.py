"""The Mesa model: one market, advanced a round at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import simpy

from waimai.model.arrays import Ints
from waimai.model.behaviour.answers import AnswerDraws
from waimai.model.behaviour.conditions import Traffic
from waimai.model.behaviour.customer_demand import CustomerDemand
from waimai.model.behaviour.demand import Demand, Restaurants, restaurants_of
from waimai.model.behaviour.demand_process import demand_process
from waimai.model.behaviour.remoteness import Remoteness
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.agenda import Agenda
from waimai.model.core.bookkeeping import Bookkeeper
from waimai.model.core.boundary import Boundary
from waimai.model.core.courier import Courier, Service
from waimai.model.core.fleet import Choice, Fleet, ListedCouriers, allowed_choices
from waimai.model.core.hooks import RoundHook
from waimai.model.core.log import Log
from waimai.model.core.moves import answer_moves
from waimai.model.core.offers import answer_offers, make_offers, no_outcomes
from waimai.model.core.order_book import OrderBook, Status
from waimai.model.core.orders import cancel_orders, lose_orders, place_orders
from waimai.model.core.parts import ModelParts
from waimai.model.core.refusals import Refusals
from waimai.model.core.registry import LazyRegistry
from waimai.model.core.shifts import start_later_shifts
from waimai.model.economics.economics import Economics
from waimai.model.economics.ledger import Ledger
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market.checks import check_round
from waimai.model.market.decision_errors import DecisionError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.protocols import Policy
from waimai.model.memory import keep_large_blocks
from waimai.model.roads.city import City

INSTANT_MIN = 1e-9  # A round comes this much after its minute, so it sees all that happens on the minute.

Hook = TypeVar("Hook", bound=RoundHook)


class Model(LazyRegistry):
    """A food-delivery market. `step()` plays one round with the policy.

    Its halves, `observe()` and `apply()`, let a caller be the policy. The clock is SimPy's; Mesa's own `time` and
    `steps` only count calls of `step()`.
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
        """`listed` holds the user's orders or restaurants, and `listed_couriers` their couriers. The rest is drawn."""
        super().__init__(config.seed)
        keep_large_blocks()
        self.config = config
        self.city = city
        self.policy = policy
        self.acceptance = parts.acceptance
        self.answer_draws = AnswerDraws(config)
        self.refusals = Refusals()
        self.economics = Economics(config, parts.base_pay, parts.components, parts.law)
        self.traffic = Traffic(config) or None
        self.minutes_to = city.router.cells
        self.clock = simpy.Environment()
        self.service = Service.of(config)
        self.round = 0
        self.log = Log(config.rules.bundle)
        self._listed = listed
        lists_cancellations = isinstance(listed, Demand) and listed.cancelled_min is not None
        self._has_cancellations = bool(config.conditions.cancel_share) or lists_cancellations

        make_demand = CustomerDemand if config.customers.enabled else demand_process
        self.demand = make_demand(config, city, listed, parts.demand_response)
        self.book = OrderBook(self.demand.known_orders(), city.router, config)
        self.fleet = Fleet(config, city, listed_couriers)
        self.hooks = [hook for make_hooks in parts.hooks for hook in make_hooks(self)]
        self.couriers: list[Courier] = []
        self.agenda = Agenda(self.clock, self.couriers, len(self.fleet))
        self.couriers.extend(Courier(self, row) for row in range(len(self.fleet)))
        self.clock.timeout(0).callbacks.append(self._start_shifts)
        if len(self.fleet.later_shifts.courier):
            self.clock.process(start_later_shifts(self))

        self.boundary = Boundary(config, city.router, self.fleet, self.book, self.economics, self.demand, self.refusals)
        self.bookkeeper = Bookkeeper(self)
        self._outcomes = self._no_outcomes = no_outcomes(config.rules.bundle)
        self._observation: tuple[Market, Ints] | None = None

    @property
    def minute(self) -> float:
        """When the present round is, in minutes on the run's clock."""
        return self.round * self.config.rules.dispatch_every

    @property
    def ledger(self) -> Ledger:
        """The platform's accounts, up to the present round."""
        return self.bookkeeper.settle()

    @cached_property
    def restaurants(self) -> Restaurants:
        """Where orders come from, and in what proportions."""
        return restaurants_of(self.config, self.city, self._listed)

    @cached_property
    def remoteness(self) -> Remoteness:
        """How far each place is from the restaurants."""
        return Remoteness(self.city.roads, self.restaurants)

    def hook(self, kind: type[Hook]) -> Hook | None:
        """Return this run's round hook of a class, or None if it has none.

        Args:
            kind: The hook's class, such as `Batteries`.
        """
        return next((hook for hook in self.hooks if isinstance(hook, kind)), None)

    def step(self) -> None:
        """Play one round with the model's policy."""
        self.apply(self.decide())

    def observe(self) -> Market:
        """Return what the platform may see in the present round."""
        market, _ = self._observe()
        return market

    def observed_couriers(self) -> Ints:
        """Return the true courier behind each row of the present market: for audits, and never for policies."""
        _, couriers = self._observe()
        return couriers

    def decide(self) -> list[Offer | Move]:
        """Ask the policy about the present round, and return its decisions without applying them."""
        if self.policy is None:
            raise WaimaiError("This model has no policy to step with. Drive it with observe() and apply().")
        market = self.observe()
        with plugin_error(self._decider):
            try:
                if self.round == 0 and hasattr(self.policy, "reset"):
                    self.policy.reset()
                decisions = self.policy.dispatch(market)
                return list(decisions) if isinstance(decisions, Iterable) else decisions
            except DecisionError as error:
                raise WaimaiError(f"{self._decider} {error}") from error

    def apply(self, decisions: Iterable[Offer | Move]) -> None:
        """Check the decisions, put the offers to the couriers, and run the clock to the next round.

        After the last round every delivery is finished, and `running` is False.

        Args:
            decisions: The round's offers and moves. If one breaks the rules, none takes effect.
        """
        for _ in self.play_round(decisions):
            pass

    def play_round(self, decisions: Iterable[Offer | Move]) -> Iterator[Any]:
        """As `apply`, but yields wherever a hook pauses the round, so that the caller can step in.

        Args:
            decisions: The round's offers and moves.
        """
        market = self.observe()
        try:
            jobs, moves = check_round(market, decisions)
        except DecisionError as error:
            raise WaimaiError(f"{self._decider} made a bad decision. {error}") from None

        offers = make_offers(self, jobs) if len(jobs.price) else None
        for hook in self.hooks:
            yield from hook.before_answers(offers)
        self._outcomes = answer_offers(self, offers) if offers else self._no_outcomes
        if moves:
            self._outcomes = replace(self._outcomes, refused_moves=answer_moves(self, moves))
        self._next_round()

    def roster(self) -> Market:
        """Return the whole fleet as it starts, in order and as if all shared: for what makes the couriers' choices."""
        choice = self.fleet.choice.copy()
        self.fleet.choice[:] = Choice.SHARE
        try:
            market, _ = self.boundary.market(0, self._no_outcomes, np.ones(len(self.fleet), bool))
        finally:
            self.fleet.choice[:] = choice
        return market

    def choose(self, choice: Ints) -> None:
        """Replace the scenario's fixed shares with a choice for each courier, before the first round.

        Args:
            choice: For each courier, 0 to share their data, 1 to withhold it or 2 to stay home.
        """
        if self.clock.now > 0:
            raise WaimaiError("Couriers choose before the first round. Call choose() before observe().")
        self.fleet.choice[:] = allowed_choices(np.asarray(choice), self.config.privacy.regime)

    @property
    def _decider(self) -> str:
        """Who is deciding, as an error message begins."""
        if self.policy is None:
            return f"The caller, at minute {self.minute:g},"
        name = getattr(self.policy, "_name_in_errors", type(self.policy).__name__)
        return f"Policy {name}, at minute {self.minute:g},"

    def _start_shifts(self, _: simpy.Event) -> None:
        for courier in self.couriers:
            courier.start_shift()

    def _observe(self) -> tuple[Market, Ints]:
        if not self.running:
            raise WaimaiError("The run is over. Stop when model.running is False.")
        if self._observation is None:
            self._run_to_round()
            self._observation = self.boundary.market(self.round, self._outcomes, self.fleet.online(self.minute))
        return self._observation

    def _next_round(self) -> None:
        self.round += 1
        self._observation = None
        self._run_to_round()
        demand_has_stopped = self.minute >= self.config.end_min - INSTANT_MIN and not self.demand.has_more()
        if demand_has_stopped and not (self.book.status <= Status.OPEN.value).any():
            self.clock.run()
            self.running = False
        if self.economics.plugins:
            self.bookkeeper.settle()  # A mistake in a user's component should not wait for the end of the run.

    def _run_to_round(self) -> None:
        """Run the clock to the present round, unless it is there already."""
        if self.clock.now >= self.minute + INSTANT_MIN / 2:
            return
        self.clock.run(until=self.minute + INSTANT_MIN)
        self.fleet.catch_up(self.city.router, self.minute)
        lose_orders(self)
        place_orders(self)
        if not self.config.rules.offer_again:
            self.refusals.keep_only(self.book.status == Status.OPEN.value)
        if self._has_cancellations:
            cancel_orders(self)
        for hook in self.hooks:
            hook.before_round()
