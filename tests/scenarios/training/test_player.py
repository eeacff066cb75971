"""Learning while episodes are played."""

import pytest

from waimai.policies.rl.devices import CPU, torch_threads
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import prepare_scenario
from waimai.scenarios.training.player import EpisodePlayer


@pytest.fixture
def square():
    """An episode that asks nothing. Being local, it is sent to workers whole, as they cannot import this file."""

    def episode(loaded, task):
        yield from ()
        return task * task

    return episode


@pytest.fixture(scope="module", params=[1, 2], ids=["here", "in workers"])
def player(request):
    with Pool(request.param) as pool:
        yield EpisodePlayer(prepare_scenario("tiny"), pool, CPU)


@pytest.mark.parametrize("threads", [1, 2])
def test_results_are_learned_from_in_the_order_of_their_tasks(player, square, threads):
    calls = []
    with torch_threads(threads):
        results = player.play(square, [3, 1, 2], {}, lambda: calls.append("meanwhile"), lambda *it: calls.append(it))
    assert results == [9, 1, 4]
    assert calls == ["meanwhile", (3, 9), (1, 1), (2, 4)]


def test_no_update_follows_one_that_failed(player, square):
    learned = []

    def learn(task, result):
        learned.append(task)
        raise FloatingPointError

    with torch_threads(1), pytest.raises(FloatingPointError):
        player.play(square, range(6), {}, learn=learn)
    assert learned == [0]
