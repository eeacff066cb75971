"""Training a courier, their shift as an environment, and their return to the market."""

import json
import tomllib
from pathlib import Path

import gymnasium
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from support import TINY_QUEST, edges

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.policies.rl.weights import read_tensors

pytestmark = pytest.mark.filterwarnings("ignore:No evaluation beat")
QUICK = TINY_QUEST | {
    "options": {"updates": 40, "width": 32, "batch": 128, "unseen_episodes": 3, "unseen_followers": 0.5},
    "train.evaluation_episodes": 1,
    "train.together": 2,
}
BRIEF = QUICK | {"options.updates": 4, "options.unseen_episodes": 1, "train.evaluate_every": 2}


@pytest.mark.parametrize(("method", "form"), [("options", "dqn"), ("options", "tabular"), ("flat-dqn", "dqn")])
def test_each_learner_beats_accepting_everything(method, form):
    found = waimai.train("tiny", method, episodes=20, settings=QUICK | {"options.form": form})
    assert found["folder"].startswith(f"tiny-{method}-{form}-seed0-")
    assert json.loads(Path(found["folder"], "evaluation.json").read_text())["completed"] == found["completed"]
    runs = waimai.compare("tiny", ["accept-all", found["folder"]], seeds=3, settings=TINY_QUEST).runs
    means = runs.groupby("arm", sort=False).mean(numeric_only=True)
    accepting = means.iloc[0]
    trained = means.iloc[1]
    assert accepting.completed < 0.2
    assert trained.completed > 0.6
    assert found["completed"] > 0.6
    assert trained.bonus > accepting.bonus
    assert trained.supply_hours < accepting.supply_hours


def test_a_hidden_rule_is_worked_out_and_can_be_used_as_a_quest():
    found = waimai.train("tiny", "options", episodes=20, out="found", settings=QUICK | {"quest.hidden": True})
    assert found["completed"] > 0.6
    assert [found["induced"][name]["agreement"] for name in ("goal", "unfinished")] == [1, 1]
    rule = tomllib.loads(Path("found/automaton.toml").read_text())["quest"]["edges"]
    assert [edge for edge in rule if edge["to"] != "dead"] == edges("start: picked -> s1", "s1: station -> goal")
    waimai.train("tiny", "found", episodes=0, out="again", settings=BRIEF | {"quest.hidden": True})
    assert waimai.quest("again")["edges"] == rule
    assert waimai.quest("tiny", settings=TINY_QUEST | {"quest.edges": rule})["edges"] == rule


def test_a_courier_without_a_rule_or_with_settings_has_none_to_show():
    waimai.train("tiny", "options", episodes=0, out="new", settings=BRIEF | {"quest.hidden": True})
    with pytest.raises(WaimaiError, match=r"has worked out no rule\. Name new/scenario\.toml"):
        waimai.quest("new")
    with pytest.raises(WaimaiError, match="takes no settings"):
        waimai.quest("new", settings={"quest.bonus": 1})


@pytest.mark.parametrize("more", [{"quest.hidden": True}, {"options.form": "tabular"}], ids=["hidden", "tabular"])
def test_a_training_resumes_exactly_on_any_workers(more):
    def stop(done, *_):
        if done == 4:
            raise KeyboardInterrupt

    arguments = {"episodes": 6, "settings": BRIEF | more}
    waimai.train("tiny", "options", out="whole", workers=2 if "quest.hidden" in more else 1, **arguments)
    with pytest.raises(KeyboardInterrupt):
        waimai.train("tiny", "options", out="parts", progress=stop, **arguments)
    waimai.train("tiny", "options", out="parts", resume=True, **arguments)
    whole = read_tensors(Path("whole/state.safetensors")).tensors
    parts = read_tensors(Path("parts/state.safetensors")).tensors
    assert all(whole[name].equal(parts[name]) for name in whole)
    assert len(pd.read_csv("parts/curves.csv")) == 7


def test_options_carry_over_to_another_quest_and_a_courier_keeps_to_their_own():
    waimai.train("tiny", "options", out="first", episodes=2, settings=BRIEF)
    other = BRIEF | {"quest.edges": edges("start: picked and west -> held", "held: station -> goal")}
    waimai.train("tiny", "options", out="second", episodes=0, start_from="first", settings=other)
    old, _ = read_tensors(Path("first/best.safetensors"))
    new, metadata = read_tensors(Path("second/best.safetensors"))
    assert list(metadata["bank"]) == ["picked", "station", "flat", "picked and west"]
    assert new["options/last.weight"].equal(old["options/last.weight"][[*range(18), *range(6)]])
    with pytest.warns(WaimaiWarning, match="first was trained for another quest"):
        waimai.run("tiny", "first", settings=other)
    with pytest.warns(WaimaiWarning, match="first was told the rule"):
        waimai.run("tiny", "first", settings=BRIEF | {"quest.hidden": True})
    with pytest.raises(WaimaiError, match=r"trained with the zones \['west'\], and with batteries"):
        waimai.run("tiny", "first", settings=other | {"quest.zones.east": {"lon": 114.06, "lat": 22.53}})
    with pytest.raises(WaimaiError, match='form = "dqn" and width = 32'):
        waimai.train("tiny", "options", start_from="first", settings=BRIEF | {"options.form": "tabular"})


@pytest.mark.parametrize(
    ("call", "policy", "settings", "reason"),
    [
        ("run", "options", TINY_QUEST, "options has to be trained"),
        ("run", "accept-all", {}, "needs a quest"),
        ("train", "options", {}, "needs a quest"),
        ("train", "accept-all", TINY_QUEST, "nothing to train"),
        ("train", "options", TINY_QUEST | {"quest.followers": 0}, "Nobody at work follows"),
    ],
)
def test_mistakes_are_explained_and_leave_nothing(call, policy, settings, reason):
    with pytest.raises(WaimaiError, match=reason):
        getattr(waimai, call)("tiny", policy, settings=settings, out="kept")
    assert not Path("kept").exists()


@pytest.mark.parametrize("hidden", [False, True])
def test_the_shift_passes_gymnasiums_checks(hidden):
    env = gymnasium.make("waimai/Shift-v0", scenario="tiny", settings=TINY_QUEST | {"quest.hidden": hidden}).unwrapped
    check_env(env)
    assert ("at_held" in env.features) != hidden


def test_a_shift_is_won_by_doing_what_the_quest_asks():
    env = gymnasium.make("waimai/Shift-v0", scenario="tiny", settings=TINY_QUEST | {"couriers.count": 5}).unwrapped
    seen, info = env.reset(seed=1)
    over = False
    events = []
    while not over:
        action = "ride_station" if seen[env.features.index("at_held")] else "accept"
        seen, reward, over, _, info = env.step(env.actions.index(action))
        events += [event[0] for event in info["events"]]
    assert (reward, info["outcome"], events[0], events[-1]) == (1, "goal", "picked", "station")
    with pytest.raises(WaimaiError, match="Call reset"):
        env.step(0)


def test_a_comparison_with_no_quest_shows_what_the_quest_costs(cli):
    Path("quest.toml").write_text(waimai.load_scenario("tiny", TINY_QUEST | {"battery.reserve": 0.9}).to_toml())
    status, output, _ = cli(
        "compare", "quest.toml", "--arm", "none quest.edges=[]", "--arm", "quest", "--seeds", 2, "--report"
    )
    page = Path("quest-report.html").read_text()
    assert status == 0
    assert "supply_hours" in output
    assert "Bonuses paid" in page
    assert "list 1, of 3 entries" in page


def test_the_command_draws_a_quest_and_keeps_names_as_text(cli):
    rule = edges("start: picked -> $<b>$", "$<b>$: late -> start", "$<b>$: on_time -> goal")
    rule = json.dumps(rule).replace(":", " =")
    status, output, _ = cli("quest", "tiny", "--set", f"quest.edges={rule}", "--picture", "rule.svg")
    assert status == 0
    assert output.count("→") == 3
    assert ">$&lt;b&gt;$<" in Path("rule.svg").read_text()
    assert "already exists" in cli("quest", "quest-hard", "--picture", "rule.svg")[2]
