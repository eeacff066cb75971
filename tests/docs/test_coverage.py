"""The docs describe every setting, column and field, and their links lead somewhere."""

import dataclasses
import re
import typing

import pytest
from docs.pages import PAGES
from pydantic import BaseModel
from support import TABLES

import waimai
from waimai.model.market import views
from waimai.model.metrics.history import GAUGES
from waimai.policies.registry import DISPATCH_KINDS, built_in_names, find_entry
from waimai.policies.rl.settings import ActingConfig


def undescribed(names, page=None):
    """The names that no page mentions as code, or that the given page does not."""
    paths = [PAGES[page]] if page else PAGES.values()
    text = "".join(path.read_text("utf-8") for path in paths)
    return {name for name in names if not re.search(rf"[`.\[]{name}\b", text)}


def keys_of(annotation):
    """The keys of a section of settings, and of all the sections within it."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return set().union(*(keys_of(argument) for argument in typing.get_args(annotation)))
    keys = set()
    for name, field in annotation.model_fields.items():
        if not field.exclude:
            keys.add(name)
            keys |= keys_of(field.annotation)
    return keys


def test_every_setting_is_described():
    keys = keys_of(type(waimai.load_scenario("tiny")))
    assert {"minutes", "withhold", "bonus"} <= keys
    assert not undescribed(keys)


def test_every_key_of_a_built_in_dispatch_policy_is_described():
    keys = keys_of(ActingConfig)
    for name in built_in_names(*DISPATCH_KINDS):
        keys |= keys_of(find_entry(name).load_factory())
    assert "minute_cost" in keys
    assert not undescribed(keys)


def test_every_field_that_a_policy_sees_is_described():
    names = set()
    for table in (views.Couriers, views.Stops, views.Orders, views.Outcomes, views.Summary, views.Prior):
        names |= {re.sub("^(pickup|dropoff)_", "", field.name) for field in dataclasses.fields(table)}
    assert not undescribed(names, "policies")


def test_every_curve_of_the_viewer_is_described():
    assert not undescribed(GAUGES, "viewer")


def test_every_column_and_field_of_a_result_is_described():
    result = waimai.run("tiny")
    names = set(result.summary)
    for table in TABLES:
        names |= set(getattr(result, table).columns)
    assert not undescribed(names, "results")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
