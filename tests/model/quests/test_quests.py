"""Quests and batteries in the engine. On the street a block is 1 km, and takes 3 minutes."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from support import FULLER, PLACES, TINY_QUEST, A, B, C, D, E, Wild, assert_same_tables, edges, finish, street_model

import waimai
from waimai import WaimaiError
from waimai.model.config.quests.events import in_words
from waimai.model.metrics.summary import compute_metrics
from waimai.model.quests.batteries import Batteries
from waimai.model.quests.followers import Followers
from waimai.model.quests.progress import QuestProgress


def point(node):
    return dict(zip(("lon", "lat"), PLACES[node], strict=True))


def on_street(folder, orders, *rule, script=None, **settings):
    """One courier, at home at A, with the zone `east` around E. `script` lists their actions, and then they wait."""
    settings = {"quest__edges": edges(*rule), "quest__zones__east": point(E) | {"km": 0.3}, **settings}
    model = street_model(folder, orders, **{"quest__bonus": 50, "quest__followers": 1, "minutes": 60} | settings)
    (model.hook(Followers) or model.hook(Batteries)).places.home[:] = model.fleet.node
    if script is not None:
        model.hook(Followers).behaviour, model.hook(Followers).controlled[:] = Scripted(script), True
    return model


class Scripted:
    def __init__(self, script):
        self.script, self.asked = list(script), []

    def act(self, situations):
        self.asked.append((situations.minute, dict(zip(situations.features, situations.seen[0], strict=True))))
        usual = "accept" if situations.allowed[0, 0] else "wait"
        return [situations.actions.index(self.script.pop(0) if self.script else usual)]


def trace(model):
    return [" ".join(in_words(event)) for event in model.hook(QuestProgress).traces[0]]


def test_the_ledger_pays_the_bonus_at_the_goal(tmp_path):
    rule = "start: picked and home -> held", "held: on_time and east -> goal"
    model = on_street(tmp_path, [(0, A, E), (20, E, D)], *rule, reward__pay=0.5)
    tables = finish(model)
    assert trace(model) == ["picked home", "delivered on_time east"]
    (bonus,) = tables.ledger.query("kind == 'bonus'").itertuples()
    assert (bonus.minute, bonus.paid, bonus.amount, bonus.courier) == (pytest.approx(12), 50, -25, 0)
    assert tables.couriers.loc[0, ["quest", "quest_min", "earnings"]].tolist() == ["goal", 12, pytest.approx(65)]
    found = compute_metrics(model, tables)
    assert [found[name] for name in ("quests_won", "bonus", "completed", "pay")] == [1, 50, 1, pytest.approx(65)]


@pytest.mark.parametrize(
    ("settings", "outcome"), [({"rules__late_after_min": 11}, "dead"), ({"minutes": 11}, "unfinished"), ({}, "goal")]
)
def test_a_dead_end_or_the_end_of_the_shift_pays_nothing(tmp_path, settings, outcome):
    tables = finish(on_street(tmp_path, [(0, A, E)], "start: on_time -> goal", "any: late -> dead", **settings))
    assert (tables.couriers.quest[0], (tables.ledger.kind == "bonus").sum()) == (outcome, outcome == "goal")


def test_a_bonus_counts_toward_a_guarantee(tmp_path):
    tables = finish(on_street(tmp_path, [(0, A, E)], "start: on_time -> goal", regulation__hourly_guarantee=100))
    assert tables.couriers.earnings[0] == pytest.approx(100)


def test_a_battery_runs_flat_slows_the_ride_and_is_swapped(tmp_path):
    battery = {"range_km": 10, "charge": 0.3, "reserve": 0.1, "flat_speed": 0.5, "stations": [point(C)], "swap_min": 2}
    model = on_street(tmp_path, [(0, A, E), (20, C, B), (30, C, B)], "start: refused -> goal", battery=battery)
    tables = finish(model)
    # 3 km under power and 1 at half speed; then 2 km at half speed, and the swap. Meanwhile an order is lost.
    assert tables.orders.delivered_min.tolist() == pytest.approx([15, np.nan, 33], nan_ok=True)
    (swap,) = tables.stops.query("kind == 'swap'").itertuples()
    assert (swap.node, swap.arrive_min, swap.leave_min) == (C, pytest.approx(27), pytest.approx(29))
    assert trace(model)[:4] == ["picked home", "flat", "delivered on_time east", "station"]
    assert (model.hook(Batteries).charge_km[0], tables.couriers.swaps[0]) == (pytest.approx(9), 1)
    assert compute_metrics(model, tables)["supply_hours"] == pytest.approx((60 - 14) / 60)


def test_a_follower_refuses_finishes_their_work_and_then_rides(tmp_path):
    script = ["refuse", "accept", "ride_home", "ride_east"]
    model = on_street(tmp_path, [(0, B, D), (12, D, E)], "start: east -> goal", script=script)
    tables = finish(model)
    assert trace(model) == ["refused", "picked", "delivered on_time", "arrived home", "arrived east"]
    assert tables.offers.accepted.tolist() == [False, True]  # The second order came while they were away.
    assert [minute for minute, _ in model.hook(Followers).behaviour.asked] == [0, 1, 4, 19]
    assert tables.couriers.quest_min[0] == pytest.approx(31)


def test_what_a_follower_sees_matches_a_pencil(tmp_path):
    battery = {"range_km": 10, "charge": 0.8, "stations": [point(C)]}
    model = on_street(
        tmp_path, [(0, B, E)], "start: station -> goal", script=[], battery=battery, rules__late_after_min=10
    )
    for _ in range(4):
        model.step()
    (_, seen), (_, collected) = model.hook(Followers).behaviour.asked
    assert (seen["slack_min"], collected["slack_min"], collected["late"]) == (1, pytest.approx(-2 / 20), 1)
    expected = {"shift_left": 1, "charge_km": 0.8, "spare_km": 0.6, "offer_spare_km": 0.2, "ends_home": 1, "orders": 0}
    expected |= {"min_to_east": 12 / 20, "offer_min_to_east": 0, "offer_min_to_station": 6 / 20, "offer_drops_east": 1}
    expected |= {
        "offer_picks_east": 0,
        "offer_work_min": 12 / 20,
        "offer_slack_min": -2 / 20,
        "offer_late": 1,
        "offer_orders": 0.5,
    }
    expected |= {"x": -1, "rivals": 0}
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_the_charge_that_is_seen_falls_along_a_leg(tmp_path):
    settings = {"battery": {"range_km": 10, "charge": 1, "stations": [point(E)]}, "rules": {"offers_en_route": True}}
    model = on_street(tmp_path, [(0, A, E), (5, D, E)], "start: station -> goal", script=[], **settings)
    finish(model)
    seen = dict(model.hook(Followers).behaviour.asked)[5]  # Just short of C, with 2 km to go.
    assert (seen["charge_km"], seen["spare_km"]) == pytest.approx((0.8, 0.6))


def test_an_event_counts_when_it_happens_and_not_when_the_courier_steps_up(tmp_path):
    rule, rules = ("start: delivered -> goal", "any: refused -> dead"), {"door_min": 6, "late_after_min": 99}
    model = on_street(tmp_path, [(0, A, B), (4, B, C)], *rule, script=["accept", "wait", "refuse"], rules=rules)
    finish(model)
    assert (trace(model), model.hook(QuestProgress).ended_min[0]) == (
        ["picked home", "refused"],
        4,
    )  # The handover is at 6.


def test_a_quest_opens_after_the_warm_up(tmp_path):
    model = on_street(tmp_path, [(2, A, B), (15, B, C)], "start: delivered -> goal", script=[], warmup_minutes=10)
    tables = finish(model)
    assert (tables.orders.delivered_min.tolist(), tables.couriers.quest_min[0]) == ([5, 18], 18)
    assert model.hook(Followers).behaviour.asked[0][0] == 10


def test_an_action_out_of_turn_is_refused(tmp_path):
    with pytest.raises(
        WaimaiError, match=r"Scripted chose 'accept' for courier 0 .* `situations.allowed` permits only: wait"
    ):
        finish(on_street(tmp_path, [(9, B, D)], "start: east -> goal", script=["accept"]))


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (
            ["start: picked -> goal", "start: west -> dead"],
            "not deterministic: at 'start', the event picked, west meets",
        ),
        (["start: home -> goal", "any: late -> dead"], "not deterministic.*delivered, late, home"),
        (["start: picked -> a", "a: late -> dead"], "cannot be won: no shift reaches 'goal'. Add an edge"),
        (["start: picked -> dead", "start: delivered -> goal"], "cannot be won.*'delivered' can never be met"),
        (["start: picked -> a", "a: station -> goal"], "cannot be won.*'station' needs batteries"),
        (["start: picked and delivered -> goal"], "'picked and delivered' is true of no event"),
        (["start: picked -> gaol"], "no edge leaves 'gaol'.*Did you mean 'goal'"),
        (["begin: picked -> goal"], "no edge leaves 'start'"),
        (["start: picked -> goal", "goal: late -> dead"], "no edge can lead from 'goal'"),
        (["start: picked and wset -> goal"], "'wset' is neither an event nor a zone. Did you mean 'west'"),
        (["start: picked or late -> goal"], "an edge of its own"),
    ],
)
def test_a_faulty_quest_is_refused_with_the_reason(rule, reason):
    with pytest.raises(WaimaiError, match=reason):
        waimai.load_scenario("tiny", TINY_QUEST | {"quest.edges": edges(*rule), "battery.range_km": 0})


def test_zones_and_stations_must_be_on_the_map_and_a_zone_may_be_drawn():
    with pytest.raises(WaimaiError, match=r"quest\.zones\.west holds no junction"):
        waimai.run("tiny", settings=TINY_QUEST | {"quest.zones.west.lon": 100})
    with pytest.raises(WaimaiError, match=r"number 1 is [\d,.]+ km from any street"):
        waimai.run("tiny", settings=TINY_QUEST | {"battery.stations": [{"lon": 100, "lat": 22}]})
    inner = {"quest.zones.inner": TINY_QUEST["quest.zones.west"] | {"km": 0.3}}
    nested, alone = (
        waimai.make_model("tiny", settings=TINY_QUEST | inner | more).hook(Followers).places
        for more in ({}, {"quest.zones.west": False})
    )
    assert (alone.names, nested.names) == (["inner"], ["west", "inner"])
    assert ((nested.zone == 1) == (alone.zone == 0)).all()
    corners = [[114, 22], [114.055, 22], [114.055, 23], [114, 23], [114, 22]]
    Path("west.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    model = waimai.make_model("tiny", settings=TINY_QUEST | {"quest.zones.west.area": "west.geojson"})
    assert ((model.hook(Followers).places.zone == 0) == (model.city.roads.lon <= 114.055)).all()


def test_a_quest_that_nobody_follows_changes_only_the_bonus():
    settings = TINY_QUEST | {"battery.range_km": 0, "quest.edges": edges("start: on_time and west -> goal")}
    plain, with_quest = (waimai.run("tiny", settings=settings | more) for more in ({"quest.edges": []}, {}))
    assert plain.stops.equals(with_quest.stops)
    assert with_quest.summary["pay"] - plain.summary["pay"] == pytest.approx(with_quest.summary["bonus"])
    assert with_quest.summary["bonus"] > 0


class Whimsical:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, situations):
        return (self.rng.random(situations.allowed.shape) * situations.allowed).argmax(axis=1)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_followers_and_the_platform_do_the_books_agree(seed):
    Path("whim.py").write_text(f"import numpy as np\n{inspect.getsource(Whimsical)}")
    settings = FULLER | TINY_QUEST | {"quest.behaviour": "whim.py", "battery.range_km": 6, "privacy.withhold": 0.3}
    settings |= {"quest.edges": edges("start: on_time -> goal", "any: flat -> dead")}
    settings |= {"conditions.cancel_share": 0.3, "conditions.riding_sigma": 0.2, "warmup_minutes": 8}
    settings |= {
        "couriers.shifts": [
            {"start": "11:52", "end": "12:20", "share": 0.5},
            {"start": "12:10", "end": "13:00", "share": 0.5},
        ]
    }
    result = waimai.run("tiny", Wild, seed=seed, settings=settings, out="kept")
    couriers, stops, ledger = result.couriers, result.stops, result.ledger
    assert set(couriers.quest) == {"goal", "dead", "unfinished"}
    assert sorted(ledger.courier[ledger.kind == "bonus"]) == couriers.courier[couriers.quest == "goal"].tolist()
    assert result.summary["pay"] == pytest.approx(ledger.paid[ledger.scored].sum())
    assert not (stops.arrive_min < stops.groupby("courier").leave_min.shift() - 1e-6).any()
    assert set(result.orders.status) <= {"delivered", "lost", "cancelled"}
    assert_same_tables(result, waimai.load_result("kept"))
    assert "Quests won" in waimai.report(result, "page.html").read_text()
