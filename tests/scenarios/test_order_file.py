from pathlib import Path

import pytest
from support import DATA, A, B, C, D, E, needs_data, write_street

import waimai
from waimai import WaimaiError, WaimaiWarning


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
        ("22.5,114,22.5,114,-1", "Minutes count from 0"),
        ("22.6,114,22.5,114,3", r"line 6: the pickup is 11,1\d\d m from .* Set demand.outside"),
    ],
)
def test_a_bad_row_is_named(scenario, row, message):
    Path("orders.csv").write_text(Path("orders.csv").read_text() + row)
    with pytest.raises(WaimaiError, match=message):
        waimai.run(scenario)


def test_rows_left_out_are_counted(scenario):
    Path("orders.csv").write_text(Path("orders.csv").read_text() + "22.6,114,22.5,114,3\n22.5,114,22.5,114,99\n")
    with pytest.warns(WaimaiWarning, match="1 orders after"):
        summary = waimai.run(scenario, settings={"demand.outside": "drop"}).summary
    assert (summary["orders"], summary["order_file"]) == (4, {"rows": 6, "outside": 1, "after_end": 1})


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
