import itertools

import numpy as np
import pytest
from support import A, B, C, D, E, finish, street_model

import waimai
from waimai.policies.dispatch.matching import match

COOKING = {"demand__preparation_min": 15, "demand__preparation_shape": 1e9, "reward__pay": 1, "reward__lost": 10}


@pytest.mark.parametrize("seed", range(20))
def test_the_matching_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=rng.integers(1, 5, 2))
    score[rng.random(score.shape) < 0.2] = -np.inf
    couriers, orders = score.shape
    best = max(
        sum(score[courier, order] for courier, order in enumerate(taken) if order < orders)
        for taken in itertools.permutations(range(orders + couriers), couriers)
    )
    assert score[match(score)].sum() == pytest.approx(best)


def test_nearest_minimises_the_total_where_greed_would_not(tmp_path):
    tables = finish(street_model(tmp_path, [(0, B, A), (0, D, E)], start=(C, A)))
    assert tables.orders.courier.tolist() == [1, 0]


def test_myopic_takes_the_richer_order_and_nearest_the_closer(tmp_path):
    def served(policy):
        model = street_model(
            tmp_path, [(0, A, B), (0, B, E)], couriers__capacity=1, rules__lost_after_min=1, policy__name=policy
        )
        return finish(model).orders.query("status == 'delivered'").pickup_node.tolist()

    assert (served("nearest"), served("myopic")) == ([A], [B])


@pytest.mark.parametrize(("lost", "status"), [(0, "lost"), (10, "delivered")])
def test_myopic_takes_a_losing_order_only_to_avoid_a_greater_loss(tmp_path, lost, status):
    model = street_model(tmp_path, [(0, E, D)], policy__name="myopic", reward__pay=1, reward__lost=lost)
    assert finish(model).orders.status[0] == status


def test_holding_does_not_pay_a_courier_to_wait_at_the_counter(tmp_path):
    myopic, holding = (
        finish(street_model(tmp_path, [(0, B, D)], policy__name=name, **COOKING)) for name in ("myopic", "holding")
    )
    assert myopic.offers.pay[0] == pytest.approx(21, abs=0.01)
    assert holding.offers.pay[0] == pytest.approx(9, abs=0.01)
    assert holding.orders.status[0] == "delivered"


def test_personal_prices_follow_sharers_and_are_flat_for_withholders():
    def offers(pricer):
        settings = {"policy.pricer": pricer, "privacy.withhold": 0.5, "couriers.count": 60, "reward.pay": 1}
        result = waimai.run("tiny", "nearest", settings=settings)
        return result.offers.merge(result.couriers, on="courier")

    flat, personal = offers("flat"), offers("personal")
    assert flat.price.nunique() == 1
    assert personal.query("choice == 'withhold'").price.to_numpy() == pytest.approx(flat.price[0])
    sharers = personal.query("choice == 'share'")
    assert sharers.price.corr(sharers.reservation) > 0.95
    assert sharers.price.mean() < flat.price[0]


@pytest.mark.parametrize("regime", ["consent", "ban"])
def test_pricers_offset_base_pay_for_sharers_and_withholders_alike_down_to_the_least_price(regime):
    def offers(per_minute, **policy):
        return waimai.run(
            "tiny", "nearest", settings={"privacy.regime": regime, "pay.per_minute": per_minute, "policy": policy}
        ).offers

    assert offers(0.8).pay.sum() == pytest.approx(offers(1).pay.sum(), rel=1e-4)
    assert offers(2).price.to_numpy() == pytest.approx(0.8)
    assert offers(1.1, least_price=1).price.min() >= 1
    assert set(offers(2, price=1.05).price) == {1.05}


class FailingMatcher:
    def score(self, market, quotes, price):
        return 1 / 0


class FailingPlanner:
    def propose(self, market):
        return 1 / 0


@pytest.mark.parametrize("part", [FailingMatcher, FailingPlanner])
def test_an_error_names_the_users_part_and_its_pricer(part):
    with pytest.raises(waimai.WaimaiError, match=f"^Policy {part.__name__} with Personal, at minute .* ZeroDivision"):
        waimai.run("tiny", part)
