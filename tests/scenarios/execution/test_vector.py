"""Episodes that step together. Workers import this file, so torch is imported only inside the tests that need it."""

import multiprocessing
import os

import numpy as np
import pytest

import waimai
from waimai import WaimaiError
from waimai.policies.rl.queries import Query, answer_alone
from waimai.scenarios.execution.episode_groups import Start, WorkerGroup
from waimai.scenarios.execution.tasks import ScenarioSpec
from waimai.scenarios.execution.vector import VectorEpisodes
from waimai.scenarios.loading.scenario import prepare_scenario


def count_up(loaded, steps):
    """Asks one network after the other, with one row more at each step."""
    total = 0.0
    for rows in range(steps):
        doubled = yield Query("double", (np.full((rows, 1), steps, np.float32),))
        total += (yield Query("add", (doubled, np.ones_like(doubled)))).sum()
    return total


def misbehave(loaded, task):
    yield "first"
    if task == "raise":
        raise KeyError("mine")
    return os.getpid()


def echo(queries):
    return list(queries)


def children():
    return {child.pid for child in multiprocessing.active_children()}


@pytest.fixture(scope="module")
def loaded():
    return prepare_scenario("tiny")


def test_one_forward_pass_answers_all_episodes_however_long_they_are(loaded):
    from waimai.policies.rl.actors import RowActor

    batch_sizes = []

    def double(rows):
        batch_sizes.append(len(rows))
        return 2 * rows

    actor = RowActor({"double": double, "add": lambda left, right: left + right}, "cpu")
    with VectorEpisodes(loaded) as vector:
        totals = vector.play(count_up, [3, 0, 4, 2], actor)
    assert totals == [3 * 7, 0, 6 * 9, 1 * 5]
    assert batch_sizes == [0, 3, 4, 3]
    assert answer_alone(count_up(loaded, 4), actor) == totals[2]


def test_queries_to_several_networks_are_answered_in_their_order():
    from waimai.policies.rl.actors import RowActor

    actor = RowActor({"minus": lambda rows: -rows, "same": lambda rows: rows, "sum": lambda rows: rows.sum()}, "cpu")
    queries = [Query(name, (np.array(rows),)) for name, rows in [("minus", [1, 2]), ("same", [3]), ("minus", [4])]]
    assert [answer.tolist() for answer in actor(queries)] == [[-1, -2], [3], [-4]]
    with pytest.raises(WaimaiError, match=r"network 'minos', and there is none\. Did you mean 'minus'"):
        actor([Query("minos", (np.zeros(1),))])
    with pytest.raises(WaimaiError, match=r"given 2 rows, and returned the shape \(\)"):
        actor([Query("sum", (np.zeros(2),))])


def test_workers_stay_between_batches_and_an_error_ends_them(loaded, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)  # For the workers to find this file.
    before = children()
    with VectorEpisodes(loaded, workers=2) as vector:
        first = vector.play(misbehave, ["pid"] * 3, echo)
        assert vector.play(misbehave, ["pid"] * 3, echo) == first
        assert set(first) == children() - before
        assert len(set(first)) == 2
        with pytest.raises(WaimaiError, match=r"An episode raised KeyError at .*test_vector.py:\d+"):
            vector.play(misbehave, ["raise", "pid"], echo)
        assert children() == before


def test_a_workers_death_is_one_clear_error(loaded):
    group = WorkerGroup(ScenarioSpec.of(loaded))
    group.send({0: Start(misbehave, "pid")})
    group._process.terminate()
    with pytest.raises(WaimaiError, match="A worker process died"):
        group.receive()
    with pytest.raises(WaimaiError, match="A worker process died"):
        group.send({0: None})
    group.close()


def test_ctrl_c_while_waiting_leaves_no_process(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("waimai.scenarios.execution.episode_groups.WorkerGroup.receive", interrupt)
    before = children()
    envs = waimai.DispatchVectorEnv("tiny", 2, workers=2)
    with pytest.raises(KeyboardInterrupt):
        envs.reset()
    assert children() == before
