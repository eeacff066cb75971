import pytest
import torch

from waimai.policies.rl.targets import lambda_returns

REWARDS = torch.tensor([[1.0, 1.0], [2.0, 2.0], [4.0, 4.0]])
VALUES = torch.tensor([[10.0, 10.0], [20.0, 20.0], [40.0, 40.0]])


@pytest.mark.parametrize(("return_lambda", "expected"), [(0, [21, 42, 4]), (1, [7, 6, 4]), (0.5, [23, 24, 4])])
def test_lambda_blends_the_next_estimate_with_the_rewards_to_the_end(return_lambda, expected):
    assert lambda_returns(REWARDS, VALUES, return_lambda)[:, 0].tolist() == expected


def test_a_return_passes_whole_through_a_round_without_an_estimate():
    has_value = torch.tensor([[True, True], [True, False], [True, True]])
    assert lambda_returns(REWARDS, VALUES, 0, has_value)[0].tolist() == [1 + 20, 1 + 2 + 40]
