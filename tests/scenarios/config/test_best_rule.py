"""The policy `best-rule`, and the table `[best_rule]` that says what it runs."""

from pathlib import Path

import pytest
from safetensors.numpy import load_file

import waimai
from waimai.scenarios.loading.scenario import prepare_scenario
from waimai.scenarios.results.journal import hash_run_inputs

RULE = {"name": "holding", "urgency": 0.1, "sharer_stake": 0.01}
TOWN = """
extends = "tiny"
minutes = 15
best_rule = { name = "holding", urgency = 0.1, sharer_stake = 0.01 }
presets.holding = { markup = 1.2 }
policy = { name = "myopic", least_price = 1.3 }
"""


@pytest.fixture(autouse=True)
def _town():
    Path("town.toml").write_text(TOWN)


def reward_in_tiny(policy, **settings):
    return waimai.run("tiny", settings={"minutes": 15, "policy": policy, **settings}).summary["reward"]


def test_it_runs_the_tables_keys_without_the_rules_preset_or_the_old_pricer():
    summary = waimai.run("town.toml", "best-rule").summary
    assert (summary["policy"], summary["best_rule"]) == ("best-rule", RULE)
    assert summary["reward"] == reward_in_tiny(RULE)
    assert summary["reward"] != reward_in_tiny(RULE | {"markup": 1.2})
    assert summary["reward"] != reward_in_tiny(RULE | {"least_price": 1.3})
    assert "best_rule" not in waimai.run("town.toml").summary


def test_keys_go_on_top_and_may_choose_another_pricer():
    summary = waimai.run("town.toml", "best-rule", settings=["policy.urgency=2", "policy.price=1.1"]).summary
    assert summary["best_rule"] == {"name": "holding", "urgency": 2, "price": 1.1}
    assert summary["reward"] == reward_in_tiny(summary["best_rule"])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("", RULE),
        ("urgency = 3", RULE | {"urgency": 3}),
        ('name = "myopic"', {"name": "myopic"}),
        ('name = "holding"\nlead_min = 2', {"name": "holding", "lead_min": 2}),
    ],
)
def test_a_table_with_a_name_replaces_the_inherited_one(table, expected):
    Path("child.toml").write_text(f'extends = "town.toml"\n[best_rule]\n{table}')
    assert waimai.load_scenario("child.toml").best_rule == expected


def test_a_saved_result_keeps_the_table_though_it_did_not_use_it():
    result = waimai.run("town.toml", out="first")
    assert waimai.run("first", "best-rule").summary["best_rule"] == RULE
    assert waimai.run(result.scenario, "best-rule").summary["best_rule"] == RULE


def test_workers_run_it_in_a_comparison(cli):
    words = "compare town.toml --policy nearest --policy best-rule --seeds 2 --workers 2 --out compared"
    status, printed, _ = cli(*words.split())
    assert status == 0
    assert "Policy of best-rule: best-rule (running holding)" in printed
    assert waimai.load_result("compared/arm-2").summary["reward"] == reward_in_tiny(RULE)


def test_a_sweep_says_what_it_ran():
    Path("grid.toml").write_text('scenario = "town.toml"\npolicies = ["nearest", "best-rule"]\nseeds = 2')
    sweep = waimai.sweep("grid.toml")
    assert sweep.summary["best_rules"] == [{"scenario": "town.toml", "policy": "best-rule", "best_rule": RULE}]
    assert sweep.runs.query("policy == 'best-rule' and seed == 0").reward.item() == reward_in_tiny(RULE)


def test_the_table_changes_a_runs_hash_only_if_it_is_what_runs():
    def hashes(policy):
        tables = ({}, {"best_rule.urgency": 5})
        return {hash_run_inputs(prepare_scenario("town.toml", policy, None, table)) for table in tables}

    assert len(hashes("holding")) == 1
    assert len(hashes("best-rule")) == 2


@pytest.mark.filterwarnings("ignore:These rules allow no moves")
def test_it_dispatches_under_a_controller():
    controller = {"name": "constant", "price": 1.05}
    steered = waimai.run("town.toml", settings={"policy": controller, "control.dispatcher": "best-rule"}).summary
    assert steered["best_rule"] == RULE
    assert steered["reward"] == reward_in_tiny(controller, **{"control.dispatcher": RULE})


def test_it_teaches_as_the_rule_itself_does():
    def warm_weights(scenario, teacher, out):
        short = {"train.teacher": teacher, "minutes": 10, "train.warm_episodes": 2, "train.evaluation_episodes": 1}
        waimai.train(scenario, "attention", episodes=0, settings=short, out=out)
        return load_file(f"{out}/latest.safetensors")

    named = warm_weights("town.toml", {"name": "best-rule"}, "named")
    spelt_out = warm_weights("tiny", RULE, "spelt-out")
    assert all((named[name] == spelt_out[name]).all() for name in spelt_out)


def test_a_users_rule_is_found_beside_the_scenario_and_is_checked():
    Path("project").mkdir()
    Path("project/far.py").write_text("class Far:\n    def score(self, market, quotes, price):\n        return 1.0\n")
    Path("project/own.toml").write_text(
        'extends = "../town.toml"\nbest_rule.name = "far.py:Far"\npolicy.name = "best-rule"'
    )
    report = waimai.check("project/own.toml")
    assert report["best_rule"] == {"name": f"{Path('project/far.py').resolve()}:Far"}
    assert report["trials"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "has no .best_rule.*Run `waimai tune"),
        ({"best_rule.urgency": 1}, "give it the `name` of a rule"),
        ({"best_rule.name": "best-rule"}, "best-rule is not a rule"),
        ({"best_rule.name": "attention"}, "attention is not a rule"),
        ({"best_rule.name": "surge"}, "surge is not a rule"),
        ({"best_rule": {"name": "myopic", "urgency": 1}}, r"\[best_rule\]: .*takes no such key"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(waimai.WaimaiError, match=message):
        waimai.run("tiny", "best-rule", settings=settings)


@pytest.mark.parametrize(("scenario", "parent"), [("hong-kong", "shenzhen"), ("study-offpeak", "study-peak")])
def test_bundled_scenarios_have_one_that_loads(scenario, parent):
    table = waimai.load_scenario(parent).best_rule
    assert waimai.load_scenario(scenario).best_rule == table
    assert waimai.check("tiny", settings={"policy.name": "best-rule", "best_rule": table})["best_rule"] == table
