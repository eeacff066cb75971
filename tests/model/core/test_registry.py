"""Couriers and orders, as Mesa's tools see them."""

import gc
import weakref

import mesa
import pytest
from support import finish

import waimai
from waimai.model.core.orders import Order


def test_a_set_of_agents_that_is_kept_follows_the_orders():
    model = waimai.make_model("tiny")
    agents = model.agents
    for _ in range(12):
        model.step()
        assert set(agents) == {*model.couriers, *model.orders.values()}
    assert len(agents) > len(model.couriers)


def test_couriers_and_live_orders_are_mesa_agents_and_a_finished_model_is_freed():
    model = waimai.make_model("tiny")
    for _ in range(5):
        model.step()
    assert isinstance(model, mesa.Model)
    assert len(model.agents) == 20 + len(model.agents_by_type[Order]) > 20
    assert len({agent.unique_id for agent in model.agents}) == len(model.agents)
    finish(model)
    assert len(model.agents) == 20
    watched = weakref.ref(model)
    del model
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize("unread_rounds", [0, 4])
def test_an_orders_id_follows_from_its_row_whenever_the_agents_are_first_read(unread_rounds):
    model = waimai.make_model("tiny", settings={"rules.dispatch_every": 3, "rules.lost_after_min": 2})
    for _ in range(unread_rounds):
        model.step()
    collector = mesa.DataCollector(agent_reporters={"row": "row", "is_order": lambda agent: type(agent) is Order})
    while model.running:
        collector.collect(model)
        model.step()
    orders = collector.get_agent_vars_dataframe().reset_index().query("is_order")
    assert set(orders.AgentID - orders.row) == {len(model.couriers) + 1}


def test_orders_are_a_type_of_agent_when_the_lists_are_first_read_after_the_run():
    model = waimai.make_model("tiny")
    finish(model)
    assert len(model.agents_by_type[Order]) == 0
    assert len(model.agents) == 20


def test_an_order_that_is_removed_before_the_lists_are_read_stays_off_them():
    model = waimai.make_model("tiny")
    for _ in range(5):
        model.step()
    removed, *others = model.orders.values()
    removed.remove()
    assert set(model.agents_by_type[Order]) == set(others)


def test_a_users_agent_has_an_id_of_its_own():
    model = waimai.make_model("tiny")
    observer = mesa.Agent(model)
    for _ in range(5):
        model.step()
    assert observer in model.agents
    assert len({agent.unique_id for agent in model.agents}) == len(model.agents)


def test_a_run_goes_on_when_its_agents_are_taken_off_mesas_lists():
    model = waimai.make_model("tiny")
    for _ in range(5):
        model.step()
    model.remove_all_agents()
    assert not model.agents
    assert finish(model).orders.equals(finish(waimai.make_model("tiny")).orders)
