"""The docs' examples run, and their tables miss nothing."""

import dataclasses
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, TABLES, futian_replies, needs_data

import waimai
from waimai.model.market import views
from waimai.model.metrics.history import GAUGES
from waimai.policies.dispatch.lookahead.policy import Lookahead
from waimai.policies.dispatch.matchers import MATCHERS
from waimai.policies.rl.settings import ActingConfig
from waimai.scenarios.config.loader import _keys
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.experiments.sweep.grid import Grid

PAGES = {page.stem: page.read_text("utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def examples(language):
    found = [(page, text) for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)]
    return [pytest.param(text, id=page) for page, text in found]


def unmentioned(names, *pages):
    return {name for name in names if not re.search(rf"[`.\[]{name}\b", "".join(PAGES[page] for page in pages))}


@pytest.mark.filterwarnings("ignore:.*GENERATED")
@pytest.mark.parametrize("text", examples("python"))
def test_python_examples_run(text):
    exec(text, {"__name__": "__main__"})


@pytest.mark.parametrize("text", [example for example in examples("sh") if "tiny" in example.values[0]])
def test_shell_examples_on_tiny_run(cli, text):
    for line in text.splitlines():
        program, *words = shlex.split(line, comments=True)
        if words[0] == "view":  # It would serve for ever.
            continue
        status, _, error = cli(*words)
        assert (program, status) == ("waimai", 0), error


@pytest.mark.parametrize("text", examples("toml"))
def test_scenario_examples_load(text):
    Path("example.toml").write_text(text)
    if "[grid]" in text:
        assert list(Grid.read(Path("example.toml")).arms())
    else:
        assert waimai.load_scenario("example.toml").couriers.count


@needs_data
@pytest.mark.usefixtures("no_maps")
def test_the_guide_leads_to_a_comparison(osm, cli):
    osm.replies, rng = futian_replies(), np.random.default_rng(0)
    for lead, language, text in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", PAGES["guide"], re.DOTALL):
        if language == "csv":
            ends = rng.normal([22.5431, 114.0579] * 2, 0.003, (200, 4)).tolist()
            text += "".join(f"B{at},{str(row)[1:-1]},2025-03-31 11:{at % 60:02}:00\n" for at, row in enumerate(ends))
        for line in text.splitlines() if language == "sh" else ():
            status, _, error = cli(*shlex.split(line)[1:])
            assert status == 0, error
        if language != "sh":
            Path(re.search(r"`(.*?)`", lead)[1]).write_text(text)
    assert "A-001" in waimai.load_result("first").orders.order_id.tolist()
    assert json.loads(Path("both/comparison.json").read_text())["arms"][1]["figures"]["reward"]["low"] > 0
    assert len(json.loads(Path("fleet-sweep/sweep.json").read_text())["runs"]) == 12


def test_every_setting_column_and_field_is_described():
    assert not unmentioned(
        {key.split(".")[-1] for key in _keys(Scenario)},
        "scenarios",
        "training",
        "study",
        "planners",
        "maps",
        "tables",
        "control",
        "quests",
    )
    assert not unmentioned(Lookahead.model_fields, "planners")
    assert not unmentioned(ActingConfig.model_fields, "training")
    assert not unmentioned({key for matcher in MATCHERS.values() for key in matcher.model_fields}, "policies")
    tables = views.Couriers, views.Stops, views.Orders, views.Outcomes, views.Summary, views.Prior
    fields = {re.sub("^(pickup|dropoff)_", "", field.name) for table in tables for field in dataclasses.fields(table)}
    assert not unmentioned(fields, "policies")
    assert not unmentioned(GAUGES, "viewer")
    result = waimai.run("tiny")
    assert not unmentioned({*result.summary, *(name for table in TABLES for name in getattr(result, table))}, "results")


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
            assert (ROOT / ("" if page == "README" else "docs") / target).exists(), (page, target)
