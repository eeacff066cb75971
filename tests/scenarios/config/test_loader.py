from pathlib import Path

import pytest

import waimai
from waimai import WaimaiError


def test_layers_go_from_parent_to_child_to_settings_and_paths_stay_with_their_file():
    Path("base").mkdir()
    Path("base/a.toml").write_text('extends = "tiny"\nseed = 3\n[demand]\nfile = "o.csv"\n[couriers]\ncount = 5\n')
    Path("b.toml").write_text('extends = "base/a.toml"\n[couriers]\ncount = 6\ncapacity = 2\n')
    scenario = waimai.load_scenario("b.toml", ["couriers.capacity=[1, 4]", "privacy.regime=ban", "pay.per_km=.5"])
    assert (scenario.seed, scenario.minutes, scenario.couriers.count, scenario.couriers.capacity) == (3, 30, 6, (1, 4))
    assert (scenario.privacy.regime, scenario.pay.per_km) == ("ban", 0.5)
    assert scenario.demand.file == str(Path("base/o.csv").resolve())


def test_a_new_policy_or_map_replaces_the_inherited_one():
    Path("a.toml").write_text('extends = "shenzhen"\n[policy]\nname = "holding"\nurgency = 2\n[map]\nfile = "m.osm"\n')
    assert waimai.load_scenario("a.toml").policy_keys["urgency"] == 2
    scenario = waimai.load_scenario("a.toml", policy="myopic")
    assert "urgency" not in scenario.policy_keys
    assert scenario.map.name is scenario.map.place is None


@pytest.mark.parametrize("name", waimai.catalogue()["scenarios"])
def test_a_resolved_scenario_reads_back_the_same(name):
    scenario = waimai.load_scenario(name)
    Path("resolved.toml").write_text(scenario.to_toml())
    assert waimai.load_scenario("resolved.toml").to_dict() == scenario.to_dict()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_scenario_saved_on_windows(encoding):
    Path("a.toml").write_bytes('extends = "tiny"\r\ndescription = "福田"\r\n'.encode(encoding))
    assert waimai.load_scenario("a.toml").description == "福田"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[couriers]\ncuont = 5", r"a\.toml, line 3: couriers\.cuont: there is no such setting\. Did you mean 'count'"),
        ("[couriers]\ncount = -5", r"line 3: couriers\.count: -5 will not do: it must be greater than or equal to 0"),
        ('[couriers]\ncount = "many"', "must be a valid integer"),
        ("[couriers]\nseed = 1", "Put it at the top"),
        ("count = 5", "Did you mean 'couriers.count'"),
        ("[courier]\ncount = 5", "Did you mean 'couriers'"),
        ("minutes = nan", "minutes: nan will not do"),
        ("[couriers]\nspeed = [2, 1]", "put the lower number first"),
        ("[privacy]\nwithhold = 0.7\nstay_home = 0.7", "add up to more than 1"),
        ('[privacy]\nregime = "no-regulation"\nwithhold = 0.1', "nobody may withhold"),
        ("[map]\nspeed_kmh = { primry = 20 }", "Did you mean 'primary'"),
        ('[map]\nfile = "gone.graphml"', r"map\.file: there is no file .*gone\.graphml"),
        ('[demand]\nfile = "gone.csv"', r"Cannot read .*gone\.csv"),
        ('[couriers]\nacceptance = "logistc"', "Did you mean 'logistic'"),
        ("minutes = ", r"not valid TOML.*line 2"),
        ("format = 99", "Upgrade waimai"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_its_fix(text, message):
    Path("a.toml").write_text(f'extends = "tiny"\n{text}\n')
    with pytest.raises(WaimaiError, match=message):
        waimai.check("a.toml")


def test_a_circle_and_a_missing_scenario():
    Path("a.toml").write_text('extends = "a.toml"')
    with pytest.raises(WaimaiError, match="goes in a circle"):
        waimai.load_scenario("a.toml")
    with pytest.raises(WaimaiError, match="Did you mean 'shenzhen'"):
        waimai.load_scenario("shenzen")


def test_a_new_matcher_keeps_the_pricer():
    Path("a.toml").write_text('extends = "tiny"\n[policy]\nname = "holding"\nurgency = 2\npricer = "flat"\nstake = 1')
    assert waimai.load_scenario("a.toml", policy="myopic").policy_keys == {"pricer": "flat", "stake": 1}
    assert waimai.load_scenario("a.toml", policy="attention").policy_keys == {}


def test_results_never_replace_a_users_own_scenario():
    Path("scenario.toml").write_text('extends = "tiny"')
    with pytest.raises(WaimaiError, match="your own scenario"):
        waimai.run("scenario.toml", out=".", overwrite=True)
