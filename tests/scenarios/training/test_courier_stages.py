"""Training couriers' acceptance and choices, as a study's stages do."""

from pathlib import Path

import numpy as np
import pytest
from support import ROOT

import waimai
from waimai.model.core.fleet import Choice
from waimai.policies.rl.weights import read_tensors
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import prepare_scenario
from waimai.scenarios.training.acceptance import train_acceptance
from waimai.scenarios.training.choices import episode_earnings, train_choices

TIPS = """
import waimai

class Tips:
    def quote(self, jobs):
        return None

    settles = ["delivered", "online_minute"]

    def settle(self, events):
        return {"delivered": waimai.Money(tip=2), "online_minute": waimai.Money(tip=0.1)}.get(events.kind)
"""
MOVER = """
import waimai

class Mover:
    def dispatch(self, market):
        couriers = market.couriers
        return [waimai.Move(couriers.id[0], couriers.node[1], price=1)] if market.minute == 0 else []
"""


def short_scenario(*settings):
    return prepare_scenario("tiny", settings=["minutes=6", *settings])


def stop_at(count):
    def progress(done, *_):
        if done >= count:
            raise KeyboardInterrupt

    return progress


def test_the_acceptance_resumes_from_its_checkpoint_to_the_same_file():
    loaded = short_scenario("answers.episodes=12", "answers.steps=2")
    unbroken = Path("unbroken/answers.safetensors")
    resumed = Path("resumed/answers.safetensors")
    train_acceptance(loaded, unbroken)
    with pytest.raises(KeyboardInterrupt):
        train_acceptance(loaded, resumed, stop_at(11))
    assert not resumed.exists()

    reported = []
    train_acceptance(loaded, resumed, lambda done, *_: reported.append(done))

    assert reported == [10, 11, 12]
    assert resumed.read_bytes() == unbroken.read_bytes()
    assert list(resumed.parent.iterdir()) == [resumed]


@pytest.mark.parametrize("chooser", ["thompson", "annealed"])
def test_choices_resume_to_the_same_file_whatever_is_trained_beside_them(chooser):
    settings = f"choice.name={chooser}", "choice.episodes=12"
    consent = short_scenario(*settings, "privacy.regime=consent")
    ban = short_scenario(*settings, "privacy.regime=ban")
    alone = Path("alone.safetensors")
    paths = [Path("consent.safetensors"), Path("ban.safetensors")]
    reported = []
    with Pool(1) as pool:
        train_choices([consent], [alone], pool)
        with pytest.raises(KeyboardInterrupt):
            train_choices([consent, ban], paths, pool, stop_at(22))
        train_choices([consent, ban], paths, pool, lambda done, total, _: reported.append((done, total)))

    assert reported == [(21, 24), (22, 24), (23, 24), (24, 24)]
    assert paths[0].read_bytes() == alone.read_bytes()
    assert {row["share"] for row in read_tensors(paths[1]).metadata["rows"]} == {0}


def test_earnings_are_what_the_ledger_paid_with_users_fees_and_tips():
    Path("tips.py").write_text(TIPS)
    loaded = short_scenario(
        "pay.per_hour=6",
        "choice.outside_per_hour=35",
        "economics.tips.component=tips.py:Tips",
        f"economics.far.component={ROOT / 'examples' / 'fee.py'}:LongDistanceFee",
        "economics.far.beyond_km=0",
    )
    choice = np.full(20, Choice.SHARE)
    choice[0] = Choice.STAY_HOME
    model = loaded.episode(0, policy=loaded.factory.make(), choice=choice)
    while model.running:
        model.step()
    entries = model.ledger.entries()
    paid = [entries["paid"][entries["courier"] == courier].sum() for courier in range(20)]

    earnings = episode_earnings(loaded, 0, choice)

    assert {"tips", "far"} <= {model.ledger.kinds[kind] for kind in entries["kind"]}
    assert earnings[1:] == pytest.approx(paid[1:])
    assert earnings[0] == pytest.approx(35 * 6 / 60)  # The outside option, for six minutes.


def test_pay_for_a_move_is_earned_too():
    Path("mover.py").write_text(MOVER)
    settings = ["minutes=6", "rules.moves=true"]
    with pytest.warns(waimai.WaimaiWarning, match="No offer was made"):
        ledger = waimai.run("tiny", "mover.py:Mover", seed=0, settings=settings).ledger
    (paid,) = ledger.query("kind == 'move'").paid

    earnings = episode_earnings(prepare_scenario("tiny", "mover.py:Mover", 0, settings), 0, np.full(20, Choice.SHARE))

    assert earnings[earnings > 0].tolist() == [paid]
