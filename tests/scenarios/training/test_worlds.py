"""The worlds that a training plays are the ones that it says, and a user's own demand is trained on."""

import json
from pathlib import Path

import pytest
from release import cases
from support import ROOT, A, B, E, write_street

import waimai
from waimai.model.core.model import Model

EXAMPLE = f"{ROOT / 'examples' / 'trainable_policy.py'}:LinearValue"
BASE = """\
extends = "tiny"
minutes = 2

[train]
orders_per_hour = [300, 400]
evaluation_episodes = 1
"""
OWN_DEMAND = 'extends = "base.toml"\n[demand]\norders_per_hour = 90\n'

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")


@pytest.fixture(autouse=True)
def _scenario_files(_in_an_empty_folder, monkeypatch):
    monkeypatch.setattr("waimai.policies.rl.curves.Curves.write", lambda *_: None)  # Drawing is slow.
    Path("base.toml").write_text(BASE)
    Path("own.toml").write_text(OWN_DEMAND)


@pytest.fixture
def played(monkeypatch):
    """The model of every episode that is made."""
    models = []
    build = Model.__init__

    def build_and_note(model, *arguments):
        build(model, *arguments)
        models.append(model)

    monkeypatch.setattr(Model, "__init__", build_and_note)
    return models


def train(scenario, policy="attention", settings=None, **arguments):
    """Train briefly, and return the worlds that were announced."""
    announced = []
    small = cases.SMALL_ATTENTION if policy == "attention" else {}
    usual = {"out": "trained", "episodes": 2, "device": "cpu", "on_start": announced.append}
    waimai.train(scenario, policy, settings=small | (settings or {}), **usual | arguments)
    (worlds,) = announced
    return worlds


def rates(models):
    return {model.config.demand.orders_per_hour for model in models}


@pytest.mark.parametrize(
    ("scenario", "settings", "demand_range"),
    [
        ("base.toml", [], (300, 400)),
        ("base.toml", ["couriers.count=5", "demand.sample=0.5"], (300, 400)),
        ("own.toml", [], None),
        ("base.toml", ["demand.orders_per_hour=90"], None),
        ("own.toml", ["train.orders_per_hour=[1, 2]"], (1, 2)),
        ("base.toml", ["train.orders_per_hour=[1, 2]", "demand.orders_per_hour=90"], (1, 2)),
        ("futian", [], (1500, 3500)),
        ("study-offpeak", [], (1000, 7000)),
        ("hong-kong", [], (1500, 3500)),
        ("shenzhen-city", [], None),
    ],
)
def test_a_range_gives_way_only_to_demand_that_is_set_further_down(scenario, settings, demand_range):
    at_once = waimai.load_scenario(scenario, settings)
    in_two_steps = waimai.load_scenario(waimai.load_scenario(scenario), settings)
    Path("saved.toml").write_text(at_once.to_toml(Path.cwd()))
    for loaded in (at_once, in_two_steps, waimai.load_scenario("saved.toml")):
        assert loaded.without_superseded_range().train.orders_per_hour == demand_range


def test_a_network_says_that_it_draws_an_inherited_range_and_mixes(played):
    Path("fleet.toml").write_text('extends = "base.toml"\n[couriers]\ncount = 12\n')
    worlds = train("fleet.toml")
    assert worlds["training"] == [
        "between 300 and 400 orders an hour (train.orders_per_hour, from base.toml)",
        "a random mix of sharing, withholding and staying home (train.mixes)",
    ]
    assert worlds["evaluation"][:2] == ["200 orders an hour", "everyone at work shares, and nobody stays home"]
    assert (worlds["fleet"], worlds["minutes"]) == (["12 couriers"], ["2 scored"])
    assert [300 <= rate <= 400 for rate in rates(played) - {200}] == [True, True]
    assert any(model.fleet.choice.any() for model in played)
    assert json.loads(Path("trained/settings.json").read_text())["worlds"] == worlds


def test_a_users_own_demand_is_trained_on_and_resumed(played):
    assert train("own.toml")["training"][0] == "90 orders an hour"
    assert train("own.toml", episodes=3, resume=True)["training"][0] == "90 orders an hour"
    assert rates(played) == {90}


def test_a_training_that_was_begun_with_a_superseded_range_keeps_it(played):
    """The first release trained so. To give the range outright stores the same settings, and names the same folder."""
    train("own.toml", settings={"train.orders_per_hour": [300, 400]}, out=None, episodes=0)
    played.clear()
    for episodes in (1, 2):
        worlds = train("own.toml", out=None, episodes=episodes, resume=True)
        assert worlds["training"][0].startswith("between 300 and 400")
    assert [300 <= rate <= 400 for rate in rates(played) - {90}] == [True, True]


def test_an_order_file_is_trained_on_whatever_the_range(tmp_path, played):
    scenario = write_street(tmp_path, [(0, B, E), (0.5, A, B)])
    worlds = train(scenario, settings={"train": {"orders_per_hour": [300, 400], "evaluation_episodes": 1}})
    assert worlds["training"][0] == "the 2 orders of orders.csv (not used: train.orders_per_hour)"
    assert {len(model.demand.known_orders()) for model in played} == {2}


def test_lookahead_says_how_seldom_it_varies_its_episodes():
    worlds = train("base.toml", "lookahead", {"privacy.withhold": 0.25}, episodes=0)
    assert worlds["training"] == [
        "200 orders an hour",
        "in 15% of the episodes instead, between 300 and 400 orders an hour (train.orders_per_hour, from base.toml)",
        "25% withhold, and nobody stays home",
        "in 15% of the episodes instead, a random share of those at work withholds (train.mixes)",
    ]


@pytest.mark.parametrize(
    ("policy", "settings", "afterwards"),
    [
        (EXAMPLE, {}, None),
        (
            "dqn",
            {"control": cases.CONTROLLER["control"] | {"shift_episodes": 1}, "rules.moves": True},
            "demand moved, rain",
        ),
        ("options", {key: cases.COURIER[key] for key in ("battery", "quest.edges", "options")}, "50.0% of the fleet"),
    ],
    ids=["plugin", "controller", "quest"],
)
def test_the_other_trainers_play_the_scenario_as_it_is_written(policy, settings, afterwards, played):
    worlds = train("base.toml", policy, settings)
    assert worlds["training"] == [
        "200 orders an hour (not used: train.orders_per_hour, from base.toml)",
        "everyone at work shares, and nobody stays home",
    ]
    assert rates(played) == {200}
    assert not any(model.fleet.choice.any() for model in played)
    assert afterwards in worlds["afterwards"][0] if afterwards else "afterwards" not in worlds
