"""What is done alike with a release, to make the examples, and with the present code, to test it.

Everything here works in the current folder, and uses only the public interface.
"""

import json
from pathlib import Path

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
