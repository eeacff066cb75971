"""`waimai tune`: the search, the final, the folder and the command."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import waimai
from waimai.scenarios.experiments.tuning.sampler import propose_points
from waimai.scenarios.experiments.tuning.space import Dimension, SearchSpace
from waimai.scenarios.loading.scenario import prepare_scenario

SHORT = {"minutes": 10}
NEAR = """
class Near:
    search_ranges = {"limit_min": (0.5, 30, "log")}

    def __init__(self, limit_min=0.6, unused=2):
        self.limit_min = limit_min

    def score(self, market, quotes, price):
        return self.limit_min - quotes.pickup_min

    def price(self, market, quotes):
        return 1.2
"""


@pytest.fixture(autouse=True)
def _near():
    Path("near.py").write_text(NEAR)


def tune_near(**options):
    return waimai.tune("tiny", "near.py", **{"trials": 5, "seeds": 1, "settings": SHORT} | options)


def rewards_of(keys, seeds, **settings):
    settings = SHORT | settings | {"policy": keys}
    return np.array([waimai.run("tiny", "near.py", seed=seed, settings=settings).summary["reward"] for seed in seeds])


def tuned_keys(policy, **settings):
    space = SearchSpace([prepare_scenario("tiny", policy, None, settings)], None)
    return space.keys_with(space.start_values)


@pytest.mark.filterwarnings("ignore:No offer was made")
def test_the_rewards_and_the_gain_are_those_of_plain_runs_on_training_seeds():
    tuning = tune_near()
    seeds = tuning.summary["seeds"]
    final_seeds = tuning.summary["final_seeds"]
    assert len({*seeds, *final_seeds}) == 5
    assert min(seeds + final_seeds) >= 2**32
    assert tuning.trials["policy.limit_min"][0] == 0.6
    for limit_min, reward in zip(tuning.trials["policy.limit_min"], tuning.trials.reward, strict=True):
        assert reward == rewards_of({"limit_min": limit_min}, seeds).item()

    won = rewards_of(tuning.keys, final_seeds)
    paired = stats.ttest_rel(won, rewards_of({}, final_seeds)).confidence_interval()
    winner = tuning.summary["winner"]
    assert winner["reward"] == pytest.approx(won.mean()) == tuning.finalists.reward.max()
    assert (winner["low"], winner["high"]) == pytest.approx((paired.low, paired.high))
    assert winner["low"] > 0


def test_the_starting_keys_win_where_no_trial_is_better():
    tuning = tune_near(keys={"unused": (3, 9)}, trials=3)
    assert tuning.keys == {"unused": 2}
    assert (tuning.summary["winner"]["trial"], tuning.summary["winner"]["gain"]) == (0, 0)
    assert tuning.trials["policy.unused"].dtype == int


def test_more_trials_go_on_from_the_folder_and_workers_change_nothing():
    tune_near(trials=3, out="tuned")
    resumed = tune_near(trials=6, out="tuned")
    at_once = tune_near(trials=6, workers=2)
    pd.testing.assert_frame_equal(resumed.trials, at_once.trials, check_exact=True)
    assert resumed.summary | {"kept": 0} == at_once.summary | {"kept": 0}
    assert resumed.summary["kept"] >= 3 + 4
    assert tune_near(trials=6, out="tuned").summary["kept"] == 6 + 5 * 4
    assert waimai.run("tuned").summary["reward"] == rewards_of(resumed.keys, [0]).item()
    assert pd.read_csv("tuned/trials.csv").columns.tolist() == ["trial", "reward", "policy.limit_min"]


def test_the_command_tunes_over_several_settings(cli):
    words = "tune tiny --policy near.py --set minutes=10 --trials 2 --seeds 1 --key limit_min=3:9.5:log --json"
    status, printed, _ = cli(*words.split(), "--vary", "couriers.count=5,10", "--vary", "privacy.regime=ban")
    summary = json.loads(printed)
    assert (status, summary["ranges"]) == (0, {"limit_min": [3, 9.5]})
    means = []
    for count, row in zip((5, 10), summary["varied"], strict=True):
        settings = {"couriers.count": count, "privacy.regime": "ban"}
        means.append(rewards_of(summary["keys"], summary["final_seeds"], **settings).mean())
        assert (row["setting"], row["reward"]) == (f"couriers.count={count} privacy.regime=ban", means[-1])
    assert summary["winner"]["reward"] == pytest.approx(np.mean(means))


def test_the_printed_table_runs_as_the_winner_does(cli):
    Path("own.toml").write_text('extends = "tiny"\nminutes = 10\npresets.holding.nearest = 2\n')
    _, printed, _ = cli("tune", "own.toml", "--policy", "holding", "--trials", 2, "--seeds", 1, "--out", "tuned")
    table = printed[printed.index("[best_rule]") : printed.index("Results are")]
    assert tomllib.loads(table)["best_rule"]["nearest"] == 2
    Path("pasted.toml").write_text(f'extends = "own.toml"\n{table}')
    assert waimai.run("pasted.toml", "best-rule").summary["reward"] == waimai.run("tuned").summary["reward"]


def test_a_controllers_lists_are_tuned_and_its_dispatcher_is_kept():
    Path("own.toml").write_text('extends = "tiny"\nminutes = 10\nrules.moves = true\npolicy.name = "nearest"\n')
    settings = {"control.count": 2, "policy.pull": [0.5, -0.5]}
    tuning = waimai.tune("own.toml", "constant", trials=2, seeds=1, settings=settings, out="tuned")
    assert tuning.trials.iloc[0, 2:].to_dict() == {
        "policy.price": 1,
        "policy.hold_min": 0,
        "policy.pull[0]": 0.5,
        "policy.pull[1]": -0.5,
    }
    assert tuning.summary["table"] == {"policy": {"name": "constant", **tuning.keys}}
    assert waimai.load_scenario("tuned").control.dispatcher == {"name": "nearest"}


def test_a_scenario_with_tables_is_tuned_as_it_runs():
    own = Path(__file__).parents[2] / "release/266640e/results/own.toml"
    tuning = waimai.tune(own, "myopic", trials=2, seeds=1, out="tuned")
    assert tuning.trials.reward[0] == waimai.run(own, "myopic", seed=tuning.summary["seeds"][0]).summary["reward"]
    expected = waimai.run(own, "myopic", settings={"policy": tuning.keys}).summary["reward"]
    assert waimai.run("tuned").summary["reward"] == expected


def test_a_rule_is_tuned_with_its_pricer_and_without_keys_that_cannot_matter():
    personal = {"stake": 0.08, "least_price": 0.8, "markup": 1.0, "sharer_stake": 0.03}
    assert tuned_keys("myopic") == {"minute_cost": 0, "delay_cost": 0, **personal}
    assert tuned_keys("myopic", **{"policy.price": 1.1}) == {"minute_cost": 0, "delay_cost": 0, "price": 1.1}
    assert tuned_keys("myopic", **{"couriers.acceptance": "always"}) == {"minute_cost": 0, "delay_cost": 0}
    assert tuned_keys("best-rule", best_rule={"name": "myopic", "minute_cost": 1.3}) == {
        "minute_cost": 1.3,
        "delay_cost": 0,
        **personal,
    }
    with_moves = tuned_keys("rolling", **{"rules.moves": True})
    assert with_moves.keys() - tuned_keys("rolling").keys() == {"slack_min", "reach_min", "roam_min"}


def test_a_logarithmic_range_has_equal_ratios_and_may_reach_zero():
    ratios = Dimension("stake", None, 0.1, 0.01, 100, is_log=True)
    assert [ratios.value_at(coordinate) for coordinate in (0, 0.25, 0.5, 1)] == [0.01, 0.1, 1, 100]
    assert ratios.coordinate_of(10) == pytest.approx(0.75)
    from_zero = Dimension("cost", None, 1.3, 0, 5, is_log=True)
    assert [from_zero.value_at(coordinate) for coordinate in (0, 0.1, 1)] == [0, 0, 5]
    assert from_zero.value_at(from_zero.coordinate_of(1.3)) == 1.3


def gap_left_by_sixty_trials(seed):
    """The share of the start's squared distance from a best point, of whose twelve coordinates three are far off."""
    best = np.array([0.9, 0.1, 0.7, *[0.5] * 9])
    points = np.full((1, 12), 0.5)
    while len(points) < 60:
        rewards = -np.square(points - best).sum(axis=1)
        points = np.vstack([points, propose_points(points, rewards, seed)])
    assert points.min() >= 0
    assert points.max() <= 1
    return rewards.max() / rewards[0]


def test_sixty_trials_close_most_of_the_gap_on_average():
    assert np.mean([gap_left_by_sixty_trials(seed) for seed in range(5)]) < 0.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--trials 1", "at least 2 trials"),
        ("--seeds 0", "at least 1 seed"),
        ("--key minute_cost", "is not NAME=LOW:HIGH"),
        ("--key minute_cost=2:1", "Give its lowest value, then a higher one"),
        ("--key minute_cost=-1:1:log", "cannot be logarithmic"),
        ("--key minute_cost=-1:1", "an end of its range. Matcher Myopic, key minute_cost"),
        ("--key minute_cots=0:1", "minute_cost"),
        ("--key pricer=0:1 --set policy.pricer=flat", "only numbers can be tuned"),
        ("--vary couriers.count", "is not KEY=A,B"),
        ("--vary seed=1,2", "seed cannot be varied"),
        ("--policy nearest --set couriers.acceptance=always", "no keys with search ranges"),
        ("--out .", "already holds files"),
    ],
)
def test_a_mistake_is_named_before_any_run(words, message, cli):
    status, _, error = cli("tune", "tiny", *words.split())
    assert status == 2
    assert message in error
