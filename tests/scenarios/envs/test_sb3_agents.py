"""Agents that Stable-Baselines3 saved, as policies."""

import base64
import json
import sys
import zipfile
from pathlib import Path

import gymnasium
import pytest
import torch
from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.storage import file_hash
from waimai.scenarios.execution.needed_files import needed_files
from waimai.viewer.menu import Menu

SHORT = {"minutes": 10, "rules.moves": True, "control.every_min": 2, "control.forecast_days": 2}


def dispatch_env(**options):
    return gymnasium.make("waimai/Dispatch-v0", scenario="tiny", settings=SHORT, orders=6, nearest=3, **options)


def zones_env(settings=None):
    return gymnasium.make("waimai/Zones-v0", scenario="tiny", settings=SHORT | {"control.count": 4} | (settings or {}))


def save(algorithm, env, name="agent.zip", steps=0, **options):
    """An agent with large random weights, so that its actions turn on what it observes."""
    policy = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    agent = algorithm(policy, env, seed=0, device="cpu", policy_kwargs={"net_arch": [8]}, **options)
    if steps:
        agent.learn(steps)
    for parameter in agent.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    agent.save(name)
    return agent


def step_by_hand(env, agent, seed, normalize=lambda observation: observation):
    observation, _ = env.reset(seed=seed)
    total = 0.0
    is_over = False
    while not is_over:
        action, _ = agent.predict(normalize(observation), deterministic=True)
        observation, reward, is_over, _, _ = env.step(action)
        total += reward
    return total


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [(PPO, {}), (A2C, {"use_sde": True}), (SAC, {"buffer_size": 1}), (TD3, {"buffer_size": 1})],
)
def test_a_dispatch_agent_earns_what_it_does_in_its_environment(algorithm, options):
    env = dispatch_env(price_range=(1, 1.5))
    agent = save(algorithm, env, **options)
    result = waimai.run("tiny", "agent.zip", seed=3, settings=SHORT | {"policy.price_range": [1, 1.5]})
    assert result.summary["reward"] == pytest.approx(step_by_hand(env, agent, 3))
    assert result.offers.price.nunique() > 3


@pytest.mark.parametrize("settings", [{}, {"control.levers": ["price"], "control.frozen": "surge"}])
def test_a_zone_agent_earns_what_it_does_in_its_environment_and_brings_its_number_of_zones(settings):
    env = zones_env(settings)
    agent = save(PPO, env)
    result = waimai.run("tiny", "agent.zip", seed=3, settings=SHORT | settings)
    assert result.summary["reward"] == pytest.approx(step_by_hand(env, agent, 3) * env.unwrapped.usual_orders)
    assert result.summary["reward"] != pytest.approx(waimai.run("tiny", seed=3, settings=SHORT).summary["reward"])
    assert result.scenario.control.count == 4


def test_an_agent_of_one_zone_acts_for_each_as_in_the_parallel_environment():
    agent = save(PPO, zones_env({"control.count": 1}))
    env = waimai.ParallelZones("tiny", settings=SHORT)
    observations, _ = env.reset(seed=3)
    total = 0.0
    while env.agents:
        actions = {zone: agent.predict(seen, deterministic=True)[0] for zone, seen in observations.items()}
        observations, rewards, *_ = env.step(actions)
        total += rewards[env.possible_agents[0]]
    result = waimai.run("tiny", "agent.zip", seed=3, settings=SHORT)
    assert result.summary["reward"] == pytest.approx(total * env.usual_orders, rel=1e-5)


@pytest.mark.parametrize("make_env", [dispatch_env, zones_env])
def test_normalizing_statistics_are_used_hashed_and_shipped(make_env):
    Path("project").mkdir()
    normalized = VecNormalize(DummyVecEnv([make_env]))
    agent = save(A2C, normalized, "project/agent.zip", steps=5)
    normalized.save("project/statistics.pkl")
    Path("project/mine.toml").write_text(
        'extends = "tiny"\n[policy]\nname = "agent.zip"\nvec_normalize = "statistics.pkl"\n'
    )
    result = waimai.run("project/mine.toml", seed=3, settings=SHORT)
    env = make_env()
    by_hand = step_by_hand(env, agent, 3, normalized.normalize_obs) * getattr(env.unwrapped, "usual_orders", 1)
    assert result.summary["reward"] == pytest.approx(by_hand)

    files = {Path("project", name).resolve() for name in ("agent.zip", "statistics.pkl")}
    assert {file_hash(file) for file in files} <= set(result.scenario.provenance.values())
    assert files <= set(needed_files(result.scenario).values())

    with pytest.warns(WaimaiWarning, match="trained under VecNormalize"):
        forgotten = waimai.run("tiny", "project/agent.zip", seed=3, settings=SHORT)
    assert forgotten.summary["reward"] != pytest.approx(by_hand)


def test_an_agent_is_compared_viewed_and_put_under_a_controller():
    save(PPO, dispatch_env())
    reward = waimai.run("tiny", "agent.zip", settings=SHORT).summary["reward"]
    runs = waimai.compare("tiny", ["myopic", "agent.zip"], seeds=2, settings=SHORT).runs
    assert runs.set_index(["arm", "seed"]).reward["agent.zip", 0] == pytest.approx(reward)

    menu = Menu(["tiny"], ["agent.zip"], None, None, SHORT)
    (viewed,) = menu.open(menu.first_form)
    viewed.model.run_model()
    assert viewed.model.ledger.reward() == pytest.approx(reward)

    steered = waimai.run("tiny", "constant", settings=SHORT | {"control.dispatcher": "agent.zip"})
    assert steered.summary["reward"] == pytest.approx(reward)


def rewrite_data(name, **changes):
    """Copy agent.zip, with other values among its attributes."""
    with zipfile.ZipFile("agent.zip") as source, zipfile.ZipFile(name, "w") as copy:
        for member in source.namelist():
            content = source.read(member)
            copy.writestr(member, json.dumps(json.loads(content) | changes) if member == "data" else content)


def test_a_wrong_file_gets_a_clear_error():
    save(PPO, dispatch_env())
    Path("text.zip").write_text("no archive")
    zipfile.ZipFile("empty.zip", "w").close()
    rewrite_data("unknown.zip", policy_class={":serialized:": base64.b64encode(b"cno_such_module\nPolicy\n.").decode()})
    save(PPO, gymnasium.make("CartPole-v1"), "cart.zip")
    save(PPO, gymnasium.wrappers.FlattenObservation(dispatch_env()), "flat.zip")
    save(PPO, gymnasium.wrappers.RescaleAction(dispatch_env(), 0, 1), "rescaled.zip")
    save(PPO, VecFrameStack(DummyVecEnv([dispatch_env]), 2), "stacked.zip")
    problems = {
        "missing.zip": "There is no file",
        "text.zip": "holds no saved agent",
        "empty.zip": "holds no saved agent",
        "unknown.zip": "could not be loaded .*no_such_module",
        "cart.zip": "spaces of neither",
        "flat.zip": "spaces of neither",
        "rescaled.zip": "numbers from -1 to 1",
        "stacked.zip": r"observes .*\(6, 3, 20\)",
    }
    for name, problem in problems.items():
        with pytest.raises(WaimaiError, match=problem):
            waimai.run("tiny", name, settings=SHORT)


def test_wrong_settings_get_a_clear_error():
    save(PPO, dispatch_env())
    save(PPO, zones_env(), "zones.zip")
    save(PPO, zones_env({"control.levers": ["price"]}), "prices.zip")
    VecNormalize(DummyVecEnv([zones_env])).save("zones.pkl")
    problems = [
        ("agent.zip", {"policy.price_rang": 1}, "Did you mean 'price_range'"),
        ("agent.zip", {"policy.price_range": [2, 1]}, "key price_range"),
        ("agent.zip", {"policy.vec_normalize": "missing.pkl"}, "there is no file"),
        ("agent.zip", {"policy.vec_normalize": "agent.zip"}, "could not be read"),
        ("agent.zip", {"policy.vec_normalize": "zones.pkl"}, "has no statistics of what agent.zip observes"),
        ("zones.zip", {"policy.vec_normalize": "missing.pkl"}, "No such file"),
        ("zones.zip", {"control.levers": ["pull"]}, "sets 3 of each zone's levers"),
        ("zones.zip", {"control.zones": "grid"}, "observes 4 zones"),
        ("prices.zip", {"control.frozen": "zones.zip", "control.levers": ["price"]}, "Name it as the policy"),
    ]
    for policy, settings, problem in problems:
        with pytest.raises(WaimaiError, match=problem):
            waimai.run("tiny", policy, settings=SHORT | settings)
    with pytest.raises(WaimaiError, match="has nothing to train"):
        waimai.train("tiny", "agent.zip")
    with pytest.warns(WaimaiWarning, match="observes 4 zones, and keeps those"):
        waimai.run("tiny", "zones.zip", settings=SHORT | {"control.count": 6})


def test_without_the_extra_the_error_names_it(monkeypatch):
    save(PPO, dispatch_env())
    monkeypatch.delitem(sys.modules, "waimai.policies.rl.sb3_policy", raising=False)
    monkeypatch.setitem(sys.modules, "stable_baselines3.common.save_util", None)
    with pytest.raises(WaimaiError, match=r"pip install 'waimai\[learning\]'"):
        waimai.run("tiny", "agent.zip")
