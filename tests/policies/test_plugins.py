import re
import shutil
from pathlib import Path

import pytest
from support import assert_same_tables

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.policies.plugins import find_class, source_hash

FIRST_COME = """
from waimai import Market, Offer

class FirstCome:
    def dispatch(self, market: Market) -> list[Offer]:
        q = market.quotes()
        offers, busy, taken = [], set(), set()
        for i in q.pickup_min.argsort():
            if q.courier[i] not in busy and q.order[i] not in taken:
                busy.add(q.courier[i])
                taken.add(q.order[i])
                offers.append(Offer(courier=q.courier[i], orders=[q.order[i]], price=1.1))
        return offers
"""


def plugin(body, name="mine.py"):
    Path(name).write_text(f"import numpy as np\nfrom waimai import *\nclass P:\n    {body}\n")
    return f"{name}:P"


def test_a_file_a_module_and_an_entry_point_name_the_same_policy(monkeypatch, tmp_path):
    Path("first_come.py").write_text(FIRST_COME)
    (info := Path("first_come-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: first-come\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[waimai.policies]\nfirst = first_come:FirstCome\n")
    from_file, from_module = waimai.run("tiny", "first_come.py:FirstCome"), waimai.run("tiny", "first_come:FirstCome")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(from_file.offers.price) == {1.1}
    assert_same_tables(from_file, from_module)
    assert_same_tables(from_file, waimai.run("tiny", "first"))
    assert "first" in waimai.catalogue()["policies"]


def test_each_episode_gets_a_fresh_policy_with_its_keys_and_last_rounds_answers():
    seen = []

    class Stingy:
        def __init__(self, price):
            self.price, self.offered = price, None

        def reset(self):
            assert self.offered is None
            self.offered = []

        def dispatch(self, market):
            assert market.outcomes.orders[:, 0].tolist() == self.offered
            seen.extend(zip(market.outcomes.price, market.outcomes.accepted, strict=True))
            self.offered = market.orders.id[:1].tolist()
            return [waimai.Offer(0, [order], self.price) for order in self.offered]

    waimai.compare("tiny", Stingy, arms={"a": {"policy.price": 0.1}, "b": {"policy.price": 0.2}}, seeds=2, workers=1)
    assert set(seen) == {(0.1, False), (0.2, False)}


def test_a_matcher_a_pricer_acceptance_and_base_pay_can_each_be_swapped():
    settings = {
        "policy.pricer": plugin("def price(self, market, quotes): return 0.5", "pricer.py"),
        "couriers.acceptance": plugin("def chance(self, proposals): return proposals.courier % 2", "answer.py"),
        "pay.scheme": plugin("def base_pay(self, work_min, orders, direct_km): return 7 * orders", "pay.py"),
    }
    matcher = plugin(
        "def score(self, market, quotes, price): return 3 - quotes.courier + market.rng.random(len(quotes))"
    )
    offers = waimai.run("tiny", matcher, settings=settings).offers
    assert (set(offers.pay), set(offers.courier)) == ({3.5}, {0, 1, 2, 3})
    assert (offers.accepted == (offers.courier % 2 == 1)).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def dispatch(self, market): return 1 / 0", r"at minute 0, raised ZeroDivisionError at .*mine\.py:4"),
        ("def dispatch(self, market): market.rng.choice([])", r"raised ValueError at .*mine\.py:4"),
        ("def dispatch(self, market): raise SystemExit", "raised SystemExit"),
        ("def dispatch(self, market) return", r"SyntaxError at .*mine\.py:4"),
        ("def dispach(self, market): return []", r"has no method dispatch\(\)"),
        ("def __init__(self, needed): pass", "on being built"),
        ("def dispatch(self, market): return [Offer(0, [0], 2) for _ in market.orders.id[:1]]", "order 0 is not open"),
        ("def dispatch(self, m): return [Offer(0, [o], np.nan) for o in m.orders.id[:1]]", "the price is nan"),
        ("def score(self, market, quotes, price): return price * np.nan", "NaN or infinite score"),
        ("def score(self, market, quotes, price): return [1, 2]", "one for each of the"),
    ],
)
def test_a_faulty_plugin_gets_one_message_and_leaves_nothing(cli, body, message):
    status, out, error = cli("run", "tiny", "--policy", plugin(body), "--out", "out")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert re.search(message, error)
    assert [path.name for path in Path().iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("policy", "settings", "message"),
    [
        ("miopic", {}, "Did you mean 'myopic'"),
        ("nowhere.py:P", {}, "There is no policy file"),
        ("nowhere:P", {}, "There is no policy module 'nowhere'"),
        ("mine.py:Q", {}, "there is no 'Q'. Choose from: P"),
        ("holding", {"policy.urgancy": 1}, "Did you mean 'urgency'"),
        ("holding", {"policy.urgency": -1}, "key urgency: -1 will not do"),
        ("myopic", {"policy.pricer": "flatt"}, "Did you mean 'flat'"),
        ("attention", {"policy.weights": "mine.py"}, "no weights|not a waimai checkpoint"),
        ("attention", {"policy.width": 8}, "do not fit attention"),
    ],
)
def test_a_wrong_name_or_key_gets_a_hint(policy, settings, message):
    plugin("pass")
    with pytest.raises(WaimaiError, match=message):
        waimai.run("tiny", policy, settings=settings)


def test_a_rerun_warns_that_its_plugin_has_changed():
    Path("first.py").write_text(FIRST_COME)
    waimai.run("tiny", "first.py:FirstCome", out="out")
    Path("first.py").write_text(FIRST_COME.replace("1.1", "1.2"))
    with pytest.warns(WaimaiWarning, match="The policy file has changed"):
        assert set(waimai.run("out/scenario.toml").offers.price) == {1.2}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def score(self, m, q, price): return m.couriers.speed[q.courier_row]", "half the couriers withhold"),
        ("def score(self, m, q, price): return np.random.rand(len(q))", "different offers in two runs"),
        ("def dispatch(self, market): return [] * market.couriers.id.min()", "no couriers"),
    ],
)
def test_the_checker_finds_what_a_plain_run_does_not(body, message):
    waimai.run("tiny", plugin(body))
    with pytest.raises(WaimaiError, match=message):
        waimai.check("tiny", plugin(body))


@pytest.mark.parametrize("policy", ["random", "nearest", "myopic", "holding", "attention"])
def test_the_built_in_policies_pass_the_checker(policy):
    assert "no couriers" in waimai.check("tiny", policy)["trials"]


def test_a_files_only_class_needs_no_name_and_a_matcher_may_price_for_itself():
    plugin("def score(self, market, quotes, price): return 1\n    def price(self, market, quotes): return 1.5")
    assert set(waimai.run("tiny", "mine.py").offers.price) == {1.5}


def test_a_script_that_runs_its_own_policy_is_not_run_again_by_being_loaded():
    Path("script.py").write_text(f"{FIRST_COME}\nimport waimai\nwaimai.run('tiny', FirstCome, out='again')")
    with pytest.raises(WaimaiError, match="Put that part under `if __name__"):
        waimai.run("tiny", "script.py:FirstCome")
    assert not Path("again").exists()


def test_a_result_reruns_after_it_moves_alone_or_with_its_project():
    Path("project").mkdir()
    Path("project/first.py").write_text(FIRST_COME)
    before = waimai.run("tiny", "project/first.py:FirstCome", out="project/runs/a")
    shutil.copytree("project/runs/a", "alone")
    assert_same_tables(waimai.run("alone"), before)
    shutil.move("project", "renamed")
    assert_same_tables(waimai.run("renamed/runs/a"), before)


def test_a_run_without_offers_and_weights_from_another_map_are_warned_of():
    with pytest.warns(WaimaiWarning, match="only what scores above 0"):
        waimai.run("tiny", plugin("def score(self, market, quotes, price): return -quotes.pickup_min"))
    with pytest.warns(WaimaiWarning, match="trained on another map"):
        waimai.make_model("tiny", "attention", settings={"map.extent": [10.0, 50.0, 10.02, 50.02]})


def test_a_plugins_hash_covers_the_neighbours_that_it_imports():
    Path("priced.py").write_text(
        "from its_prices import PRICE\nclass Priced:\n    def dispatch(self, market): return []\n"
    )
    hashes = set()
    for price in (1, 2):
        Path("its_prices.py").write_text(f"PRICE = {price}")
        hashes.add(source_hash(find_class(f"{Path.cwd()}/priced.py:Priced", "policy", {})))
    assert len(hashes) == 2
