"""Each order's promise, from a column of the user's file."""

from pathlib import Path

import pytest

import waimai

ORDERS = """id,plat,plon,dlat,dlon,placed,Deliver by,promise_min
b,22.527,114.048,22.533,114.044,23:58,00:43,45
a,22.531,114.052,22.538,114.060,23:52,23:53,1
"""


@pytest.fixture(autouse=True)
def _own():
    Path("orders.csv").write_text(ORDERS)
    Path("own.toml").write_text('extends = "tiny"\nstart_time = "23:50"\ndemand.file = "orders.csv"\n')


@pytest.mark.parametrize("columns", [{"promised": "Deliver by"}, {"promise": "promise_min"}])
def test_lateness_is_measured_against_a_named_column(columns):
    result = waimai.run("own.toml", settings={"demand.columns": columns})
    assert result.orders.order_id.tolist() == ["a", "b"]
    assert result.orders.due_min.tolist() == [3, 53]
    assert (result.summary["delivered"], result.summary["late"]) == (2, 1)


def test_a_column_that_is_not_named_is_only_pointed_out(cli):
    result = waimai.run("own.toml")
    assert result.orders.due_min.tolist() == [42, 48]
    assert result.summary["late"] == 0
    _, printed, _ = cli("check", "own.toml")
    assert 'set demand.columns.promised = "Deliver by"' in printed
    assert 'set demand.columns.promise = "promise_min"' in printed
    _, printed, _ = cli("check", "own.toml", "--set", "demand.columns.promise=promise_min")
    assert "Not read: Deliver by" in printed
    assert "To measure" not in printed


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        ({"promised": "Deliver by"}, "23:50,5", "line 4, column Deliver by: this is -5 minutes after the order"),
        ({"promised": "Deliver by"}, ",5", "line 4, column Deliver by: the cell is empty"),
        ({"promise": "promise_min"}, "23:59,2700", "line 4, column promise_min: 2700 is out of range"),
        ({"promise": "promise_min", "promised": "Deliver by"}, "23:59,4", "names both"),
    ],
)
def test_a_wrong_promise_is_named(columns, row, message):
    Path("orders.csv").write_text(f"{ORDERS}c,22.531,114.052,22.538,114.060,23:55,{row}\n")
    with pytest.raises(waimai.WaimaiError, match=message):
        waimai.run("own.toml", settings={"demand.columns": columns})
