"""The pricing network's curves, what it may know, and the pricer `learned`."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from support import A, B, D, finish, street_model

import waimai
from waimai import Offer, WaimaiError
from waimai.policies.dispatch.pricing.curves import OfferCurves
from waimai.policies.dispatch.pricing.examples import PricingExamples, pricing_examples
from waimai.policies.dispatch.pricing.features import COLUMN, FEATURES, job_features
from waimai.policies.dispatch.pricing.formulas import OUTPUTS, curve_parameters
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.dispatch.pricing.learner import PricingLearner
from waimai.policies.dispatch.pricing.network import PricingNetwork
from waimai.policies.rl.devices import CPU, torch_seed, torch_threads
from waimai.policies.rl.weights import write_tensors
from waimai.scenarios.loading.scenario import prepare_scenario

LIFELIKE = {
    "couriers": {"acceptance": "utility", "steepness": 10, "midpoint": 0.8, "patience_min": 8},
    "reward": {"pay": 1, "logged_off": 5, "refusal": 0.3, "per_order": 12},
    "privacy.cold_start": True,
}
LEARNED = {"policy.pricer": "learned"}


def new_model(settings):
    loaded = prepare_scenario("tiny", "nearest", settings=LEARNED | settings)
    return loaded.episode(0, policy=loaded.factory.make())


def curves_after_some_rounds(settings, noise=0.0):
    """The curves of every pair at minute 3, from outputs of 0 plus `noise`."""
    model = new_model(settings | {"couriers.count": 40, "demand.orders_per_hour": 400})
    for _ in range(3):
        model.step()
    market = model.observe()
    quotes = market.quotes()
    assert len(quotes) > 20
    features = job_features(model.policy.pricer.observe_round(market), market, quotes)
    outputs = np.random.default_rng(0).normal(0, noise, (len(quotes), OUTPUTS)).astype(np.float32)
    return OfferCurves(market, quotes, features, outputs)


@pytest.mark.parametrize("settings", [LIFELIKE, {}, {"couriers.acceptance": "threshold"}])
def test_for_any_outputs_more_pay_is_accepted_more_and_loses_fewer_couriers(settings):
    curves = curves_after_some_rounds(settings, noise=2.0)
    prices = np.linspace(0, 3, 100)
    chances = np.array([curves.chance(price) for price in prices])
    side_costs = np.array([curves.side_cost(price) for price in prices])
    assert np.diff(chances, axis=0).min() > -1e-5
    assert np.median(chances[-1] - chances[0]) > 0.9
    assert np.diff(side_costs, axis=0).max() <= 0
    assert side_costs.any() == (settings is LIFELIKE)


def test_an_untrained_network_gives_about_the_priors_curve():
    curves = curves_after_some_rounds({"privacy.regime": "ban"})
    for wage in (0.8, 0.9, 1.0, 1.1, 1.2):
        expected = curves.market.prior.curve.at(wage, np.linspace(0.85, 1.15, 200)).mean()
        assert curves.chance(curves.quotes.price_for(wage)) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("settings", [LIFELIKE, {"reward.price": 0.5}, LIFELIKE | {"regulation.price_floor": 1.1}])
def test_the_best_price_is_as_good_as_any_on_a_fine_grid(settings):
    curves = curves_after_some_rounds(settings, noise=0.3)
    quotes, market = curves.quotes, curves.market
    gain = 1.3 * (quotes.reward(0) - quotes.reward(1.2)) + 1

    def value(price):
        chance = curves.chance(price)
        pay_cost = quotes.reward(0) - quotes.reward(price)
        return chance * (gain - pay_cost) - curves.side_cost(price) - (1 - chance) * market.reward.refusal

    best = curves.best_price(gain)
    prices = np.linspace(max(market.regulation.price_floor, 0.5), 2.2, 500)
    assert best.min() >= market.regulation.price_floor
    assert curves.value(best, gain) == pytest.approx(value(best), abs=1e-4)
    assert value(best) == pytest.approx(np.max([value(price) for price in prices], axis=0), abs=0.01)


@pytest.mark.parametrize("settings", [LIFELIKE, LIFELIKE | {"customers.basket": 20, "customers.tip": 1}])
def test_prices_are_searched_on_the_curves_that_are_learned(settings):
    curves = curves_after_some_rounds(settings, noise=1.0)
    for price in np.linspace(0.1, 3, 12):
        log_wage = np.log(curves.quotes.wage(price))
        side_cost = curves.market.reward.logged_off * curves.parameters.log_off_hazard(np, log_wage)
        assert curves.chance(price) == pytest.approx(curves.parameters.chance(np, log_wage), abs=1e-4)
        assert curves.side_cost(price) == pytest.approx(side_cost, rel=1e-3, abs=1e-5)


def test_learning_recovers_known_curves():
    rng = np.random.default_rng(0)
    count = 20_000
    features = np.zeros((count, len(FEATURES)), np.float32)
    known = {"log_scale": np.log(0.1), "log_half_width": np.log(0.1), "work": 1, "couriers_log_off": 1}
    for name, value in known.items():
        features[:, COLUMN[name]] = value
    remote = features[:, COLUMN["remoteness"]] = rng.integers(2, size=count)
    log_wage = rng.uniform(-0.3, 0.4, count)
    chance = expit((log_wage - 0.15 * remote) / 0.04)
    hazard = 2 * np.maximum(-log_wage, 0)
    ones = np.ones(count)
    labels = [
        rng.random(count) < chance,
        rng.random(count) > np.exp(-hazard),
        ones,
        rng.normal(0.3 * remote, 0.1),
        ones,
    ]
    examples = PricingExamples(*(np.asarray(column, np.float32) for column in [features, log_wage, *labels]))

    with torch_seed(0), torch_threads(1):
        learner = PricingLearner(PricingNetwork(), CPU, replay=count)
        learner.add(examples)
        learner.update(100, 0.02, rng, batch=512)
        learner.update(40, 0.003, rng, batch=512)
        learned = curve_parameters(np, features, learner.network(torch.from_numpy(features)).detach().numpy())
    assert np.abs(learned.chance(np, log_wage) - chance).mean() < 0.02
    assert np.abs(learned.log_off_hazard(np, log_wage) - hazard).mean() < 0.025
    assert np.abs(learned.refusal_share - 0.3 * remote).mean() < 0.03


def test_a_refusal_is_labelled_with_what_its_order_went_on_to_cost(tmp_path):
    """One order is accepted at its second offer. The other is refused, and lost."""
    rates = {"reward__pay": 1, "reward__lost": 10, "reward__delay": 0.5, "reward__refusal": 0.25}
    orders = [(0, A, B), (2, B, D)]
    model = street_model(tmp_path, orders, couriers__acceptance="threshold", rules__lost_after_min=5, **rates)
    history = OfferHistory(model.observe())
    plan = {0: (0, 0.5), 1: (0, 1.5), 3: (1, 0.5)}
    revenues = []
    while model.running:
        market = model.observe()
        history.update(market)
        offers = []
        if market.minute in plan:
            order, price = plan[market.minute]
            offers = [Offer(0, [order], price)]
            quotes = market.quote(offers)
            history.record(market, quotes, job_features(history, market, quotes), np.arange(1))
            revenues.append((quotes.revenue[0], quotes.reward(0)[0], quotes.reward(price)[0]))
        model.apply(offers)

    examples = pricing_examples(history, model)
    assert examples.accepted.tolist() == [0, 1, 0]
    assert examples.refusal_known.tolist() == [1, 0, 1]
    assert np.exp(examples.log_wage) == pytest.approx([0.5, 1.5, 0.5])
    revenue, unpaid_reward, reward = np.array(revenues).T
    gain = (examples.refusal_share + examples.features[:, COLUMN["pay_per_stake"]]) * (revenue + 10)
    assert gain[0] == pytest.approx(unpaid_reward[0] - (reward[1] - 0.5), abs=1e-4)
    assert gain[2] == pytest.approx(unpaid_reward[2] + 10, abs=1e-4)
    record = history.couriers[0]
    assert (record["accepted"], record["refused"]) == (1, 2)
    assert (record["lowest_accepted"], record["highest_refused"]) == pytest.approx((1.5, 0.5))


def test_every_answer_of_a_sharer_is_remembered_and_none_of_a_withholder():
    model = new_model(LIFELIKE | {"privacy.withhold": 0.5, "demand.orders_per_hour": 80})
    tables = finish(model)
    history = model.policy.pricer.history
    offers = tables.offers.merge(tables.couriers, on="courier")
    reported = offers[(offers.choice == "share") & (offers.minute < history.offers[-1].minute[0])]
    remembered = (history.couriers["accepted"] + history.couriers["refused"]).astype(int)
    withholders = tables.couriers.query("choice == 'withhold'").courier
    assert remembered.sum() >= len(reported) > 10
    assert not remembered[[*withholders, -1]].any()
    assert history.mean == pytest.approx(history.posterior.probability @ history.posterior.grid)

    examples = pricing_examples(history, model)
    assert len(examples.accepted) == len(offers)
    assert examples.logged_off.sum() == tables.couriers.logged_off_min.notna().sum() > 0


@pytest.mark.parametrize(("regime", "tells"), [("ban", False), ("consent", True)])
def test_only_a_sharers_reservation_value_bears_on_their_price(regime, tells):
    def prices(is_reversed):
        model = new_model({"privacy.regime": regime, "couriers.count": 40})
        if is_reversed:
            for column in (model.fleet.reservation, model.fleet.accepted_mean, model.fleet.refused_mean):
                column[:] = column[::-1].copy()
        for _ in range(3):
            model.apply([])
        market = model.observe()
        return model.policy.pricer.price(market, market.quotes())

    assert np.array_equal(prices(False), prices(True)) != tells


def test_under_equal_pay_a_round_has_one_price_and_nobody_has_a_history():
    curves = curves_after_some_rounds(LIFELIKE | {"regulation.equal_pay": True})
    price = curves.best_price(curves.usual_gain())
    assert np.ptp(curves.explore(price, np.random.default_rng(0))) < 1e-6
    assert not curves.features[:, [COLUMN["shares"], COLUMN["accepted"], COLUMN["means_gap"]]].any()


def test_couriers_who_always_accept_get_base_pay():
    offers = waimai.run("tiny", "holding", settings=LEARNED | {"couriers.acceptance": "always", "minutes": 5}).offers
    assert set(offers.price) == {1}


def test_the_shipped_weights_price_sharers_closely_under_the_studys_rules():
    result = waimai.run("tiny", "rolling", settings=LEARNED | {"couriers.count": 60})
    offers = result.offers.merge(result.couriers, on="courier")
    assert offers.accepted.mean() > 0.9
    assert 1 < (offers.wage / offers.reservation).median() < 1.15


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pricer_weights": "nowhere"}, "there are no weights at nowhere"),
        ({"pricer_weights": "other.safetensors"}, "holds no pricing network"),
        ({"pricer_weights": "narrow.safetensors"}, "does not fit PricingNetwork"),
        ({"pricer_network": "torch.nn:Linear"}, "shipped weights are not for"),
        ({"pricer_network": "torch.nn:Identity", "pricer_weights": "untrained"}, r"Return \(2, 11\)"),
        ({"pricer_network": "pathlib:Path", "pricer_weights": "untrained"}, "subclass of torch.nn.Module"),
        ({"leaving_min": -1}, "leaving_min"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, keys, message):
    write_tensors(tmp_path / "other.safetensors", {"value/bias": torch.zeros(1)}, {})
    write_tensors(tmp_path / "narrow.safetensors", {"pricing/head.bias": torch.zeros(1)}, {})
    with pytest.raises(WaimaiError, match=message):
        new_model({"policy": keys})
