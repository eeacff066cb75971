"""Reading a log: orders with their outcomes, and stops."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import DATA, TABLES, A, B, C, needs_data, write_street

import waimai
from waimai.model.core.log import KINDS
from waimai.scenarios.data.stops import OWN_KINDS
from waimai.scenarios.data.times import Calendar
from waimai.scenarios.loading.cities import open_map
from waimai.scenarios.loading.observed import read_both_logs, read_courier_speeds, read_observed

NAN = np.nan
NOON = 720
NOON_IN_UNIX = 1743393600  # On 2025-03-31 in Shenzhen.
ORDERS = ["order_id,placed,courier,accepted", "a,12:00,Li,12:01", "b,12:02,Li,12:03", "c,12:30,Li,12:31"]
STOPS = [
    "order_id,kind,time",
    "a,pickup,12:05",
    "b,pickup,12:06",
    "a,dropoff,12:12",
    "b,dropoff,12:20",
    "c,pickup,12:35",
    "c,dropoff,12:45",
]


def opened(source, settings=None):
    scenario = waimai.load_scenario(source, settings)
    city = open_map(scenario)[1]
    return Calendar(scenario, city.roads.centre), city


@pytest.fixture
def read(tmp_path):
    """Reads a log of orders from A to B on the street, with these further columns. `__` is a key's dot."""
    street = write_street(tmp_path, [])

    def read(orders, stops=None, *, reader=read_observed, **settings):
        header, *rows = orders
        lines = [f"pickup_node,dropoff_node,{header}", *(f"{A},{B},{row}" for row in rows)]
        Path("orders.csv").write_text("\n".join(lines), "utf-8-sig")
        if stops:
            Path("stops.csv").write_text("\n".join(stops), "utf-8-sig")
            settings["observed__stops"] = "stops.csv"
        return reader(*opened(street, {key.replace("__", "."): value for key, value in settings.items()}))

    return read


def route(log):
    """Each trip as text, with capitals for pickups."""
    ids = log.demand.order_id[log.stops.order]
    letters = pd.Series(np.where(log.stops.is_door, ids, [name.upper() for name in ids]))
    return letters.groupby(log.stops.trip).sum().tolist()


def same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def changed(lines, old, new):
    assert old in lines
    return [new if line == old else line for line in lines]


@pytest.mark.parametrize(
    "header",
    [
        "created_at,rider_id,accepted_at,actual_ready_time,picked_up_at,delivered_at,ready_time,promised_at,distance_m",
        "下单时间,骑手ID,接单时间,出餐时间,取餐时间,送达时间,预计出餐时间,预计送达时间,配送距离",
        "platform_order_time,courier_id,grab_time,cooked_at,fetch_time,arrive_time,estimate_meal_prepare_time,"
        "estimate_arrived_time,distance",
    ],
)
def test_outcomes_are_found_by_platforms_words(read, header):
    times = [f"2025-03-31 12:{minute:02}" for minute in (0, 1, 9, 10, 25, 8, 40)]
    log = read([header, ",".join([times[0], "7", *times[1:], "1300"])])
    same(np.ravel(log.outcomes), [0, 721, 729, 730, 745, NAN])
    same([log.demand.placed_min, log.demand.preparation_min, log.demand.promise_min], [[720], [8], [40]])
    same(log.road_km, [1.3])
    assert (log.first_day, log.courier_ids.tolist()) == (datetime.date(2025, 3, 31), ["7"])


def test_an_unknown_time_is_unknown_however_it_is_written(read):
    unknown = ["", "0", "0.0", "-1", "NULL", r"\N", "NaT", "-", "1970-01-01 08:00:00", "0000-00-00 00:00:00"]
    unknown += ["1/1/1970 0:00", "1969-12-31T16:00:00-08:00", "9999-12-31", "-28800", "00:00:00"]
    rows = [f"{NOON_IN_UNIX + row},{cell}" for row, cell in enumerate([NOON_IN_UNIX + 600, *unknown])]
    log = read(["create_time,delivered_time", *rows])
    same(log.outcomes.delivered_min, [730] + [NAN] * len(unknown))


def test_zero_and_midnight_are_times_where_they_can_be(read):
    outcomes = read(["placed_min,accepted_min,cancelled", "0,0,0", "5,0,0"]).outcomes
    same([outcomes.accepted_min, outcomes.cancelled_min], [[NOON, NAN], [NAN, NAN]])
    log = read(["placed,delivered", "23:40,00:00", "00:10,00:30"])
    same([log.demand.placed_min, log.outcomes.delivered_min], [[1420, 1450], [1440, 1470]])
    assert log.first_day is None


def test_days_without_dates_follow_one_another(read):
    order_log, log = read(["day,placed,delivered", "4,11:00,11:30", "3,12:00,12:20"], reader=read_both_logs)
    same(log.outcomes.delivered_min, [740, 1440 + 690])
    assert order_log.placed.days.number.tolist() == [3, 4]


def test_orders_booked_ahead_and_odd_promises_are_kept(read):
    header = "create_time,estimate_pick_time,promise_deliver_time"
    rows = [
        f"{NOON_IN_UNIX},{NOON_IN_UNIX + 86400},{NOON_IN_UNIX + 3 * 86400}",
        f"{NOON_IN_UNIX + 60},0,{NOON_IN_UNIX}",
    ]
    demand = read([header, *rows]).demand
    same([demand.preparation_min, demand.promise_min], [[1440, NAN], [4320, -1]])


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("status", "Cancelled", "done"),
        ("订单状态", "已取消", "已完成"),
        ("cancelled", "TRUE", "FALSE"),
        ("is_cancelled", "1", "0"),
    ],
)
def test_a_cancellation_without_a_time_is_at_the_last_known_one(read, column, yes, no):
    with pytest.warns(waimai.WaimaiWarning, match="1 orders are marked as cancelled, but not when"):
        log = read([f"placed,accepted,finish_time,{column}", f"12:00,12:01,12:09,{yes}", f"12:05,12:06,12:30,{no}"])
    same([log.outcomes.cancelled_min, log.outcomes.delivered_min], [[729, NAN], [NAN, 750]])


def test_flags_and_durations_are_not_taken_for_times(read):
    header = "placed,accepted,delivery_time,pickup_time,cooked_at"
    log = read([header, "2025-03-31 12:00,yes,25,0:12:30,Unit 3", "2025-03-31 12:05,no,31,0:09:00,Unit 4"])
    assert log.tables["order_file"]["unread"] == header.split(",")[1:]
    assert np.isnan(log.outcomes.delivered_min).all()


def test_an_order_that_runs_backwards_is_named_or_dropped_with_its_trip(read):
    orders = changed(ORDERS, "b,12:02,Li,12:03", "b,12:02,Li,11:50")
    with pytest.raises(waimai.WaimaiError, match=r"line 3, column accepted: time runs backwards.* 12\.0 minutes"):
        read(orders, STOPS)
    with pytest.warns(waimai.WaimaiWarning, match="1 of 2 trips are left out whole"):
        log = read(orders, STOPS, demand__invalid="drop")
    assert route(log) == ["Cc"]
    same(log.outcomes.delivered_min, [732, 765])


def test_a_time_that_is_rounded_to_the_minute_does_not_run_backwards(read):
    same(read(["placed,accepted", "12:00:30,12:00"]).outcomes.accepted_min, [720.5])
    with pytest.raises(waimai.WaimaiError, match="backwards"):
        read(["placed,accepted", "12:00:30,12:00:10"])


def test_stops_fill_in_the_orders_times(read):
    log = read(ORDERS, STOPS)
    assert route(log) == ["ABab", "Cc"]
    same(log.stops.minute - NOON, [5, 6, 12, 20, 35, 45])
    same([log.outcomes.picked_min - NOON, log.outcomes.delivered_min - NOON], [[5, 6, 35], [12, 20, 45]])


@pytest.mark.parametrize(("accepted", "trips"), [("12:19", ["AaBb"]), ("12:21", ["Aa", "Bb"]), ("", ["Aa", "Bb"])])
def test_a_trip_goes_on_while_the_courier_has_accepted_more(read, accepted, trips):
    header = "id,placed,courier,accepted,picked,delivered"
    assert route(read([header, "a,12:00,1,12:01,12:10,12:20", f"b,12:02,1,{accepted},12:25,12:30"])) == trips


def test_a_trips_name_may_come_again_on_another_day(read):
    orders = ["id,placed", "a,2025-03-31 21:00", "b,2025-04-01 08:00", "c,2025-04-01 08:01"]
    stops = ["rider_id,wave,seq,order_id,type,time,start_node"]
    stops += [f"9,0,4,b,送达,,{C}", f"9,0,1,b,取餐,08:10,{C}", f"9,0,2,c,取餐,08:11,{C}", f"9,0,3,c,送达,08:20,{C}"]
    stops += ["9,0,2,a,送达,21:20,", "9,0,1,a,取餐,21:10,"]
    with pytest.warns(waimai.WaimaiWarning, match="the start of 1 of 2 trips is taken as unknown"):
        log = read(orders, stops)
    assert route(log) == ["Aa", "BCcb"]
    assert log.stops.start_node.tolist() == [-1, -1, 2, 2, 2, 2]
    assert log.outcomes.courier.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b,dropoff,12:20", "b,dropoff,12:08", "line 5, column time: time runs backwards.* previous stop, in line 4"),
        ("a,pickup,12:05", "a,pickup,11:05", "line 2, column time: .* before the order was placed"),
        ("a,dropoff,12:12", "a,dropoff,12:12\nx,pickup,12:13", "line 5, column order_id: this stop has no order.* 'x'"),
        ("b,pickup,12:06", "b,dropoff,12:06\nb,pickup,12:07", "line 3, .* comes before its pickup, in line 4"),
        ("b,pickup,12:06", "b,pickup,12:06\nb,pickup,12:07", "line 4, .* has such a stop already"),
        ("b,dropoff,12:20", "b,dropoff,soon", "line 5, column time: 'soon' is not a time"),
    ],
)
def test_a_faulty_stop_is_named_or_dropped_with_its_trip(read, old, new, message):
    stops = changed(STOPS, old, new)
    with pytest.raises(waimai.WaimaiError, match=f'(?s)stops.csv, {message}.*observed.invalid = "drop"'):
        read(ORDERS, stops)
    with pytest.warns(waimai.WaimaiWarning, match="1 of 2 trips are left out whole"):
        log = read(ORDERS, stops, observed__invalid="drop")
    assert route(log) == ["Cc"]
    assert len(log.demand.pickup) == 3


def test_ids_match_however_they_were_saved_and_the_stops_courier_counts(read):
    orders = ["id,placed,courier", "1,12:00,Jose\u0301", "2,12:01,7.0", "3,12:02,Li"]
    made = [("1.0", "Jos\u00e9"), ("'2", "7"), ("3", "Wang")]
    stops = ["order,courier,kind,time"]
    stops += [f"{order},{courier},{kind},12:10" for order, courier in made for kind in ("pickup", "dropoff")]
    with pytest.warns(waimai.WaimaiWarning, match="1 orders have another courier here .* 'Wang' for 'Li'"):
        log = read(orders, stops)
    assert log.courier_ids[log.outcomes.courier].tolist() == ["Jos\u00e9", "7", "Wang"]
    with pytest.raises(waimai.WaimaiError, match=r"line 7, .* in line 6, have different couriers"):
        read(orders, changed(stops, "3,Wang,dropoff,12:10", "3,Li,dropoff,12:10"))


def test_stops_take_the_orders_unit_of_time(read):
    stops = ["order,kind,time", "a,pickup,600", "a,dropoff,1200"]
    same(read(["id,placed,courier", "a,60,1"], stops, demand__time_unit="seconds").stops.minute - NOON, [10, 20])


def test_a_distance_is_in_its_stated_unit_or_the_one_that_fits(read):
    for header, cell, km in (("distance", "1.3", 1.3), ("distance_miles", "1", 1.609), ("distance", "1250 m", 1.25)):
        same(read([f"placed,{header}", f"1,{cell}", "2,NULL"]).road_km, [km, NAN])
    with pytest.warns(waimai.WaimaiWarning, match="which is no distance by road"):
        assert read(["placed,distance", "1,25"]).road_km is None


def test_stops_without_times_are_put_pickup_first(read):
    with pytest.warns(waimai.WaimaiWarning, match="may not be in the order ridden"):
        log = read(ORDERS, [*STOPS[:5], "c,dropoff,0", "c,pickup,0"])
    assert route(log) == ["ABab", "Cc"]


def test_the_end_of_summer_time_does_not_run_backwards(read):
    change = 1761440400  # 03:00 becomes 02:00 in Berlin.
    orders = ["id,placed,courier", f"a,{change - 600},1", f"b,{change + 60},1"]
    made = [("a,pickup", -300), ("b,pickup", 120), ("a,dropoff", 300), ("b,dropoff", 600)]
    log = read(orders, ["order,kind,time", *(f"{stop},{change + at}" for stop, at in made)], time_zone="Europe/Berlin")
    assert route(log) == ["ABab"]
    same(log.outcomes.delivered_min - log.demand.placed_min, [9, 15])


@pytest.mark.parametrize("with_stops", [True, False])
def test_a_runs_own_tables_are_a_log(with_stops):
    settings = {"conditions.preparation_sigma": 0.3, "demand.preparation_min": 8, "conditions.cancel_share": 0.2}
    result = waimai.run("tiny", settings=settings | {"rules.counter_min": 2, "rules.door_min": 2}, out="run")
    tables = {"demand.file": "run/orders.csv", "observed.stops": "run/stops.csv" if with_stops else ""}
    calendar, city = opened("run", tables)
    log = read_observed(calendar, city)

    orders = result.orders.loc[log.demand.order_id.astype(int)]
    start = -result.scenario.minute_of("0:00")
    assert orders.cancelled_min.notna().any()
    for field in ("accepted_min", "picked_min", "delivered_min", "cancelled_min"):
        same(getattr(log.outcomes, field), orders[field] + start)
    same(log.outcomes.cooked_min, orders.ready_min + start)
    same(log.demand.preparation_min, orders.expected_min - orders.placed_min)
    same(log.demand.promise_min, orders.due_min - orders.placed_min)
    same(log.road_km, orders.direct_km)

    made = result.stops[result.stops.kind.isin(["pickup", "dropoff"])]
    made = made.sort_values("courier", key=lambda courier: courier.astype(str), kind="stable")
    assert city.roads.ids[log.stop_node].tolist() == made.node.tolist()
    if with_stops:
        is_first = np.diff(log.stops.trip, prepend=-1) > 0
        assert (
            city.roads.ids[log.stops.start_node[is_first]].tolist()
            == result.stops.node[made.index[is_first] - 1].tolist()
        )
        assert set(KINDS) == OWN_KINDS | {"pickup", "dropoff"}


@pytest.mark.parametrize("place", [{}, {"map.straight_line": True}])
def test_no_outcome_bears_on_a_run(place):
    known = pd.DataFrame({"id": ["a", "b"], "plat": 22.531, "plon": 114.052, "dlat": [22.538, 22.533], "dlon": 114.06})
    known = known.assign(placed=["12:00", "12:04"], estimated_ready_time=["12:05", "12:10"])
    known.to_csv("known.csv", index=False)
    outcomes = {"ready_time": "12:20", "rider": "Li", "Done": "12:40", "promise_deliver_time": "12:06"}
    known.assign(**outcomes, status="cancelled", distance_km=3).to_csv("all.csv", index=False)
    Path("stops.csv").write_text("order,kind,time,start_lat,start_lon\na,pickup,12:21,22.52,114.04\n")

    blind = {"demand.file": "known.csv", "demand.columns.ready": "estimated_ready_time"}
    told = {"demand.file": "all.csv", "demand.columns.delivered": "Done", "observed.stops": "stops.csv"}
    first, second = (waimai.run("tiny", settings=place | settings) for settings in (blind, told))
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table))
    assert (second.orders.expected_min - second.orders.placed_min).tolist() == [5, 6]


def test_speeds_and_fitted_days_are_read_and_stored():
    Path("speeds.csv").write_text("id,speed\n007,1.25\nLi,0.9\n")
    Path("own.toml").write_text('extends = "tiny"\n[observed]\nspeeds = "speeds.csv"\nfitted_days = [2025-03-31]\n')
    Path("saved.toml").write_text(waimai.load_scenario("own.toml").to_toml())
    observed = waimai.load_scenario("saved.toml").observed
    assert (read_courier_speeds(observed), observed.fitted_days) == ({"007": 1.25, "Li": 0.9}, ["2025-03-31"])
    assert "observed" not in waimai.load_scenario("tiny").to_dict()
    assert read_courier_speeds(waimai.load_scenario("tiny").observed) == {}


@needs_data
@pytest.mark.filterwarnings("ignore::waimai.WaimaiWarning")
def test_elemes_files_are_read_as_they_are():
    orders, stops = (sorted((DATA / "logs" / "eleme").glob(f"{kind}_*")) for kind in ("order", "action"))
    log = read_observed(
        *opened("shenzhen", {"map.straight_line": True, "demand.file": orders, "observed.stops": stops})
    )
    took_min = log.outcomes.delivered_min - log.demand.placed_min
    assert (len(took_min), np.isfinite(took_min).sum(), log.stops.trip[-1] + 1) == (12_397, 3770, 2761)
    assert np.nanquantile(took_min, [0.1, 0.5, 0.9]) == pytest.approx([13.3, 24.0, 46.6], abs=0.06)
    assert (took_min > log.demand.promise_min).sum() / 3770 == pytest.approx(0.02, abs=0.002)
