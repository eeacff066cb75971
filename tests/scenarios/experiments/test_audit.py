import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import waimai
from waimai import WaimaiError
from waimai.model.metrics.inequality import gini
from waimai.scenarios.experiments.audit.fairness import treatment_gaps

MARKET = {"couriers.count": 200, "demand.orders_per_hour": 1000, "privacy.withhold": 0.5, "reward.pay": 0.5}


def audited(policy="nearest", **settings):
    settings = MARKET | {key.replace("__", "."): value for key, value in settings.items()}
    return waimai.audit(waimai.run("tiny", policy, settings=settings), policy)


def gap(found, of, choice):
    return found.gaps.set_index(["of", "between"]).loc[of, f"dearest and cheapest who {choice}"]


def test_it_finds_discrimination_under_personal_and_none_under_flat_or_equal_pay():
    personal = audited()
    assert gap(personal, "price", "share").gap == pytest.approx(0.3, abs=0.02)
    assert gap(personal, "price", "withhold").gap == 0
    for found in (audited(policy__pricer="flat"), audited(regulation__equal_pay=True)):
        assert (found.gaps.query("of == 'price'")[["gap", "low", "high"]] == 0).all(axis=None)


def test_it_finds_steering_at_one_price_and_none_by_a_blind_policy():
    class Steering:
        def score(self, market, quotes, price):
            return 100 - quotes.pickup_min - 30 * np.nan_to_num(quotes.by_courier(market.couriers.accepted_mean), nan=1)

    assert gap(audited(Steering, policy__price=1.0), "first_wait_min", "share").low > 0
    blind = [
        treatment_gaps(waimai.run("tiny", "nearest", seed=seed, settings=MARKET | {"policy.price": 1.0}))
        for seed in range(10)
    ]
    found = pd.concat(blind).query("of != 'price'")
    assert len(found) == 60
    assert ((found.low < 0) & (found.high > 0)).mean() >= 0.85  # The intervals are of 95%.


def test_it_finds_withholders_who_are_asked_last():
    class Snub:
        def score(self, market, quotes, price):
            return 100 - quotes.pickup_min + 30 * quotes.by_courier(market.couriers.shares)

    assert audited(Snub).gaps.set_index(["of", "between"]).low["first_wait_min", "withhold and share"] > 0


def test_following_withholders_tells_more_than_their_ids():
    plain = audited(policy__price=1.0).inference.query("start == 'trials'").set_index("method")
    position = "answers, followed by position"
    assert plain.explained_share["price means"] > 0.9
    assert (plain.linked_share["answers"], plain.linked_share["last answer"]) == (1, 0)
    assert plain.linked_share[f"{position} and stops"] > plain.linked_share[position] > 0.2
    assert plain.error[f"{position} and stops"] < plain.error["last answer"]


def test_a_cold_start_is_audited_too_and_tells_less():
    found = audited().inference.set_index(["start", "method"])
    assert found.explained_share["cold", "price means"] < 0.5 < found.explained_share["trials", "price means"]
    pd.testing.assert_frame_equal(
        found.loc[["cold"]], audited(privacy__cold_start=True).inference.set_index(["start", "method"])
    )


def test_the_tables_add_up_to_the_run():
    result = waimai.run("tiny", settings=MARKET | {"privacy.stay_home": 0.1, "couriers.acceptance": "threshold"})
    found, taken = waimai.audit(result), result.offers.query("accepted")
    assert found.deciles.couriers.tolist() == [20] * 10
    assert found.deciles.reservation.is_monotonic_increasing
    working = found.choices.query("working > 0")
    assert (working.pay_per_hour * working.working / 2).sum() == pytest.approx(result.summary["pay"])
    asked = taken.work_min.to_numpy() @ result.couriers.reservation[taken.courier]
    assert (working.surplus_per_hour * working.working / 2).sum() == pytest.approx(taken.pay.sum() - asked)


def test_gini():
    assert [gini(np.array(values)) for values in ([2, 2], [0, 0, 0, 8], [1, 3], [0, 0])] == [0, 0.75, 0.25, None]


@pytest.mark.filterwarnings("ignore:No offer")
@pytest.mark.parametrize(
    "setting", ["couriers.count=0", "couriers.count=1", "demand.sample=0", "couriers.reservation=1"]
)
def test_the_command_copes_with_a_bare_run(cli, setting):
    cli("run", "tiny", "--set", setting, "--out", "run")
    assert cli("audit", "run")[0] == 0
    assert json.loads(cli("audit", "run", "--out", "audit", "--json")[1]) == json.loads(
        Path("audit/audit.json").read_text()
    )


def test_a_run_that_cannot_be_played_again_is_refused():
    with pytest.raises(WaimaiError, match="made other offers"):
        waimai.audit(waimai.run("tiny", "myopic"), "random")
