"""The compiled forward passes, against torch's."""

import numpy as np
import pytest
import torch

from waimai.policies.dispatch.pricing.network import PricingNetwork
from waimai.policies.dispatch.value.actor import CpuActor
from waimai.policies.dispatch.value.network import ValueNetwork
from waimai.policies.rl.actors import RowActor
from waimai.policies.rl.devices import CPU, torch_seed
from waimai.policies.rl.queries import Query

FEATURES = 13


class UsersNetwork(PricingNetwork):
    def forward(self, features):
        return -super().forward(features)


@pytest.mark.parametrize("rows", [0, 1, 6, 50])
def test_it_answers_as_torch_does_for_any_width_and_any_number_of_rows(rows):
    with torch_seed(0):
        networks = {
            "whole tiles": ValueNetwork(FEATURES, 32),
            "part of a tile": ValueNetwork(FEATURES, 21),
            "pricing": PricingNetwork(FEATURES, 5),
            "a user's": UsersNetwork(FEATURES, 5),
        }
        for network in networks.values():
            for parameter in network.parameters():
                torch.nn.init.normal_(parameter, std=0.5)
    features = np.random.default_rng(0).normal(0, 3, (rows, FEATURES)).astype(np.float32)
    queries = [Query(name, (features,)) for name in networks]
    for found, expected in zip(CpuActor(networks, CPU)(queries), RowActor(networks, CPU)(queries), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4, strict=True)
