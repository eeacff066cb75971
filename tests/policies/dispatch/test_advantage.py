"""The advantage algorithm, the choice between algorithms, and teachers that show only their offers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import FULLER

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.policies.dispatch.attention.network import REWARD_COLUMN, AttentionNetwork
from waimai.policies.dispatch.neural.advantage.experience import reward_table
from waimai.policies.dispatch.neural.advantage.learner import AdvantageLearner, best_prices
from waimai.policies.dispatch.neural.advantage.networks import AcceptanceCurve
from waimai.policies.dispatch.neural.advantage.samples import Samples
from waimai.policies.dispatch.neural.algorithms import choose_algorithm
from waimai.policies.dispatch.neural.loading import find_weights
from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS, Candidates, Pairs, RoundFeatures
from waimai.policies.dispatch.neural.updates import matching_loss
from waimai.policies.rl.settings import ActingConfig, TrainingConfig
from waimai.policies.rl.weights import read_tensors, write_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")

X = COURIER_FIELDS.index("x")
# `tiny` sets `epsilon`, which chooses the paper's algorithm unless it is put back to its default.
BRIEF = {"minutes": 4, "train": {"together": 2, "evaluation_episodes": 1, "batch": 32, "epsilon": 0.01}}
FEW_STEPS = {"train.steps": 2, "train.baseline_episodes": 1}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def pairs_of(fill, count):
    shapes = {name: (2, len(fields)) if name == "stops" else (len(fields),) for name, fields in Pairs.FIELDS.items()}
    return Pairs(*(fill(count, *shape) for shape in shapes.values()))


def samples_of(pairs, **given):
    """Offers that were accepted at a price of 1, each beside the same courier left alone."""
    ones = torch.ones(len(pairs.quote))
    alone = {"alone_courier": pairs.courier, "alone_stops": pairs.stops, "alone_summary": pairs.summary}
    return Samples(**dict.fromkeys(Samples._fields, ones) | alone | given | {"pairs": pairs})


def train(out, settings, **arguments):
    scenario = waimai.load_scenario("tiny", BRIEF)
    settings = {"policy.width": 8} | settings
    return waimai.train(scenario, "attention", out=out, settings=settings, **{"device": "cpu"} | arguments)


def latest(folder):
    return read_tensors(Path(folder, "latest.safetensors"))


def phases(folder):
    return pd.read_csv(Path(folder, "curves.csv")).phase.tolist()[1:]


class Linear(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.critics = torch.nn.Linear(len(COURIER_FIELDS), 2)

    def score(self, pairs):
        return self.critics(pairs.courier)

    def price(self, pairs):
        return torch.zeros(len(pairs.courier), 2)


@pytest.mark.parametrize(("baseline", "expected"), [(True, [1.0, 0.5]), (False, [0.0, 1.5])])
def test_only_with_the_baseline_do_critics_prefer_the_courier_to_whom_an_offer_adds_most(baseline, expected):
    # Left alone, one courier brings -1 and the other 1. An offer adds 1 to the first, and 0.5 to the second.
    pairs = pairs_of(torch.zeros, 2)
    pairs.courier[:, X] = torch.tensor([-1.0, 1.0])
    samples = samples_of(pairs, alone_target=torch.tensor([-1.0, 1.0]), target=torch.tensor([0.0, 1.5]))
    network = Linear()
    settings = TrainingConfig(baseline=baseline, steps=200, batch=2, target_step=0.2)
    learner = AdvantageLearner(network, ActingConfig(), settings)
    learner.replay_buffer.add(samples.columns())
    learner.update(0.02, np.random.default_rng(0))
    assert network.score(pairs).mean(dim=1).tolist() == pytest.approx(expected, abs=0.1)


def test_the_best_price_balances_the_chance_of_acceptance_against_its_cost():
    # A fresh curve accepts with the chance p = sigmoid(20 (price - 1)). At the optimum, 20 (1 - p) gain = cost.
    # So a price of 1 is best for a gain of 0.1 at a cost of 1, which is a stake of 0.05.
    samples = samples_of(pairs_of(torch.zeros, 3), stake=torch.tensor([0.01, 0.05, 0.5]))
    low, middle, high = best_prices(AcceptanceCurve(), samples, torch.linspace(0.8, 1.2, 41)).tolist()
    assert middle == pytest.approx(1)
    assert low < 0.97 < 1.1 < high


def test_a_fresh_network_with_quotes_scores_the_quoted_reward():
    pairs = pairs_of(torch.randn, 5)
    scores = AttentionNetwork(width=8, quotes=True).score(pairs)
    # The two critics may differ from it by a constant, which no matching sees.
    assert (scores - pairs.quote[:, REWARD_COLUMN, None]).std(dim=0).max() < 0.05


def test_candidates_of_several_rounds_score_as_their_pairs_do():
    network = AttentionNetwork(width=8, quotes=True)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    rounds = []
    for count in (3, 4):
        sides = RoundFeatures(*pairs_of(torch.randn, count)[:4])
        rows, columns = torch.randint(count, (2, 6))
        rounds.append(Candidates(sides, rows, columns, pairs_of(torch.randn, 6).quote))
    one_by_one = torch.cat([network.score(candidates.pairs()) for candidates in rounds])
    joined = Candidates.join(rounds)
    torch.testing.assert_close(network.score_candidates(network.encode(joined.sides), joined), one_by_one)


def test_the_table_of_rewards_holds_what_the_ledger_booked_to_each_couriers_offers():
    model = waimai.make_model("tiny", "myopic", settings=FULLER | {"minutes": 20})
    while model.running:
        model.step()
    log = model.log.offers()
    table = reward_table(model, "settled", np.zeros(len(log.price)))
    entries = pd.DataFrame(model.ledger.booked()).query("offer >= 0")
    by_courier = np.bincount(log.courier[entries.offer], entries.amount, len(model.fleet))
    assert table.sum(axis=0) == pytest.approx(by_courier)
    assert table.sum() != pytest.approx(reward_table(model, "quoted", np.zeros(len(log.price))).sum())


def test_attention_learns_by_advantages_with_quotes_and_resumes_exactly():
    train("whole", FEW_STEPS, episodes=4)
    train("parts", FEW_STEPS, episodes=2)
    halfway = latest("parts").tensors
    train("parts", FEW_STEPS, episodes=4, resume=True)
    assert phases("whole") == ["baseline", "advantage", "advantage", "advantage"]
    assert latest("whole").metadata["keys"]["quotes"]
    torch.testing.assert_close(latest("parts").tensors, latest("whole").tensors, atol=0, rtol=0)
    assert not halfway["quote_critics.quote.weight"].equal(latest("parts").tensors["quote_critics.quote.weight"])


def test_updates_that_overlap_with_episodes_are_all_made_by_the_checkpoint():
    one_batch = FEW_STEPS | {"train.together": 2}
    train("in turn", one_batch, episodes=2)
    train("overlapping", one_batch | {"train.overlap": True}, episodes=2)
    torch.testing.assert_close(latest("overlapping").tensors, latest("in turn").tensors)
    with pytest.warns(waimai.WaimaiWarning, match="does not read train.overlap"):
        train("paper", {"train.algorithm": "paper", "train.overlap": True}, episodes=0)
    with pytest.warns(waimai.WaimaiWarning, match="train.overlap is unused"):
        waimai.train("tiny", "lookahead", out="other", episodes=0, settings={"minutes": 2, "train.overlap": True})


def test_a_training_from_study_rl_starts_at_those_weights_and_keeps_their_algorithm():
    scenario = waimai.load_scenario("tiny", BRIEF)
    waimai.train(scenario, "attention", out="tuned", start_from="study-rl", episodes=2, device="cpu")
    assert phases("tuned") == ["baseline", "baseline"]
    shipped = read_tensors(find_weights("study-rl")).tensors
    torch.testing.assert_close(latest("tuned").tensors, shipped, atol=0, rtol=0, check_dtype=False)


def test_a_folder_that_names_no_algorithm_resumes_under_the_papers():
    train("old", {"train.algorithm": "paper"}, episodes=2)
    tensors, metadata = latest("old")
    del metadata["algorithm"]
    write_tensors(Path("old/latest.safetensors"), tensors, metadata)
    for file in ("scenario.toml", "settings.json"):
        path = Path("old", file)
        path.write_text(path.read_text().replace('algorithm = "paper"', "").replace('"algorithm": "paper",', ""))
    assert "algorithm" not in json.loads(Path("old/settings.json").read_text())["train"]
    train("old", {}, episodes=4, resume=True)
    assert phases("old") == ["critic", "critic", "critic", "price"]


@pytest.mark.parametrize(
    ("keys", "trained_by", "is_attention", "expected"),
    [
        ({}, None, True, "advantage"),
        ({}, None, False, "paper"),
        ({}, "paper", True, "paper"),
        ({"discount": 0.8}, None, True, "paper"),
        ({"steps": 3}, None, False, "advantage"),
        ({"algorithm": "advantage"}, "paper", True, "advantage"),
    ],
)
def test_which_algorithm_is_chosen(keys, trained_by, is_attention, expected):
    assert choose_algorithm(TrainingConfig(**keys), trained_by, is_attention) == expected


def test_a_key_of_the_other_algorithm_is_not_ignored_in_silence():
    with pytest.warns(WaimaiWarning, match='"advantage", which does not read train.discount'):
        choose_algorithm(TrainingConfig(algorithm="advantage", discount=0.5), None, True)


def test_episodes_that_step_together_go_as_they_do_alone(gpu):
    settings = {"train.evaluation_episodes": 3}
    alone = train("alone", settings, episodes=0)
    together = train("together", settings, episodes=0, device="cuda")
    assert gpu.count("to host") > 0
    assert together["start"]["reward"] == pytest.approx(alone["start"]["reward"])


def test_a_courier_passed_over_for_a_better_one_costs_the_matching_loss_nothing():
    # Both couriers are far better than nobody for the one order, and the first is better still.
    logits = torch.tensor([[[12.0], [4.0]]])
    is_candidate = torch.ones(2, 1, dtype=torch.bool)
    first, second = torch.eye(2, dtype=torch.bool)[..., None]
    assert matching_loss(logits, is_candidate, first) < 0.5
    assert matching_loss(logits, is_candidate, second) > 4


def test_a_policy_that_only_makes_offers_can_teach():
    Path("far.py").write_text(
        "from waimai import Offer\n"
        "class Far:\n"
        "    def dispatch(self, market):\n"
        "        quotes, offers = market.quotes(), {}\n"
        "        for row in (-quotes.pickup_min).argsort():\n"
        "            if quotes.courier[row] not in offers and quotes.order[row] not in offers.values():\n"
        "                offers[quotes.courier[row]] = quotes.order[row]\n"
        "        return [Offer(courier, [order], 1.15) for courier, order in offers.items()]\n"
    )
    settings = {"train.teacher.name": "far.py:Far", "train.warm_episodes": 4, "train.warm_passes": 4}
    found = train("far", settings | {"train.warm_rate": 0.03, "train.mixes": False}, episodes=0)
    assert found["warm_start"]["top_5_agreement"] > found["start"]["top_5_agreement"] + 0.4
    assert waimai.run("tiny", "far/latest.safetensors", settings={"minutes": 4}).offers.price.mean() > 1.1


def test_a_teacher_that_lets_orders_wait_does_not_teach_a_network_to_offer_nothing():
    settings = {"train.teacher.name": "rolling", "train.warm_episodes": 3, "train.warm_rate": 0.03, "minutes": 10}
    found = train("patient", settings, episodes=0)
    assert found["warm_start"]["reward"] > 0.8 * found["start"]["reward"] > 0


def test_a_wrong_teacher_is_named_before_any_episode():
    with pytest.raises(WaimaiError, match=r"train.teacher: .*Did you mean 'rolling'"):
        train("out", {"train.teacher.name": "roling"})
    assert not Path("out").exists()
