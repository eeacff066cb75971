import json
import re
from pathlib import Path

import pandas as pd
import pytest

import waimai
from waimai import WaimaiError
from waimai.scenarios.experiments.comparison import load_comparison

TRICKY = "<img src=x onerror=alert(1)> $\\frac$ 外卖"


def assert_stands_alone(page):
    assert not re.search(r'<script|<link|<img|url\((?!#)|(src|href)="(?!#|data:)', page)


def test_a_runs_report_has_its_figures_and_is_the_same_when_made_later(cli):
    summary = json.loads(cli("run", "tiny", "--set", f"description={TRICKY}", "--out", "run", "--report", "--json")[1])
    page = Path("run/report.html").read_text("utf-8")
    assert f"<b>{summary['reward']:,.0f}</b>" in page
    assert f"of {summary['orders']} orders; {summary['lost']} lost" in page
    assert "&lt;img src=x" in page
    assert page.count("<svg") == 3
    assert_stands_alone(page)
    assert cli("report", "run")[0] == 0
    assert Path("run/report.html").read_text("utf-8") == page


def test_a_comparisons_report_keeps_labels_as_text_and_is_the_same_when_made_later():
    arms = {"=1+1": {}, TRICKY: {"couriers.count": 9}, "_007": {"couriers.count": 30}}
    made = waimai.compare("tiny", arms=arms, seeds=2, workers=1, out="out")
    page = waimai.report(made, "first.html").read_text("utf-8")
    reward = made.differences.query("figure == 'reward'").iloc[2]
    assert f"{reward.difference:+,.0f} (" in page
    assert "$\\frac$ 外卖</text>" in page
    assert "_007</text>" in page
    assert_stands_alone(page)
    assert waimai.report("out").read_text("utf-8") == page
    pd.testing.assert_frame_equal(load_comparison(Path("out")).differences, made.differences)


def test_new_results_leave_no_stale_report_or_arm(cli):
    policies = ["--policy", "nearest", "--policy", "myopic", "--seeds", 2, "--workers", 1, "--out", "out"]
    assert cli("compare", "tiny", *policies, "--policy", "random", "--report")[0] == 0
    assert cli("compare", "tiny", *policies, "--overwrite", "--seed", 5)[0] == 0
    assert not {"report.html", "arm-3"} & {path.name for path in Path("out").iterdir()}
    assert waimai.load_result("out/arm-2").summary["seed"] == 5


@pytest.mark.filterwarnings("ignore:No offer", "error::RuntimeWarning", "error::UserWarning:matplotlib")
@pytest.mark.parametrize("setting", ["couriers.count=0", "demand.sample=0"])
def test_an_empty_market_has_a_report(setting):
    page = waimai.report(waimai.run("tiny", settings=[setting]), "page.html").read_text("utf-8")
    assert "Delivered<b>0</b>" in page


def test_no_file_of_the_users_is_replaced_unasked(cli):
    Path("tiny-report.html").write_text("mine")
    assert cli("run", "tiny", "--report")[0] == 2
    waimai.run("tiny", out="run")
    Path("run/report.html").write_text("mine")
    for arguments in (["run"], ["run", "tiny-report.html"]):
        with pytest.raises(WaimaiError, match="--overwrite"):
            waimai.report(*arguments)
    assert Path("tiny-report.html").read_text() == Path("run/report.html").read_text() == "mine"
    with pytest.raises(WaimaiError, match="holds no results"):
        waimai.report("nowhere")
