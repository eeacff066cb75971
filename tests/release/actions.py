"""What is done alike with a release, to make the examples, and with the present code, to test it.

Everything here works in the current folder, and uses only the public interface.
"""

import io
import json
import runpy
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from release import cases
from safetensors import safe_open

import waimai

TABLE_NAMES = ("orders", "stops", "offers", "ledger", "couriers")


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def read_weights(path):
    """A weights file's arrays, and its metadata."""
    with safe_open(path, "np") as file:
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        return arrays, json.loads(file.metadata()["waimai"])


def stop_at(count, remark=""):
    """A `progress` that interrupts as Ctrl-C does, once `count` is done of the work that `remark` describes."""

    def progress(done, total, said):
        if done >= count and remark in said:
            raise KeyboardInterrupt

    return progress


def run_variant(name, out):
    policy, settings = cases.TABLES[name]
    return waimai.run("tiny", policy, seed=cases.SEED, settings=settings, out=out)


def train(name, out, **arguments):
    policy, settings, _ = cases.TRAININGS[name]
    return waimai.train("tiny", policy, settings=settings, out=out, device="cpu", workers=1, **arguments)


def run_trained(name):
    """The summaries of a run under a finished training's folder, and of one under its latest weights."""
    folder = f"trainings/{name}/finished"
    policies = {"folder": folder, "latest": f"{folder}/latest.safetensors"}
    return {
        label: waimai.run(f"{folder}/scenario.toml", policy, seed=cases.SEED).summary
        for label, policy in policies.items()
    }


def command(*words):
    """Run `python -m waimai` in this process, and return what it printed."""
    printed = io.StringIO()
    with mock.patch("sys.argv", ["waimai", *words]), redirect_stdout(printed):
        try:
            runpy.run_module("waimai", run_name="__main__")
        except SystemExit as ended:
            if ended.code:
                raise
    return printed.getvalue()


def run_template(name):
    scenario, policy, settings = cases.TEMPLATES[name]
    return waimai.run(scenario, policy, seed=cases.SEED, settings=settings).summary


def compare(out):
    arms = {"all share": {}, "half withhold": {"privacy.withhold": 0.5}}
    return waimai.compare("tiny", "plain.py:Plain", arms=arms, seeds=3, settings={"minutes": 10}, out=out)


def calibrate(out):
    return waimai.calibrate("results/orders.csv", "tiny", out=out)


def study(name, out, **arguments):
    policy, settings, _ = cases.STUDIES[name]
    return waimai.study("tiny", policy, settings=settings, out=out, **arguments)


def run_regimes(folder):
    """The summary of a run of each scenario that a study wrote."""
    return {path.stem: waimai.run(path, seed=cases.SEED).summary for path in sorted(Path(folder).glob("*.toml"))}


def ask_judge(out, count):
    return waimai.prefer("tiny", out=out, scripted=cases.JUDGE, count=count, runs=4, settings=cases.PREFERENCES)


def import_answers(out):
    Path("imported.csv").write_text(cases.IMPORTED_ANSWERS, "utf-8")
    found = waimai.prefer("tiny", out=out, answers="imported.csv", settings=cases.PREFERENCES)
    Path("imported.csv").unlink()
    return found


def train_on_preferences(reward, out):
    settings = cases.CONTROLLER | {"control.reward": reward}
    return waimai.train("tiny", "dqn", episodes=4, settings=settings, out=out, device="cpu")


def checksum(observation):
    """A sum that changes when two numbers change places."""
    if isinstance(observation, dict):
        return {key: checksum(part) for key, part in observation.items()}
    numbers = np.asarray(observation, float)
    return {"shape": list(numbers.shape), "sum": float(numbers.ravel() @ np.linspace(1, 2, numbers.size))}


def play_environment(name):
    """Each step of an episode under seeded random actions."""
    import gymnasium

    env = gymnasium.make(name, scenario="tiny", settings=cases.ENVIRONMENTS[name])
    rng = np.random.default_rng(0)
    observation, info = env.reset(seed=cases.SEED)
    steps = [{"observation": checksum(observation), "info": dict.fromkeys(info, True)}]
    over = False
    while not over and len(steps) < 12:
        if "action_mask" in info:
            action = rng.choice(np.flatnonzero(info["action_mask"]))
        else:
            action = rng.uniform(-1, 1, env.action_space.shape).astype(np.float32)
        observation, reward, over, _, info = env.step(action)
        steps.append({"observation": checksum(observation), "reward": float(reward), "info": dict.fromkeys(info, True)})
    return steps


def play_parallel_zones():
    env = waimai.ParallelZones("tiny", settings=cases.PREFERENCES | {"control.local_share": 0.5})
    rng = np.random.default_rng(0)
    observations, _ = env.reset(seed=cases.SEED)
    steps = [{"observations": checksum(observations)}]
    while env.agents:
        levers = {agent: rng.uniform(-1, 1, env.action_space(agent).shape) for agent in env.agents}
        observations, rewards, *_ = env.step(levers)
        steps.append({"observations": checksum(observations), "rewards": checksum(rewards)})
    return steps
