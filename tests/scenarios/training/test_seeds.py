"""`train --seeds`: several trainings in one folder, measured against a baseline on the same worlds."""

import json
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pages import charts_of, markup_of
from release import cases
from release.actions import stop_at
from scipy import stats
from support import ROOT

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.streams import stream
from waimai.policies.rl.seeds import draw_seeds

EXAMPLE = f"{ROOT / 'examples' / 'trainable_policy.py'}:LinearValue"
QUICK = {"minutes": 3, "train": {"evaluation_episodes": 1, "evaluate_every": 2, "together": 2}}
WITH_RULE = QUICK | {"best_rule.name": "nearest"}

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    """Drawing the curves at each checkpoint takes longer than these trainings do."""
    monkeypatch.setattr("waimai.policies.rl.curves.Curves.write", lambda *_: None)
    monkeypatch.setattr("waimai.scenarios.training.seed_results.draw_curves", lambda *_: Figure())
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch())


def train(out="all", policy=EXAMPLE, **arguments):
    usual = {"seeds": 2, "test_episodes": 2, "episodes": 2, "settings": WITH_RULE, "device": "cpu"}
    return waimai.train("tiny", policy, out=out, **usual | arguments)


def reward(policy, seed):
    model = waimai.make_model("tiny", policy, seed=int(seed), settings=QUICK)
    model.run_model()
    return model.ledger.reward()


def evaluation_seed(training_seed):
    return draw_seeds(stream(training_seed, "evaluation"), 1)[0]


def test_each_training_is_the_one_that_its_seed_gives_and_is_paired_with_the_rule():
    summary = train(seed=4, seeds=3)
    alone = waimai.train("tiny", EXAMPLE, out="alone", seed=5, episodes=2, settings=WITH_RULE)
    evaluations = pd.read_csv("all/evaluations.csv").query("seed == 5")
    assert evaluations.score.tolist() == pytest.approx([alone["start"]["reward"], alone["latest"]["reward"]])
    assert evaluations.baseline.tolist() == pytest.approx(2 * [reward("nearest", evaluation_seed(5))])

    tests = pd.read_csv("all/tests.csv")
    assert len(set(tests.test_seed) - {evaluation_seed(seed) for seed in (4, 5, 6)}) == 6
    differences = []
    for seed, rows in tests.groupby("seed"):
        gains = [reward(f"all/seed-{seed}", world) - reward("nearest", world) for world in rows.test_seed]
        differences.append(fmean(gains))
    interval = stats.ttest_1samp(differences, 0).confidence_interval()
    test = summary["test"]
    assert (test["difference"], test["low"], test["high"]) == pytest.approx((fmean(differences), *interval))
    assert test["low"] < test["high"]


def test_the_folder_resumes_as_a_whole_and_remembers_its_policy_and_its_start():
    waimai.train("tiny", EXAMPLE, out="start", episodes=2, settings=QUICK)
    unbroken = train("unbroken", episodes=4, start_from="start")
    with pytest.raises(KeyboardInterrupt):
        train(episodes=4, start_from="start", progress=stop_at(2))
    with pytest.raises(WaimaiError, match="is unfinished"):
        waimai.report("all")
    reported = []
    resumed = train(policy=None, episodes=4, resume=True, progress=lambda done, *_: reported.append(done))
    assert reported == [2, 4, 4, 6, 8]
    assert resumed | {"folder": None} == unbroken | {"folder": None}


def test_no_seed_is_dropped_or_mixed_with_an_earlier_training():
    train(episodes=0)
    train(seeds=3, episodes=0, resume=True)
    mistakes = {
        "--resume or --overwrite": {},
        "--seeds of at least 3": {"resume": True},
        "Resume with --seed 0": {"resume": True, "seed": 1},
        "was begun with minutes": {"resume": True, "seeds": 3, "settings": WITH_RULE | {"minutes": 6}},
        "rules.refusable_moves = false, not true": {
            "resume": True,
            "seeds": 3,
            "settings": WITH_RULE | {"rules.refusable_moves": True},
        },
        "Pass --seeds, or name": {"resume": True, "seeds": None, "test_episodes": None},
        "which they start from": {"overwrite": True, "start_from": "all/seed-0"},
        "holds a single training": {"out": "all/seed-0", "resume": True},
        "at least 2 seeds": {"seeds": 1},
        "at least 1 test episode": {"test_episodes": 0},
        "leave out --test-episodes": {"seeds": None},
        r"\[best_rule]": {"overwrite": True, "settings": WITH_RULE | {"best_rule.name": "nerest"}},
    }
    for message, arguments in mistakes.items():
        with pytest.raises(WaimaiError, match=message):
            train(**arguments)
    with pytest.raises(WaimaiError, match=r"Name one of them, such as .*seed-0"):
        waimai.run("tiny", "all")
    assert json.loads(Path("all/trainings.json").read_text())["seeds"] == [0, 1, 2]

    train(seed=1, episodes=0, overwrite=True)
    assert sorted(path.name for path in Path("all").glob("seed-*")) == ["seed-1", "seed-2"]


SMALL_TRAININGS = {
    "attention": cases.SMALL_ATTENTION | {"policy.value_scale": 2},
    f"{ROOT / 'examples' / 'learner.py'}:Chooser": {},
    "lookahead": {"presets.lookahead.urgency": 8},
    "dqn": cases.CONTROLLER | cases.MIXED_GOALS | {"minutes": 6},
    "options": cases.COURIER | {"minutes": 20},
}


@pytest.mark.parametrize("policy", SMALL_TRAININGS, ids=lambda policy: Path(policy).name)
def test_every_kind_is_tested_in_the_unit_of_its_evaluations(policy, monkeypatch):
    """The test is given the evaluation's seeds here, so the two must agree."""
    monkeypatch.setattr(
        "waimai.policies.rl.trainer.BaseTrainer.fixed_seeds", lambda trainer, _, count: [trainer.seed + 7] * count
    )
    settings = WITH_RULE | SMALL_TRAININGS[policy]
    summary = train(policy=policy, episodes=0, test_episodes=1, settings=settings)
    assert summary["test"]["baseline"] == pytest.approx(summary["start"]["baseline"])
    assert summary["test"]["score"] == pytest.approx(summary["start"]["score"], rel=1e-5)
    assert summary["test"]["score"] or summary["test"]["baseline"]
    assert summary["baseline"] == {"dqn": "the levers at rest", "options": "accept-all"}.get(policy, "best-rule")


def test_without_a_best_rule_the_trainings_stand_alone():
    with pytest.warns(WaimaiWarning, match="no baseline"):
        summary = train(settings=QUICK, episodes=0)
    assert summary["test"]["difference"] is None
    assert summary["test"]["score_low"] < summary["test"]["score"]


def test_a_trainers_own_evaluation_is_not_set_against_the_rules_reward():
    source = (ROOT / "examples" / "trainable_policy.py").read_text("utf-8")
    own_evaluation = "    def evaluate(self):\n        return {'evaluation': 1}\n\n    def get_weights("
    Path("own.py").write_text(source.replace("    def get_weights(", own_evaluation), "utf-8")
    summary = train(policy="own.py:LinearValue", episodes=0)
    assert (summary["start"]["score"], summary["start"]["difference"]) == (1, None)
    assert summary["test"]["difference"] is not None


def test_the_command_prints_the_interval_and_the_report_has_it_too(cli):
    settings = ("--set", "minutes=5", "--set", "best_rule.name=nearest", "--set", "train.evaluation_episodes=1")
    counts = ("--seeds", 2, "--episodes", 0, "--test-episodes", 1)
    status, printed, _ = cli("train", "tiny", "--policy", EXAMPLE, *settings, *counts, "--out", "all")
    test = json.loads(Path("all/trainings.json").read_text())["test"]
    interval = f"{test['low']:+,.2f} to {test['high']:+,.2f}"
    assert status == 0
    assert printed.count("Trains on") == 1
    assert f"({interval}) against best-rule, on fresh worlds" in printed

    page = waimai.report("all")
    assert interval in markup_of(page)
    tested = charts_of(page)["Difference from best-rule, on the same worlds"][-1]
    assert tested["customdata"] == [pytest.approx([test["low"], test["high"]])]
    in_workbook = pd.read_excel(waimai.report("all", "all.xlsx"), "tests", dtype={"test_seed": str})
    assert in_workbook.test_seed.map(int).tolist() == pd.read_csv("all/tests.csv").test_seed.tolist()
