"""From a finished episode to what the two value networks should have said.

In each round a courier is credited with their marginal contribution to the round's total score, and so is an order.
A courier also gets whatever the ledger settles beyond what was expected of their jobs. So over an episode, their jobs
count exactly as the ledger booked them, in the warm-up and the cool-down too.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.model import Model
from waimai.model.market.market import Market
from waimai.policies.dispatch.value.assignment import Contributions, contributions
from waimai.policies.dispatch.value.courier_values import COURIER_FEATURES, value_unit
from waimai.policies.dispatch.value.gains import planned_costs
from waimai.policies.dispatch.value.order_values import AS_IT_IS, ORDER_FEATURES, WITHOUT_BEST
from waimai.policies.dispatch.value.policy import Round

DISCOUNT = 0.99  # For each minute. It keeps values bounded in a run of any length.
UNCHANGED_A_JOB = 3  # For each courier who takes a job, so many of the others become examples,
LEAST_UNCHANGED = 30  # and this many more.
IDLE_WEIGHT = 0.4  # Idle couriers are much alike, so they are drawn less often.
PRICED_KINDS = ("refusal", "logged_off")  # An offer's score has counted these already.


class Trace(NamedTuple):
    """One network's experience of an episode, in the unit of its outputs. The tables are [step, courier or order].

    Attributes:
        outputs: The network's answer for the state that the step's decisions left.
        errors: How much more the next step showed that state to be worth, or 0 where nothing is known.
        is_known: Where something is.
        cells: The flat indices of the cells that are examples.
        features: [example, feature].
    """

    outputs: Floats
    errors: Floats
    is_known: Bools
    cells: Ints
    features: Floats


class CourierRecorder:
    """Follows every courier through an episode. It knows who is behind a withholder's id, which the policy does not."""

    def __init__(self, model: Model, lateness: float, rng: np.random.Generator) -> None:
        self._model = model
        self._lateness = lateness
        self._rng = rng
        self._unit = 1.0
        # A row for each round, and a column for each courier of the fleet. NaN stands for one who is not online.
        self._before: list[Floats] = []  # Their value before the round's decisions.
        self._after: list[Floats] = []  # Their value just after them.
        self._planned_cost: list[Floats] = []
        self._expected: list[Floats] = []  # The reward that was expected of the job or the move that they accepted.
        self._revenue: dict[int, float] = {}  # Of each accepted order, by its id.
        self._cells: list[Ints] = [np.empty(0, int)]
        self._features: list[Floats] = [np.empty((0, COURIER_FEATURES), np.float32)]

    def add(self, market: Market, couriers: Ints, decided: Round, credit: Contributions, answers: "Answers") -> None:
        """Record a round. `couriers` are the true ones behind the market's rows."""
        self._unit = value_unit(market)
        features = decided.alone.features.copy()
        after = decided.alone.value.copy()
        expected = np.zeros(len(couriers))
        is_changed = np.zeros(len(couriers), bool)

        def take(courier_row: Ints, new_features: Floats, value: Floats, reward: Floats) -> None:
            features[courier_row] = new_features
            after[courier_row] = value
            expected[courier_row] = reward
            is_changed[courier_row] = True

        if jobs := decided.jobs:
            price = jobs.price.copy()
            price[decided.offered] = decided.price
            reward = jobs.unpaid_reward - jobs.curves.pay_cost(price)
            rows = decided.offered[answers.accepted]
            take(jobs.jobs.courier_row[rows], jobs.after.features[rows], jobs.after.value[rows], reward[rows])
            order_rows = jobs.jobs.order_rows[rows]
            taken = order_rows[order_rows >= 0]
            self._revenue.update(zip(market.orders.id[taken].tolist(), market.orders.revenue[taken], strict=True))
        if moves := decided.moves:
            rows = decided.moved[answers.went]
            take(moves.moves.courier_row[rows], moves.after.features[rows], moves.after.value[rows], moves.reward[rows])

        examples = self._draw_examples(is_changed, market.couriers.idle)
        self._cells.append(len(self._after) * len(self._model.fleet) + couriers[examples])
        self._features.append(features[examples])
        planned_cost = planned_costs(market, decided.alone, self._lateness)
        self._append(couriers, decided.alone.value + credit.courier, after, planned_cost, expected)

    def skip(self) -> None:
        """Record a round with nobody online."""
        self._append(np.empty(0, int), *np.empty((4, 0)))

    def trace(self) -> Trace:
        """What was recorded, once the episode is over."""
        model = self._model
        after = np.array(self._after)
        next_before = np.vstack([self._before[1:], np.full(len(model.fleet), np.nan)])
        surprise = self._surprises()

        # Whatever is settled after a courier's last round belongs to that round.
        is_last = np.isnan(next_before)
        surprise_from_here = surprise[::-1].cumsum(axis=0)[::-1]
        discount = DISCOUNT**model.config.rules.dispatch_every
        errors = np.where(is_last, surprise_from_here, surprise + discount * next_before) - after

        # The cost of logging off is in the offer's score, so it must not be charged to the state as well.
        has_logged_off = model.fleet.logged_off_min <= self._minutes()[:, None]
        is_known = ~np.isnan(after) & ~has_logged_off
        cells = np.concatenate(self._cells)
        return _trace(after / self._unit, errors / self._unit, is_known, cells, np.concatenate(self._features))

    def _surprises(self) -> Floats:
        """[round, courier]: how much better their jobs stand at the next round than was expected in this one.

        A job stands at what the ledger has booked for it, plus the revenue and less the costs still to come.
        """
        model = self._model
        planned_cost = np.nan_to_num(self._planned_cost)
        surprise = planned_cost - np.nan_to_num(self._expected)
        surprise[:-1] -= planned_cost[1:]

        ledger = model.ledger
        entries = ledger.entries()
        is_priced = np.isin(entries["kind"], [ledger.kinds.index(kind) for kind in PRICED_KINDS])
        entries = entries[(entries["courier"] >= 0) & ~entries["for_time"] & ~is_priced]
        amount = entries["amount"] * np.where(entries["kind"] == ledger.kinds.index("late"), self._lateness, 1)
        np.add.at(surprise, (self._round_at(entries["minute"]), entries["courier"]), amount)

        book = model.book
        orders = np.array(list(self._revenue), int)
        revenue = np.array(list(self._revenue.values()))
        offered_min = model.log.offers().minute[book.offer[orders]]
        ended_min = np.fmin(book.delivered_min[orders], book.cancelled_min[orders])
        np.add.at(surprise, (self._round_at(offered_min), book.courier[orders]), revenue)
        np.add.at(surprise, (self._round_at(ended_min), book.courier[orders]), -revenue)
        return surprise

    def _minutes(self) -> Floats:
        return np.arange(len(self._after)) * self._model.config.rules.dispatch_every

    def _round_at(self, minute: Floats) -> Ints:
        """The last round at or before each moment."""
        return self._minutes().searchsorted(minute, side="right") - 1

    def _append(self, couriers: Ints, *columns: Floats) -> None:
        for table, column in zip((self._before, self._after, self._planned_cost, self._expected), columns, strict=True):
            table.append(np.full(len(self._model.fleet), np.nan))
            table[-1][couriers] = column

    def _draw_examples(self, is_changed: Bools, is_idle: Bools) -> Ints:
        """The rows of all the couriers whom the round changed, and of a sample of the others."""
        weight = np.where(is_idle, IDLE_WEIGHT, 1.0)
        count = UNCHANGED_A_JOB * is_changed.sum() + LEAST_UNCHANGED
        return np.flatnonzero(is_changed | (self._rng.random(len(weight)) < count * weight / weight.sum()))


class Answers(NamedTuple):
    """Whether each of a round's offers was accepted, and whether each of its moves was made."""

    accepted: Bools
    went: Bools


class _Waited(NamedTuple):
    """The open orders of one round, a row each. Values are in the unit of the network's outputs."""

    order: Ints
    before: Floats  # Its value before the round's decisions.
    after: Floats  # Its value just after them, or NaN if it was accepted or has no tries left.
    outputs: Floats
    features: Floats


class OrderRecorder:
    """Follows every order through the rounds in which it is weighed."""

    def __init__(self) -> None:
        no_rows = np.empty(0)
        self._rounds = [_Waited(np.empty(0, int), no_rows, no_rows, no_rows, np.empty((0, ORDER_FEATURES), np.float32))]

    def add(self, market: Market, decided: Round, credit: Contributions, answers: Answers) -> None:
        """Record a round."""
        waiting = decided.waiting
        if waiting is None:
            return
        every_order = np.arange(len(market.orders))
        variant = np.full(len(every_order), AS_IT_IS)
        waits = waiting.tries_left > 0
        if decided.jobs:
            offers = decided.jobs.jobs.take(decided.offered)
            offer, member = (offers.order_rows >= 0).nonzero()
            order = offers.order_rows[offer, member]
            waits[order[answers.accepted[offer]]] = False
            if not market.rules.offer_again:
                variant[order[waiting.best_courier[order] == offers.courier_row[offer]]] = WITHOUT_BEST

        unit = value_unit(market)
        before = (waiting.value[AS_IT_IS] + credit.item[every_order]) / unit
        cell = (variant, every_order)
        after = np.where(waits, waiting.value[cell] / unit, np.nan)
        self._rounds.append(_Waited(market.orders.id, before, after, waiting.outputs[cell], waiting.features[cell]))

    def trace(self) -> Trace:
        """What was recorded. An order's steps are counted from the first round in which it was weighed."""
        rows = _Waited._make(map(np.concatenate, zip(*self._rounds, strict=True)))
        by_order = rows.order.argsort(kind="stable")
        rows = _Waited._make(column[by_order] for column in rows)
        _, first_row, order = np.unique(rows.order, return_index=True, return_inverse=True)
        step = np.arange(len(order)) - first_row[order]

        def as_table(column: Floats) -> Floats:
            table = np.full((step.max(initial=0) + 2, len(first_row)), np.nan)
            table[step, order] = column
            return table

        errors = as_table(rows.before)[1:] - as_table(rows.after)[:-1]
        cells = step * len(first_row) + order
        return _trace(as_table(rows.outputs)[:-1], errors, ~np.isnan(errors), cells, rows.features)


def credit_of(market: Market, decided: Round) -> Contributions:
    """What each courier and each order contributes to a round, by its scores before any exploration."""
    options = decided.options(market)
    lost_with_courier = np.zeros(len(options.score))
    if decided.jobs:
        lost_with_courier[: len(decided.jobs.score)] = decided.jobs.lost_with_courier
    return contributions(options, len(market.couriers), 2 * len(market.orders), lost_with_courier)


def _trace(outputs: Floats, errors: Floats, is_known: Bools, cells: Ints, features: Floats) -> Trace:
    """Leave out whatever is not known."""
    is_example = is_known.ravel()[cells]
    known_outputs = np.where(is_known, outputs, 0).astype(np.float32)
    known_errors = np.where(is_known, errors, 0).astype(np.float32)
    return Trace(known_outputs, known_errors, is_known, cells[is_example], features[is_example])
