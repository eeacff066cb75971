import json
from pathlib import Path

import numpy as np
import pytest
from support import DATA, Wild, assert_same_tables, needs_data

import waimai
from waimai import Move, Offer, WaimaiError
from waimai.scenarios.data.grubhub import FILES, Instance
from waimai.scenarios.results.grubhub_checker import check_solution
from waimai.scenarios.results.grubhub_solution import ASSIGNMENTS, COURIERS, HEADERS, ORDERS, read_solution

# At 100 m a minute: c1 is 3 minutes from r1, which is 5 from o1 (450 m, rounded up), and o1 is 2 from o2.
PENCIL = {
    "restaurants.txt": ["r1 300 0", "r2 300 900"],
    "orders.txt": ["o1 750 0 0 r1 4", "o2 950 0 1 r1 9", "o3 300 1000 70 r2 75"],
    "couriers.txt": ["c1 0 0 0 60"],
    "instance_parameters.txt": ["100 4 4 40 90 10 15"],
}
SOLVED = {
    ASSIGNMENTS: ["1 9 c1 o1 o2"],
    ORDERS: ["o1 0 4 9 18 c1", "o2 1 9 9 24 c1"],
    COURIERS: ["c1 0 0 r1", "c1 11 r1 o1", "c1 20 o1 o2"],
}


def write_instance(rows, name="made"):
    (folder := Path(name)).mkdir(parents=True)
    for file, header in FILES.items():
        (folder / file).write_text(
            "\n".join(["\t".join(header), *(row.replace(" ", "\t") for row in rows[file])]) + "\n"
        )
    return folder


def random_instance(seed, name="made"):
    rng = np.random.default_rng(seed)

    def spot():
        return "{} {}".format(*rng.integers(8, size=2) * 130)  # Coarse, so that some places coincide.

    placed, on = rng.integers(60, size=40), rng.integers(40, size=7)
    rows = {
        "restaurants.txt": [f"r{at} {spot()}" for at in range(5)],
        "orders.txt": [f"o{at} {spot()} {t} r{rng.integers(5)} {t + rng.integers(15)}" for at, t in enumerate(placed)],
        "couriers.txt": [f"c{at} {spot()} {t} {t + 45}" for at, t in enumerate(on)],
    }
    return write_instance(PENCIL | rows, name)


class WildAmongRestaurants(Wild):
    def dispatch(self, market):
        moved = market.rng.integers(1, 6)
        return [
            Move(one.courier, moved) if isinstance(one, Move) else Offer(one.courier, one.orders)
            for one in super().dispatch(market)
        ]


def texts(rows):
    return {name: "\n".join([HEADERS[name], *rows[name], ""]) for name in HEADERS}


def test_a_run_writes_the_solution_that_a_pencil_gives(cli):
    summary = json.loads(cli("run", write_instance(PENCIL), "--policy", "nearest", "--out", "run", "--json")[1])
    assert read_solution(Path("run")) == texts(SOLVED)
    figures = check_solution(Instance.read(Path("made")), texts(SOLVED))
    assert (figures["delivery_min"], figures["delivered"], figures["pay"]) == (20.5, 2, 20)
    assert (summary["delivery_min"], summary["delivered"], summary["pay"]) == (20.5, 2, 20)
    assert_same_tables(waimai.run("run"), waimai.load_result("run"))
    assert "Straight lines" in waimai.report("run").read_text("utf-8")


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"c1 11 r1": "c1 10 r1"}, "leaves the counter too soon"),
        ({"c1 20 o1": "c1 18 o1"}, "leaves o1 too soon"),
        ({"c1 20 o1": "c1 15 o1"}, "not there to leave until 16"),
        ({"1 9 c1": "1 8 c1"}, "cannot be before 9"),
        ({"c1 0 0 r1": "c1 5 0 r1"}, "cannot be before 10"),
        ({"1 9 c1": "0 9 c1"}, "not yet placed"),
        ({"1 9 c1": "10 9 c1"}, "before the assignment"),
        ({"1 9 c1": "61 61 c1"}, "after the shift"),
        ({"1 9 c1 o1 o2": "1 9 c1 o1 o2 o3"}, "several restaurants"),
        ({"1 9 c1 o1 o2": "1 9 c1 o2 o1"}, "where o2 is next"),
        ({"1 9 c1 o1 o2": "1 9 c1 o1 o2 o1"}, "assigned twice"),
        ({"1 9 c1 o1 o2": "1 9 c1 o2\n1 9 c1 o1"}, "where o2 is next"),
        ({"1 9 c1 o1 o2": "1 9 c1 o1\n1 9 c1 o2"}, "put off"),
        ({"1 9 c1 o1 o2": "1 5 c1 o1\n1 9 c1 o2"}, "with the last bundle delivered"),
        ({"c1 20 o1 o2": "c1 20 r1 o2"}, "is at o1, not r1"),
        ({"c1 20 o1 o2": ""}, "never goes to o2"),
        ({"9 24 c1": "9 23 c1"}, "by the other files"),
        ({"o2 1 9 9 24 c1": ""}, "delivered but not listed"),
        ({"c1 20 o1 o2": "c1 20 o1 o2\nc1 40 o2 o3"}, "nothing to deliver"),
        ({"c1 20 o1 o2": "c1 20 o1 o2\nc1 40 o2 0"}, "no restaurant or order"),
        ({"c1 20 o1 o2": "c1 20 o1 o2\nc1 40.5 o2 r1"}, "whole minute"),
        ({"9 24 c1": "9 nan c1"}, "not a number"),
    ],
)
def test_the_checker_refuses_each_broken_rule(changes, problem):
    ((old, new),) = changes.items()
    files = {name: text.replace(old, new) for name, text in texts(SOLVED).items()}
    with pytest.raises(WaimaiError, match=problem):
        check_solution(Instance.read(write_instance(PENCIL)), files)


@pytest.mark.parametrize(
    "policy", ["rolling", "lookahead", "value-planner", "nearest", "myopic", "holding", "random", WildAmongRestaurants]
)
def test_the_engine_lets_no_policy_break_a_rule(policy):
    for seed in range(5):
        random_instance(seed, f"all/{seed}")
    for row in waimai.grubhub("all", policy, workers=1, out="out")["instances"]:
        summary = waimai.run(f"all/{row['instance']}", policy).summary
        assert (row["delivered"], row["pay"]) == (summary["delivered"], pytest.approx(summary["pay"]))
        assert row["delivery_min"] == pytest.approx(summary["delivery_min"], abs=1e-3)
    assert len(waimai.grubhub("all", solutions="out")["instances"]) == 5
    assert waimai.grubhub("all/3", solutions="out")["instances"]


def test_a_run_under_other_rules_writes_no_solution():
    with pytest.warns(waimai.WaimaiWarning, match="no solution files"):
        waimai.run(write_instance(PENCIL), "nearest", settings={"rules.door_min": 2}, out="run")
    assert not list(Path("run").glob("solution*"))


def test_a_route_that_mixes_restaurants_and_a_move_to_a_door_are_refused():
    model = waimai.make_model(write_instance(PENCIL | {"orders.txt": ["o1 750 0 0 r1 4", "o2 950 0 0 r2 9"]}))
    stops = [("pickup", 0), ("pickup", 1), ("dropoff", 0), ("dropoff", 1)]
    with pytest.raises(WaimaiError, match="one restaurant"):
        model.apply([Offer(0, [0, 1], stops=stops)])
    with pytest.raises(WaimaiError, match="only to a restaurant"):
        model.apply([Move(0, model.observe().orders.dropoff_node[0])])


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("o9 1 1 0 r7 4", "line 5: its restaurant"),
        ("o1 1 1 0 r1 4", "line 5: this order is listed twice"),
        ("o9 1 1 5 r1 4", "line 5: it is ready before"),
        ("o9 3.742 1 0 r1 4", "line 5, column x: the point"),
        ("o9 1 1 0 r1", "line 5, column ready_time"),
    ],
)
def test_a_bad_row_is_named(row, problem):
    with pytest.raises(WaimaiError, match=problem):
        waimai.run(write_instance(PENCIL | {"orders.txt": [*PENCIL["orders.txt"], row]}))


@needs_data
def test_rolling_beats_the_nearest_courier_on_a_real_instance():
    rolling, nearest = (
        waimai.grubhub(DATA / "grubhub/1o50t100s1p100", name)["instances"][0] for name in ("rolling", "nearest")
    )
    assert rolling["delivered"] >= nearest["delivered"]
    assert rolling["bound_min"] < rolling["delivery_min"] < nearest["delivery_min"] - 5
