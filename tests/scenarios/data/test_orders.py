import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import DATA, A, B, C, D, E, needs_data, write_street

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.scenarios.data import datums


@pytest.fixture
def scenario(tmp_path):
    return write_street(tmp_path, [(0, A, C), (2.5, D, B), (7, E, E), (9, B, A)])


def orders(scenario, **arguments):
    return waimai.run(scenario, **arguments).orders.drop(columns="line")


SAVINGS = {
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "a title, capitals and empty rows": lambda text: f"订单\n\n{text.upper()},,,,\n\n".encode("gb18030"),
    "spaces and quotes": lambda text: "\n".join('"' + row.replace(",", '", "') + '"' for row in text.split()).encode(),
    "an old Mac's line ends": lambda text: text.replace("\n", "\r").encode(),
    "Excel's sep line, and Ctrl-Z": lambda text: f"sep=|\n{text.replace(',', '|')}\x1a".encode(),
    "a comment, and the header again": lambda text: f"{text}# joined\n{text.split()[0]}\n".encode(),
    "full-width digits": lambda text: text.replace("2", "２").encode("utf-8-sig"),
    "rows reversed": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_gives_the_clean_files_result(scenario, saving):
    clean = orders(scenario)
    assert clean.pickup_node.tolist() == [A, D, E, B]
    Path("orders.csv").write_bytes(SAVINGS[saving](Path("orders.csv").read_text()))
    assert orders(scenario).equals(clean)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("22.5,114,22.5,,3", "line 6, column dlon: the cell is empty"),
        ("22.5,114,22.5,114,noon", "line 6, column minute: 'noon' is not a number"),
        ("114,22.5,114,22.5,3", "are latitude and longitude swapped"),
        ("22.5,114,22.5,114,3,5", "line 6: there are more cells"),
        ('22.5,114,22.5,114,"1,500"', "may mark thousands or decimals"),
        ('22.5,114,"22.5,114,3\n22.5,114,22.5,114,3', "line 6: a quote is opened"),
        ("22500000,114,22.5,114,3", "column plat: 22500000 is out of range"),
        ("22.5,114,22.5,114,nan", "'nan' is not a number"),
        ("22.5,114,22.5,114,-1", "Minutes count from 0"),
        ("22.6,114,22.5,114,3", r"line 6, column plat: the pickup is 11,1\d\d m from .* Set demand.outside"),
    ],
)
def test_a_bad_row_is_named(scenario, row, message):
    Path("orders.csv").write_text(Path("orders.csv").read_text() + row)
    with pytest.raises(WaimaiError, match=message):
        waimai.run(scenario)


def test_rows_left_out_are_counted(scenario):
    Path("orders.csv").write_text(
        Path("orders.csv").read_text() + "22.6,114,22.5,114,3\n22.5,114,22.5,114,99\n22.5,114\n"
    )
    with pytest.warns(WaimaiWarning, match="1 orders after"):
        summary = waimai.run(scenario, settings={"demand.outside": "drop", "demand.invalid": "drop"}).summary
    assert summary["orders"] == 4
    assert summary["order_file"].items() >= {"rows": 7, "invalid": 1, "outside": 1, "after_end": 1}.items()


def test_a_sample_is_drawn_for_each_seed(scenario):
    samples = {tuple(orders(scenario, seed=seed, settings={"demand.sample": 0.5}).placed_min) for seed in range(6)}
    assert {len(sample) for sample in samples} == {2}
    assert len(samples) > 1


@needs_data
def test_the_studys_orders_on_hong_kong_island():
    demand = {"file": DATA / "demand" / "hong-kong-evening.csv", "outside": "drop"}
    rows = waimai.check("hong-kong", settings={"demand": demand})["order_file"]
    assert rows["rows"] == 10_000
    assert rows["rows"] - rows["outside"] == pytest.approx(1789, rel=0.05)


def table():
    return pd.read_csv("orders.csv")


NOON = pd.Timestamp("2025-03-31 12:00")
SPELLINGS = {
    "clock": lambda at: at.dt.strftime("%H:%M:%S"),
    "twelve hours": lambda at: at.dt.strftime("%I:%M:%S %p"),
    "date": lambda at: at.dt.strftime("%Y-%m-%d %H:%M:%S"),
    "day first": lambda at: at.dt.strftime("%d.%m.%Y %H:%M:%S"),
    "month first": lambda at: at.dt.strftime("%m/%d/%y %I:%M:%S %p"),
    "Chinese": lambda at: at.dt.strftime("%Y年%m月%d日 下午%I:%M:%S"),
    "digits": lambda at: at.dt.strftime("%Y%m%d%H%M%S"),
    "a spreadsheet's days": lambda at: (at - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    "offset": lambda at: at.dt.strftime("%Y-%m-%dT%H:%M:%S+08:00"),
    "UTC": lambda at: (at - pd.Timedelta(hours=8)).dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "Unix seconds": lambda at: (at - pd.Timestamp("1970-01-01 08:00")) // pd.Timedelta(seconds=1),
    "Unix milliseconds": lambda at: (at - pd.Timestamp("1970-01-01 08:00")) // pd.Timedelta(milliseconds=1),
}


def timed(start=NOON):
    rows = table()
    return rows.drop(columns="minute"), start + pd.to_timedelta(rows.minute, "min")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_to_write_a_time_gives_the_same_run(scenario, spelling):
    clean, (rows, at) = orders(scenario), timed()
    rows.assign(**{"Order Time": SPELLINGS[spelling](at)}).to_csv("orders.csv", index=False)
    assert orders(scenario, settings={"start_time": "12:00"}).equals(clean)
    assert orders(scenario).equals(clean)
    assert orders(scenario, settings={"start_time": "11:55"}).placed_min.tolist() == [5, 7.5, 12, 14]


@pytest.mark.parametrize("spelling", ["clock", "date", "Unix seconds"])
def test_a_run_with_no_start_begins_with_its_orders_even_through_midnight_and_is_recorded(scenario, spelling):
    rows, at = timed(pd.Timestamp("2025-03-31 23:55"))
    rows.assign(time=SPELLINGS[spelling](at)).to_csv("orders.csv", index=False)
    result = waimai.run(waimai.load_scenario(scenario), settings={"minutes": 30}, out="out")
    assert (result.scenario.start_time, result.orders.placed_min.tolist()) == ("23:45", [10, 12.5, 17, 19])
    assert waimai.run("out").orders.equals(result.orders)


def test_a_day_is_chosen_from_several_and_an_unclear_date_is_refused(scenario):
    rows, at = timed()
    days = [rows.assign(date=date, time=at.dt.strftime("%H:%M")) for date in ("03/04/2025", "04/04/2025")]
    pd.concat([days[0], days[1][:3]]).to_csv("orders.csv", index=False)
    with pytest.raises(WaimaiError, match=r"day or with the month\. Set day_first"):
        waimai.check(scenario)
    with pytest.warns(WaimaiWarning, match="4 orders before"):
        found = waimai.check(scenario, settings={"day_first": True, "date": datetime.date(2025, 4, 4)})
    assert found["orders"] == 3
    with pytest.raises(WaimaiError, match="from 2025-04-03 12:00 to 2025-04-04 12:07, and the run starts at 9:00"):
        waimai.check(scenario, settings={"day_first": True, "start_time": "9:00"})


@pytest.mark.parametrize(
    "names",
    [
        "Pickup Lat,PICKUP_LNG,dropoff-latitude,DropOffLongitude,Placed (min)",
        "origin_lat,origin_lng,dest_lat,dest_lng,t",
        "sender_lat,sender_lng,recipient_lat,recipient_lng,platform_order_time",
        "商家纬度,商家经度,用户纬度,用户经度,下单时间",
    ],
)
def test_common_column_names(scenario, names):
    clean = orders(scenario)
    table().set_axis(names.split(","), axis=1).to_csv("orders.csv", index=False, encoding="gbk")
    assert orders(scenario).equals(clean)


def test_a_mapping_names_other_columns_and_settles_a_doubt(scenario):
    clean = orders(scenario)
    table().rename(columns={"plat": "where"}).assign(order_time=1).to_csv("orders.csv", index=False)
    with pytest.raises(WaimaiError, match="two columns could hold placed, 'minute' and 'order_time'"):
        waimai.check(scenario)
    with pytest.raises(WaimaiError, match=r"no column for pickup_lat; it has where, plon.*demand\.columns\.pickup_lat"):
        waimai.check(scenario, settings={"demand.columns.placed": "minute"})
    assert orders(scenario, settings={"demand.columns": {"pickup_lat": "Where", "placed": "minute"}}).equals(clean)


def test_a_minute_of_the_hour_is_not_taken_for_the_runs(scenario):
    table().assign(hour=12).to_csv("orders.csv", index=False)
    with pytest.raises(WaimaiError, match="an hour beside its minute"):
        waimai.check(scenario)


def test_node_ids_stand_for_coordinates(scenario):
    clean = orders(scenario)
    clean[["pickup_node", "dropoff_node", "placed_min"]].to_csv("orders.csv", index=False)
    assert orders(scenario).equals(clean)
    Path("orders.csv").write_text(Path("orders.csv").read_text() + f"{A},999,1\n")
    with pytest.raises(WaimaiError, match="line 6, column dropoff_node: node 999 is not on the map"):
        waimai.check(scenario)


def test_workbooks_and_parquet_give_the_csvs_run(scenario):
    clean, (rows, at) = orders(scenario), timed()
    rows.assign(created_at=at.dt.tz_localize("Asia/Shanghai").dt.tz_convert("UTC")).to_parquet("orders.parquet")
    assert orders(scenario, settings={"demand.file": "orders.parquet"}).equals(clean)
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    for row in (["Orders of March"], [], [*rows, "time"], *rows.assign(time=at.dt.time).to_numpy().tolist()):
        sheet.append(row)
    book.save("orders.xlsx")
    assert orders(scenario, settings={"demand.file": "orders.xlsx"}).equals(clean)
    book.copy_worksheet(sheet)["A5"] = None
    book.save("orders.xlsx")
    with pytest.raises(WaimaiError, match="'March' and 'March Copy' both fit"):
        waimai.check(scenario, settings={"demand.file": "orders.xlsx"})
    with pytest.raises(WaimaiError, match=r"orders\.xlsx, row 5, column plat: the cell is empty"):
        waimai.check(scenario, settings={"demand.file": "orders.xlsx", "demand.sheet": "March Copy"})
    Path("orders.xlsx").write_bytes(Path("orders.xlsx").read_bytes()[:900])
    with pytest.raises(WaimaiError, match="not a whole Excel workbook"):
        waimai.check(scenario, settings={"demand.file": "orders.xlsx"})


def test_check_names_every_kind_of_fault_at_once(scenario):
    rows = table().assign(order_id=["a", "b", "a", "c"]).astype(object)
    rows.loc[1, ["plat", "plon"]], rows.loc[3, "minute"] = (114, 22.5), ""
    rows.to_csv("orders.csv", index=False)
    with pytest.raises(
        WaimaiError, match=r"(?s)line 3.*swapped.*line 4, column order_id: 'a' is also the id in line 2.*line 5.*empty"
    ):
        waimai.check(scenario, settings={"demand.outside": "drop"})


def test_ready_times_and_preparation_are_kept(scenario):
    table().assign(prep_min=[1, 2, 3, 4]).to_csv("prepared.csv", index=False)
    table().assign(ready=lambda rows: rows.minute + [1, 2, 3, 4]).to_csv("ready.csv", index=False)  # noqa: RUF005
    for name in ("prepared.csv", "ready.csv"):
        assert orders(scenario, settings={"demand.file": name}).ready_min.tolist() == [1, 4.5, 10, 13]


def test_the_datums_match_published_points():
    lon, lat = np.array([116.404]), np.array([39.915])
    assert np.ravel(datums.from_wgs84(lon, lat, "gcj02")) == pytest.approx([116.4102445, 39.9164043], abs=2e-7)
    assert np.ravel(datums.from_wgs84(*datums.to_wgs84(lon, lat, "gcj02"), "bd09")) == pytest.approx(
        [116.4103694, 39.9213370], abs=2e-7
    )


@pytest.mark.parametrize("datum", ["gcj02", "bd09"])
def test_shifted_coordinates_are_put_back(scenario, datum):
    clean, rows = orders(scenario), table()
    for end in "pd":
        rows[f"{end}lon"], rows[f"{end}lat"] = datums.from_wgs84(*rows[[f"{end}lon", f"{end}lat"]].to_numpy().T, datum)
    rows.to_csv("orders.csv", index=False)
    assert orders(scenario, settings={"demand.coordinates": datum, "demand.snap_m": 0.1}).equals(clean)


@needs_data
def test_shifted_coordinates_are_noticed():
    roads = waimai.make_model("study-peak", "myopic").city.roads
    lon, lat = datums.from_wgs84(roads.lon[::20] + 0.0003, roads.lat[::20], "gcj02")
    pd.DataFrame({"plat": lat, "plon": lon, "dlat": lat, "dlon": lon, "minute": 0}).to_csv("amap.csv", index=False)
    with pytest.warns(WaimaiWarning, match='set demand.coordinates = "gcj02"'):
        waimai.check(
            "study-peak", settings={"demand": {"file": "amap.csv", "outside": "drop"}, "policy.name": "myopic"}
        )


IDS = ["007", "=1+1", "NA", "'@单 <b>, 12345678901234567890"]


def test_ids_come_back_unchanged_and_stay_text(scenario):
    table().assign(**{"Order ID": IDS})[::-1].to_csv("orders.csv", index=False)
    Path("riders.csv").write_text(f"rider_id,node\n-1,{A}\n")
    result = waimai.run(scenario, settings={"couriers.file": "riders.csv", "rules.lost_after_min": 60}, out="out")
    for found in (result, waimai.load_result("out")):
        assert found.orders.order_id.tolist() == IDS
        assert set(found.stops.order_id) == {"", *IDS}
        assert set(found.offers.order_ids) == set(IDS)
        assert set(found.ledger.courier_id) == {"-1"}
    assert pd.read_csv("out/orders.csv", dtype=str).order_id[1] == "'=1+1"
    cells = [row[1] for row in openpyxl.load_workbook(waimai.report("out", "out.xlsx"))["orders"]][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in IDS]


def test_a_windows_scenario_finds_its_table(scenario):
    clean = orders(scenario)
    Path("data").mkdir()
    Path("orders.csv").rename("data/new.csv")
    text = scenario.read_text().replace("orders.csv", "data\\new.csv").replace("\n", "\r\n")
    scenario.write_bytes(f"# 福田\r\n{text}".encode("gbk"))
    assert orders(scenario).equals(clean)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": ["11.02", "11.10", "11.18", "11.30"]}, "may be a time of day"),
        ({"time": [0.4597, 0.46, 0.461, 0.462]}, "may be a time of day"),
        ({"time": "1.74339E+12"}, "has rounded this time"),
        ({"time": "12:02", "dt": ["2025-03-30", "2025-03-31"] * 2}, 'demand.columns.date = "dt"'),
        ({"time": 15, "Paid at": ["2025-03-30 12:00", "2025-03-30 12:05"] * 2}, 'columns.placed = "Paid at"'),
        ({"minute": 1, "note": ['"b', "", "", 'e"']}, "line 2: a quote is opened"),
    ],
)
def test_what_could_be_misread_is_refused(scenario, columns, message):
    table().drop(columns="minute").assign(**columns).to_csv("orders.csv", index=False, quoting=3, quotechar="~")
    with pytest.raises(WaimaiError, match=message):
        waimai.check(scenario)


@pytest.mark.parametrize(
    ("names", "encoding", "shown_as"),
    [
        ("Müller Jürgen Crème b", "cp1252", "cp1252"),
        ("Conceição-1 b c d", "cp1252", "cp1252"),
        ("甲 乙 丙 丁", "gbk", "gb18030"),
        ("甲 Müller c d", "utf-16", "utf-16"),
    ],
)
def test_ids_survive_a_windows_encoding_and_check_shows_it_with_the_columns(scenario, cli, names, encoding, shown_as):
    table().assign(id=names.split(), tip=1).to_csv("orders.csv", index=False, encoding=encoding)
    assert waimai.run(scenario).orders.order_id.tolist() == names.split()
    shown = cli("check", scenario)[1]
    assert "pickup_lat from 'plat'" in shown
    assert "Not read: tip" in shown
    assert f"Encoding: {shown_as}" in shown


@pytest.mark.parametrize(
    ("name", "encoding"), [("Peña", "cp1252"), ("福田", "gbk"), ("臺北", "big5"), ("€5", "utf-8"), ("b", "utf-16-le")]
)
def test_a_named_encoding_replaces_the_guess(scenario, name, encoding):
    table().assign(id=[name, "x", "y", "z"]).to_csv("orders.csv", index=False, encoding=encoding)
    result = waimai.run(scenario, settings={"demand.encoding": encoding})
    assert result.orders.order_id[0] == name
    assert result.summary["order_file"]["encoding"] == encoding


@pytest.mark.parametrize(
    ("saved_as", "settings", "named"), [("utf-32", {}, ".*"), ("cp1252", {"demand.encoding": "utf-8"}, "utf-8")]
)
def test_a_file_that_does_not_decode_is_refused_with_the_key_to_set(scenario, saved_as, settings, named):
    table().assign(id=["Müller", "x", "y", "z"]).to_csv("orders.csv", index=False, encoding=saved_as)
    with pytest.raises(WaimaiError, match=rf"orders\.csv is not a text file in {named}\. .* demand\.encoding"):
        waimai.check(scenario, settings=settings)


def test_results_never_replace_an_input(scenario):
    before = Path("orders.csv").read_bytes()
    for write in (
        lambda: waimai.run(scenario, out=".", overwrite=True),
        lambda: waimai.run(scenario).save(".", overwrite=True),
    ):
        with pytest.raises(WaimaiError, match=r"would replace orders\.csv, which is an input"):
            write()
    assert Path("orders.csv").read_bytes() == before
