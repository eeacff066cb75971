"""In which settings scenarios differ."""

import waimai
from waimai.scenarios.config.differences import changed_settings


def test_a_setting_that_is_saved_only_when_changed_still_has_its_default():
    usual = waimai.load_scenario("tiny")
    changed = waimai.load_scenario("tiny", {"train.overlap": True})
    assert "overlap" not in usual.to_dict()["train"]
    assert changed_settings(changed, usual) == {"train.overlap": (True, False)}


def test_a_setting_that_only_the_earlier_scenario_has_is_a_change():
    priced = waimai.load_scenario("tiny", {"policy.stake": 0.1})
    assert changed_settings(priced, waimai.load_scenario("tiny")) == {"policy.stake": (0.1, None)}
