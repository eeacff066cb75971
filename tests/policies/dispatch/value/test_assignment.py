"""Choosing a round's decisions, and each one's contribution, against brute force."""

from itertools import product

import numpy as np
import pytest

from waimai.policies.dispatch.ranking import best_in_groups, least_in_rows, nearest_points
from waimai.policies.dispatch.value.assignment import Options, choose, contributions

COURIERS = 4
ITEMS = 5


def options_of(*rows):
    """Each row is a courier, their items and the score."""
    couriers, items, scores = zip(*rows, strict=True)
    padded = [[*members, -1, -1][:3] for members in items]
    return Options(np.array(couriers), np.array(padded), np.array(scores, float))


def random_options(seed, bundles):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in product(range(COURIERS), range(ITEMS)) if rng.random() < 0.6]
    rows = [(courier, [item], rng.uniform(-1, 4)) for courier, item in pairs]
    for _ in range(bundles):
        items = rng.choice(ITEMS, rng.integers(2, 4), replace=False)
        rows.append((rng.integers(COURIERS), items, rng.uniform(0, 9)))
    return options_of(*rows)


def best_total(options, without_courier=-1, without_item=-2):
    is_allowed = (options.courier_row != without_courier) & (options.items != without_item).all(axis=1)
    choices = [[None, *np.flatnonzero(is_allowed & (options.courier_row == courier))] for courier in range(COURIERS)]
    best = 0.0
    for choice in product(*choices):
        rows = [row for row in choice if row is not None]
        items = [item for item in options.items[rows].ravel() if item >= 0]
        if len(items) == len(set(items)):
            best = max(best, options.score[rows].sum())
    return best


@pytest.mark.parametrize("seed", range(8))
def test_without_bundles_the_choice_is_the_best_and_contributions_are_marginal(seed):
    options = random_options(seed, bundles=0)
    total = best_total(options)
    assert options.score[choose(options, ITEMS)].sum() == pytest.approx(total, abs=1e-4)

    found = contributions(options, COURIERS, ITEMS, np.zeros(len(options.score)))
    of_couriers = [total - best_total(options, without_courier=courier) for courier in range(COURIERS)]
    of_items = [total - best_total(options, without_item=item) for item in range(ITEMS)]
    assert found.courier == pytest.approx(of_couriers, abs=1e-4)
    assert found.item == pytest.approx(of_items, abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_no_two_choices_share_a_courier_or_an_order_and_each_is_worthwhile(seed):
    options = random_options(seed, bundles=6)
    chosen = choose(options, ITEMS)
    items = options.items[chosen][options.items[chosen] >= 0]
    assert len(chosen) == len(set(options.courier_row[chosen])) > 0
    assert len(items) == len(set(items))
    assert (options.score[chosen] > 0).all()


@pytest.mark.parametrize(("bundle_score", "expected"), [(4.9, [0, 1]), (5.1, [2])])
def test_a_bundle_is_chosen_only_if_it_beats_its_orders_apart(bundle_score, expected):
    options = options_of((0, [0], 2), (1, [1], 3), (2, [0, 1], bundle_score))
    assert sorted(choose(options, 2)) == expected


def test_a_bundles_courier_contributes_what_it_adds_to_the_orders_apart():
    options = options_of((0, [0], 2), (1, [1], 3), (2, [0, 1], 7))
    found = contributions(options, 3, 2, np.zeros(3))
    assert found.courier == pytest.approx([0, 0, 2])
    assert found.item == pytest.approx([7 - 3, 7 - 2])


def test_the_best_of_each_group_come_first_and_the_rest_is_padding():
    best = best_in_groups(np.array([0, 2, 0, 0]), np.array([1.0, 5, 3, 2]), 3, 2)
    assert best.tolist() == [[2, 3], [-1, -1], [1, -1]]


@pytest.mark.parametrize("count", [1, 7, 50, 60])
def test_the_least_of_each_row_are_those_that_a_stable_sort_puts_first(count):
    table = np.random.default_rng(0).exponential(2, (40, 50)).round(1)  # With zeros, and many ties.
    expected = table.argsort(kind="stable")[:, :count]
    assert np.sort(least_in_rows(table, count)).tolist() == np.sort(expected).tolist()


def test_the_nearest_points_are_those_of_all_distances():
    origins_km, points_km = np.random.default_rng(0).uniform(-20, 20, (2, 2, 30))
    km = np.hypot(*(origins_km[:, :, None] - points_km[:, None, :]))
    assert np.sort(nearest_points(origins_km, points_km, 5)).tolist() == np.sort(km.argsort()[:, :5]).tolist()
