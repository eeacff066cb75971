"""The network and the update steps, on made-up tensors."""

import copy

import numpy as np
import pytest
import torch

from waimai.policies.dispatch.attention.network import AttentionNetwork, QueryTimesKey
from waimai.policies.dispatch.neural import updates
from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS, STOP_FIELDS, WITHHELD, Pairs, RoundFeatures
from waimai.policies.dispatch.neural.transitions import OfferTransitions
from waimai.policies.rl import passes
from waimai.policies.rl.optimizer import Optimizer

WITHHOLDS = COURIER_FIELDS.index("withholds")
RANGES = (0.8, 1.2), (1e-5, 0.2)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def some_pairs(count):
    shapes = {name: (3, len(fields)) if name == "stops" else (len(fields),) for name, fields in Pairs.FIELDS.items()}
    pairs = Pairs(*(torch.randn(count, *shape) for shape in shapes.values()))
    pairs.courier[:, WITHHOLDS] = torch.arange(count) % 4 == 0
    pairs.stops[..., STOP_FIELDS.index("planned")] = torch.arange(3) < torch.randint(4, (count, 1))
    return pairs


def some_transitions(count):
    return OfferTransitions(some_pairs(count), some_pairs(count), torch.randn(count), torch.rand(count))


def some_prices(network, count):
    transitions = some_transitions(count)
    with torch.no_grad():
        mean, deviation = updates.price_distribution(network.price(transitions.pairs), *RANGES)
    drawn = mean + deviation * torch.randn(count)
    return updates.PriceBatch(transitions, mean, deviation, drawn, (drawn - mean) / deviation)  # Dearer is better.


def tables_of(network, rounds):
    return network.critic_tables(network.encode(RoundFeatures.join(rounds)), [sides.shape for sides in rounds])


class Given:
    """Its two critics are the first two fields of the quote."""

    def score(self, pairs):
        return pairs.quote[:, :2]


def valued(*rows):
    pairs = some_pairs(len(rows))
    pairs.quote[:, :2], pairs.courier[:, WITHHOLDS] = torch.tensor(rows), 0
    return pairs


@pytest.mark.parametrize("shape", [(6, 5), (2, 30)])  # With few couriers, a table is multiplied in another order.
@pytest.mark.parametrize("keys", [{}, {"bidirectional": True, "waves": 0, "context": False}])
def test_a_table_of_scores_equals_its_pairs_row_by_row(keys, shape):
    network = AttentionNetwork(**keys)
    torch.nn.init.normal_(network.critics.query.second_bias)
    couriers, orders = map(some_pairs, shape)
    sides = RoundFeatures(couriers.courier, couriers.stops, orders.order, orders.summary)
    row, column = torch.cartesian_prod(*map(torch.arange, shape)).T
    expected = network.score(Pairs(*couriers.take(row)[:2], *orders.take(column)[2:])).T.reshape(2, *shape)
    together = tables_of(network, [RoundFeatures(*some_pairs(3)[:4]), sides])
    torch.testing.assert_close(together[1], expected, atol=1e-4, rtol=1e-4)


def test_query_times_key_has_the_value_and_the_gradient_of_its_formula():
    inputs = torch.randn(2, 3, 5, 8, dtype=torch.float64, requires_grad=True)
    queries, roots = inputs
    expected = (queries * torch.nn.functional.normalize(roots**2, dim=-1)).sum(dim=-1)
    torch.testing.assert_close(QueryTimesKey.apply(queries, roots), expected)
    assert torch.autograd.gradcheck(lambda both: QueryTimesKey.apply(*both), inputs)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_pairs_score_together_as_each_does_alone(bidirectional, monkeypatch):
    monkeypatch.setattr(passes, "CPU_ROWS_A_PASS", 5)
    network = AttentionNetwork(width=8, bidirectional=bidirectional)
    pairs = some_pairs(12)
    alone = [network.score(pairs.take([row])) for row in range(12)]
    torch.testing.assert_close(network.score(pairs), torch.cat(alone))


def test_a_route_is_read_forwards_and_backwards_to_its_last_planned_stop():
    encoder = AttentionNetwork(width=8, bidirectional=True).sharing_encoder
    pairs = some_pairs(1)
    pairs.stops[0, :, STOP_FIELDS.index("planned")] = torch.tensor([1, 1, 0])
    route = encoder.stop_inputs(pairs.stops[:, :2])
    states = [lstm(stops)[0][:, -1] for lstm, stops in zip(encoder.routes, (route, route.flip(1)), strict=True)]
    expected = encoder.fuse(torch.cat([encoder.own(encoder.inputs(pairs.courier)), *states], dim=1))
    torch.testing.assert_close(encoder(pairs.courier, pairs.stops), expected)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_padding_and_withheld_fields_do_not_reach_the_score(bidirectional):
    network, pairs = AttentionNetwork(bidirectional=bidirectional), some_pairs(20)
    padded, told = pairs.map(torch.clone), pairs.map(torch.clone)
    padded.stops[..., :2] += 5 * (1 - pairs.stops[..., STOP_FIELDS.index("planned"), None])
    torch.testing.assert_close(network.score(padded), network.score(pairs))
    told.courier[:, [COURIER_FIELDS.index(name) for name in WITHHELD if name in COURIER_FIELDS]] += 1
    told.stops[..., STOP_FIELDS.index("price")] += 1
    unchanged = (network.score(told) == network.score(pairs)).all(dim=1)
    assert unchanged.tolist() == (pairs.courier[:, WITHHOLDS] == 1).tolist()


def test_each_critic_chases_the_other_target():
    batch = OfferTransitions(valued([1.0, 2.0]), valued([10.0, 20.0]), torch.tensor([3.0]), torch.tensor([0.5]))
    assert updates.critic_loss(Given(), Given(), batch) == ((1 - 13) ** 2 + (2 - 8) ** 2) / 2


def test_advantages_sum_along_each_couriers_own_offers():
    pairs = valued([1.0, 1.0], [5.0, 5.0], [1.0, 3.0])
    episode = OfferTransitions(pairs, pairs, torch.tensor([2.0, 1.0, 4.0]), torch.tensor([0.5, 0.0, 0.0]))
    found = updates.estimate_advantages(Given(), episode, np.array([2, -1, -1]), np.array([0.25, 1, 1]))
    assert found.tolist() == [(2 + 0.5 * 2 - 1) + 0.25 * (4 - 2), 1 - 5, 4 - 2]


def test_sharing_and_withholding_weigh_the_same():
    assert some_transitions(4).weights().tolist() == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])


def test_ppo_moves_the_price_toward_the_advantage_and_undoes_a_step_too_far():
    network = AttentionNetwork()
    batch, optimizer = some_prices(network, 200), Optimizer(network.parameters())
    objective = updates.PriceObjective(*RANGES, clip_range=0.1, entropy_weight=0.001, kl_weight=1.0)
    assert 0 < objective.step(network, optimizer, batch, rate=2e-5, max_kl=0.05).kl < 0.05
    assert updates.price_distribution(network.price(batch.transitions.pairs), *RANGES)[0].mean() > batch.mean.mean()

    before = copy.deepcopy(network.state_dict())
    assert objective.step(network, optimizer, batch, rate=0.1, max_kl=0.05).undone
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    assert objective.kl_weight == 2


def test_top_k_agreement():
    believed, taught = np.array([[3, 3], [2, 2], [1, 1]]), np.array([[0, 0], [9, 0], [0, 9]])
    assert [updates.top_k_agreement(believed, taught, k).tolist() for k in (1, 2)] == [[False, False], [True, False]]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_scores_and_losses_on_a_gpu_equal_the_cpus():
    network = AttentionNetwork(bidirectional=True)
    batch, taught = some_prices(network, 64), torch.randn(64, 64)

    def figures(device):
        here = copy.deepcopy(network).to(device)
        transitions = OfferTransitions.from_columns([part.to(device) for part in batch.transitions.columns()])
        priced, sides = (
            updates.PriceBatch(transitions, *(part.to(device) for part in batch[1:])),
            RoundFeatures(*transitions.pairs[:4]),
        )
        losses = [
            updates.critic_loss(here, here, transitions),
            updates.PriceObjective(*RANGES, 0.1, 0.001, 1.0).loss(here, priced)[0],
            updates.imitation_loss(tables_of(here, [sides])[0], taught.to(device), 5),
        ]
        Optimizer(here.parameters(), muon=True).step(sum(losses), learning_rate=0.0)
        return [part.detach().cpu() for part in (here.score(transitions.pairs), *tables_of(here, [sides]), *losses)]

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        torch.testing.assert_close(figures("cuda"), figures("cpu"), atol=1e-3, rtol=1e-3)
