"""One round of `value`.

    score(job) = its reward + V(courier just after it) − V(courier left alone) − W(its orders left waiting)

The policy holds no network. It yields queries, so that training can answer many episodes in one forward pass.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.protocols import Pricer
from waimai.policies.dispatch.jobs import RoutedJobs
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.dispatch.rule import reset_parts, show_round, tell_of_offers
from waimai.policies.dispatch.value.assignment import Options, choose
from waimai.policies.dispatch.value.candidates import JobFinder, possible_moves
from waimai.policies.dispatch.value.courier_values import CourierValuer, CourierValues, value_unit
from waimai.policies.dispatch.value.densities import Densities
from waimai.policies.dispatch.value.gains import JobGains, ask_gains
from waimai.policies.dispatch.value.order_values import AS_IT_IS, OrderValues, ask_order_values
from waimai.policies.dispatch.value.partners import find_partners
from waimai.policies.dispatch.value.scores import JobScorer, ScoredJobs, ScoredMoves, courier_sample, score_moves
from waimai.policies.dispatch.value.settings import ValueSettings
from waimai.policies.rl.queries import Asking

PRICED_WITHIN = 0.15  # A job is priced if it is no further than this from being worth offering, in `value_unit`s.
PRICED_IN_TRAINING = 0.5  # There a near miss also bears on the credit of the courier who gets the order.

# Exploration, in training.
WAITING_NOISE = 0.03  # The deviation of the noise on each order's W, in `value_unit`s.
EXPLORED_PRICES = 0.2  # The share of the offers whose price is varied.
EXPLORED_MOVES = 0.003  # The share of the possible moves that are made whatever they score.


class Round(NamedTuple):
    """All that was weighed in a round, and what was decided. Training learns from it.

    Attributes:
        alone: Each courier, if left alone. Outside training, it has only those on whom the decisions depend.
        waiting: Each open order, if it waits. None where there was no job to weigh.
        jobs: The jobs that might have been offered, if any.
        moves: The moves that might have been made, if any.
        offered: The rows of `jobs` that are offered.
        price: Their prices.
        moved: The rows of `moves` that are made.
    """

    alone: CourierValues
    waiting: OrderValues | None = None
    jobs: ScoredJobs | None = None
    moves: ScoredMoves | None = None
    offered: Ints = np.empty(0, int)
    price: Floats = np.empty(0)
    moved: Ints = np.empty(0, int)

    def options(self, market: Market) -> Options:
        """The jobs and then the moves, for `assignment.py`. There are twice as many items as orders."""
        parts = [Options(np.empty(0, int), np.empty((0, market.rules.bundle), int), np.empty(0))]
        if self.jobs:
            parts.append(Options(self.jobs.jobs.courier_row, self.jobs.jobs.order_rows, self.jobs.score))
        if self.moves:
            moves = self.moves.moves
            places = np.full((len(moves.order_row), market.rules.bundle), -1)
            places[:, 0] = len(market.orders) + moves.order_row
            parts.append(Options(moves.courier_row, places, self.moves.score))
        return Options._make(map(np.concatenate, zip(*parts, strict=True)))

    def decisions(self, market: Market) -> list[Offer | Move]:
        """The offers, and then the moves."""
        decisions: list[Offer | Move] = []
        if self.jobs:
            decisions += self.jobs.jobs.take(self.offered).offers(market, self.price)
        if self.moves:
            couriers = market.couriers.id[self.moves.moves.courier_row[self.moved]]
            restaurants = market.orders.pickup_node[self.moves.moves.order_row[self.moved]]
            decisions += map(Move, couriers.tolist(), restaurants.tolist(), self.moves.price[self.moved].tolist())
        return decisions


class ValueDispatcher:
    """Decides the rounds of one run.

    Args:
        settings: The policy's keys.
        pricer: What sets the prices, or None for the pricing network.
        market: The run's first round that has couriers.
        exploration: In training, the generator by which decisions are varied at random.

    Attributes:
        history: The platform's memory of its offers.
    """

    def __init__(
        self,
        settings: ValueSettings,
        pricer: Pricer | None,
        market: Market,
        exploration: np.random.Generator | None = None,
    ) -> None:
        self.settings = settings
        self.pricer = pricer
        self.exploration = exploration
        self.history = OfferHistory(market)
        self._densities = Densities(market)
        reset_parts(pricer)

    def decide(self, market: Market) -> Asking[Round]:
        """Weigh a round that has couriers, and choose its offers and moves."""
        self.history.update(market)
        self._densities.update(market)
        show_round(self.pricer, market)
        valuer = self._valuer(market)
        if not len(market.orders) or not market.couriers.available.any():
            return Round((yield from self._left_alone(valuer)))

        finder = JobFinder(market, self.settings, valuer.reservation)
        singles = finder.singles()
        can_move = market.rules.moves and "moves" not in self.settings.without
        moves = possible_moves(market) if can_move else None
        candidates = [singles.jobs.courier_row, moves.courier_row] if moves else [singles.jobs.courier_row]
        alone = yield from self._left_alone(valuer, *candidates)

        waiting = jobs = scored_moves = None
        if len(singles.quotes):
            waiting, jobs = yield from self._weigh_jobs(valuer, alone, finder, singles)
        if moves:
            scored_moves = yield from score_moves(valuer, alone, moves)
        return self._choose(market, Round(alone, waiting, jobs, scored_moves))

    def _valuer(self, market: Market) -> CourierValuer:
        return CourierValuer(market, self._densities, self.history.reservation(market))

    def _left_alone(self, valuer: CourierValuer, *candidates: Ints) -> Asking[CourierValues]:
        """Training learns from every courier. A decision needs only the rows of its candidates, and a sample."""
        is_needed = np.full(len(valuer.market.couriers), self.exploration is not None)
        for rows in (courier_sample(valuer.market), *candidates):
            is_needed[rows] = True
        return valuer.left_alone(np.flatnonzero(is_needed))

    def _weigh_jobs(
        self, valuer: CourierValuer, alone: CourierValues, finder: JobFinder, singles: RoutedJobs
    ) -> Asking[tuple[OrderValues, ScoredJobs]]:
        market = valuer.market
        settings = self.settings
        scorer = JobScorer(valuer, self.history, settings, self.pricer)
        partners = find_partners(market)

        def gains_of(jobs: RoutedJobs) -> Asking[JobGains]:
            return ask_gains(jobs, valuer, alone, partners, scorer.usual_price, settings.lateness)

        least_surplus = -(PRICED_WITHIN if self.exploration is None else PRICED_IN_TRAINING) * valuer.unit
        gains = yield from gains_of(singles)
        waiting = yield from ask_order_values(valuer, alone, partners, gains)
        surplus = gains.surplus(waiting.value[AS_IT_IS])
        # Each order's best job is priced in any case, so that an explanation has one to show for an order that waits.
        is_best = gains.jobs.courier_row == waiting.best_courier[gains.jobs.order_rows[:, 0]]
        priced = gains.take(np.flatnonzero(is_best | (surplus > least_surplus)))

        if market.rules.bundle > 1 and "bundles" not in settings.without:
            bundles = finder.bundles(singles.jobs, surplus, partners, waiting.value[AS_IT_IS], valuer.unit)
            if len(bundles.quotes):
                gains = yield from gains_of(bundles)
                surplus = gains.surplus(waiting.value[AS_IT_IS])
                priced = JobGains.join([priced, gains.take(np.flatnonzero(surplus > least_surplus))])
        return waiting, (yield from scorer.score(priced, alone, waiting))

    def _choose(self, market: Market, weighed: Round) -> Round:
        options = weighed.options(market)
        job_count = len(weighed.jobs.score) if weighed.jobs else 0
        if self.exploration is not None:
            options = _explored(market, options, job_count, self.exploration)
        chosen = choose(options, 2 * len(market.orders))
        offered = chosen[chosen < job_count]
        decided = weighed._replace(offered=offered, moved=chosen[chosen >= job_count] - job_count)
        if not weighed.jobs:
            return decided

        curves = weighed.jobs.curves
        price = weighed.jobs.price
        if self.exploration is not None and self.pricer is None:
            is_varied = self.exploration.random(len(price)) < EXPLORED_PRICES
            price = np.where(is_varied, curves.explore(price, self.exploration), price)
        self.history.record(market, curves.quotes, curves.features, offered)
        tell_of_offers(self.pricer, market, curves.quotes, offered)
        return decided._replace(price=price[offered])


def _explored(market: Market, options: Options, job_count: int, rng: np.random.Generator) -> Options:
    """Make orders wait a little more or less, and make a few moves at random."""
    unit = value_unit(market)
    noise = np.append(WAITING_NOISE * unit * rng.standard_normal(len(market.orders)), 0)  # The padding finds the 0.
    score = options.score.copy()
    score[:job_count] += noise[options.items[:job_count]].sum(axis=1)
    is_made = rng.random(len(score) - job_count) < EXPLORED_MOVES
    score[job_count:][is_made] = WAITING_NOISE * unit
    return options._replace(score=score)
