"""The parts that all learners share, on numbers that can be checked with a pencil."""

import numpy as np
import pytest
import torch

from waimai import Checkpoint, WaimaiError
from waimai.policies.rl.buffers import EpisodeReplayBuffer, ReplayBuffer
from waimai.policies.rl.devices import CPU
from waimai.policies.rl.loop import TrainingLoop
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.schedules import cosine_schedule, exploration_rate, exponential_schedule, linear_schedule
from waimai.policies.rl.targets import double_q_value, polyak_update, td_loss


class Summing(TrainingLoop):
    """Adds up the numbers of its episodes, and is interrupted at `stop_at`."""

    def __init__(self, path, stop_at=None):
        super().__init__(total_episodes=11, checkpoint_path=path, checkpoint_every=4, episodes_per_batch=3)
        self.stop_at = stop_at
        self.total = 0

    def learn(self, episodes):
        if self.stop_at in episodes:
            raise KeyboardInterrupt
        self.total += sum(episodes)
        return [{"total": self.total} for _ in episodes]

    def get_state(self):
        return Checkpoint({"total": torch.tensor(self.total)}, {})

    def set_state(self, checkpoint):
        self.total = int(checkpoint.tensors["total"])


@pytest.mark.parametrize(("stop_at", "checkpoint"), [(6, 6), (9, 9)])
def test_the_loop_resumes_from_the_batch_that_passed_a_multiple_of_checkpoint_every(tmp_path, stop_at, checkpoint):
    path = tmp_path / "state.safetensors"
    with pytest.raises(KeyboardInterrupt):
        Summing(path, stop_at).run()

    resumed = Summing(path)
    resumed.resume()
    reported = []
    resumed.run(lambda loop: reported.append(loop.episodes_done))

    assert (reported[0], reported[-1]) == (checkpoint, 11)
    assert [row["episode"] for row in resumed.rows] == list(range(1, 12))
    assert [row["total"] for row in resumed.rows] == [3, 3, 3, 15, 15, 15, 36, 36, 36, 55, 55]


def test_the_loop_writes_no_checkpoint_before_one_is_due(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Summing(tmp_path / "state.safetensors", stop_at=3).run()
    assert not list(tmp_path.iterdir())


def test_a_learner_that_returns_no_rows_is_stopped(tmp_path):
    loop = Summing(tmp_path / "state.safetensors")
    loop.learn = lambda episodes: []
    with pytest.raises(WaimaiError, match="returned no rows"):
        loop.run()


def test_a_restored_replay_buffer_goes_on_replacing_its_oldest_rows():
    buffer = ReplayBuffer(5)
    buffer.add([torch.arange(0, 4)])
    buffer.add([torch.arange(4, 7)])
    restored = ReplayBuffer(5)
    restored.load_state_dict(buffer.state_dict(), CPU)

    restored.add([torch.tensor([7])])

    assert restored.columns[0].tolist() == [5, 6, 7, 3, 4]
    (drawn,) = restored.sample(9, np.random.default_rng(0), replace=False)
    assert sorted(drawn.tolist()) == [3, 4, 5, 6, 7]


def test_an_episode_replay_buffer_drops_whole_episodes():
    buffer = EpisodeReplayBuffer(2)
    for episode in ([1, 2, 3], [4], [5, 6]):
        buffer.add([torch.tensor(episode)])
    assert buffer.columns[0].tolist() == [4, 5, 6]


def test_double_q_picks_by_the_online_network_and_values_by_the_target():
    online = torch.tensor([[1.0, 3.0, 2.0]] * 3)
    target = torch.tensor([[30.0, 10.0, 20.0]] * 3)
    allowed = torch.tensor([[True, True, True], [True, False, True], [False, False, False]])
    assert double_q_value(online, target, allowed).tolist() == [10, 20, 0]


def test_the_td_loss_is_that_of_the_actions_taken():
    q_values = torch.tensor([[1.0, 5.0], [2.0, 9.0]])
    actions = torch.tensor([[1], [0]])
    targets = torch.tensor([[2.0], [2.5]])
    assert td_loss(q_values, actions, targets) == (3**2 + 0.5**2) / 2
    assert td_loss(q_values, actions, targets, huber_beta=1) == (3 - 0.5 + 0.5**2 / 2) / 2
    assert td_loss(q_values, actions, targets, weights=torch.tensor([[0.0], [4.0]])) == 4 * 0.5**2 / 2


def test_the_target_network_moves_a_share_of_the_way():
    online = torch.nn.ParameterList([torch.tensor([10.0])])
    target = torch.nn.ParameterList([torch.tensor([2.0])])
    polyak_update(online, target, tau=0.25)
    assert (online[0].item(), target[0].item()) == (10, 4)


def test_a_step_with_a_non_finite_gradient_is_skipped_and_counted():
    weight = torch.nn.Parameter(torch.ones(1))
    optimizer = Optimizer([weight])
    optimizer.step(weight.sum() * torch.nan, 0.1)
    assert (weight.item(), optimizer.skipped) == (1, 1)


def test_the_schedules():
    assert [cosine_schedule(done, 100, 0.1) for done in (0, 4, 10, 55, 100)] == pytest.approx([0.1, 0.5, 1, 0.5, 0])
    assert [exponential_schedule(done, 0.5, every=10) for done in (9, 10, 25)] == [1, 0.5, 0.25]
    assert [linear_schedule(progress, final=0.5) for progress in (0, 0.5, 1)] == [1, 0.75, 0.5]
    assert [exploration_rate(progress, 0.5, final_epsilon=0.1) for progress in (0, 0.25, 1)] == [1, 0.5, 0.1]
