import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import FULLER, assert_same_tables

import waimai
from waimai import WaimaiError
from waimai.policies.dispatch.neural.mixes import draw_mix
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.paper.rollout import links
from waimai.policies.dispatch.neural.paper.trainer import PaperTrainer
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.metadata import read_weights
from waimai.policies.rl.settings import ActingConfig
from waimai.policies.rl.weights import read_tensors

QUICK = [
    *("minutes=12", "policy.width=16", "train.threads=1", "train.warm_episodes=4", "train.episodes=12"),
    *("train.evaluate_every=4", "train.evaluation_episodes=1", "train.price_steps=2", "train.replay=200"),
]


def weights(folder, name="latest"):
    return read_tensors(Path(folder) / f"{name}.safetensors")[0]


def assert_same_weights(one, other):
    for name in ("latest", "best"):
        torch.testing.assert_close(weights(one, name), weights(other, name), atol=0, rtol=0)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    waimai.train("tiny", "attention", out=folder, settings=QUICK, device="cpu")
    return folder


def test_a_training_folder_has_its_records_and_is_a_policy(trained):
    curves, evaluation = pd.read_csv(trained / "curves.csv"), json.loads((trained / "evaluation.json").read_text())
    assert curves.phase.tolist() == ["start"] + ["warm"] * 4 + ["critic", "critic", "critic", "price"] * 3
    assert evaluation["best"]["reward"] == pytest.approx(curves.evaluation.max())
    assert evaluation["warm_start"]["top_5_agreement"] >= evaluation["warm_start"]["top_1_agreement"] > 0
    assert json.loads((trained / "settings.json").read_text())["train"]["replay"] == 200
    assert (trained / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"critic_loss" in next((trained / "tensorboard").iterdir()).read_bytes()
    by_key = waimai.run("tiny", "attention", settings={"policy.weights": trained / "best.safetensors"})
    assert_same_tables(waimai.run("tiny", trained), by_key)


def test_resuming_after_a_kill_gives_the_weights_of_an_unbroken_run(trained):
    command = [sys.executable, "-m", "waimai", "train", "tiny", "--policy", "attention", "--out", "killed"]
    with subprocess.Popen([*command, "--device", "cpu", *(f"--set={item}" for item in QUICK)]) as process:
        state = Path("killed/state.safetensors")
        while process.poll() is None and not (state.exists() and len(read_weights(state)[1]["rows"]) > 8):
            time.sleep(0.05)
        process.kill()
    assert not Path("killed/evaluation.json").exists()
    with pytest.raises(WaimaiError, match="--resume or --overwrite"):
        waimai.train("tiny", "attention", out="killed", settings=QUICK)
    with pytest.raises(WaimaiError, match="was begun with seed = 0, not 5"):
        waimai.train("tiny", "attention", out="killed", settings=QUICK, resume=True, seed=5)
    # With workers, the updates begin while episodes are still being played.
    waimai.train("tiny", "attention", out="killed", settings=QUICK, resume=True, device="cpu", workers=2)
    assert_same_weights("killed", trained)
    assert not list(Path("killed").glob(".draft*"))


@pytest.mark.filterwarnings("ignore:No evaluation beat")
@pytest.mark.parametrize(
    ("cores", "threads", "expected"),
    [(2, None, [1, 1, 2, 1]), (3, None, [3] * 4), (2, 2, [2] * 4)],
)
def test_on_two_cores_only_a_batchs_last_update_takes_both(monkeypatch, cores, threads, expected):
    monkeypatch.setattr(PaperTrainer, "_update", lambda *_: {"threads": torch.get_num_threads()})
    brief = {"minutes": 1, "train": {"algorithm": "paper", "evaluation_episodes": 1, "threads": threads}}
    with torch_threads(cores):
        waimai.train("tiny", "attention", out="out", episodes=4, settings=brief, device="cpu", workers=1)
    assert pd.read_csv("out/curves.csv").threads[1:].tolist() == expected  # The pricing episode is learned from first.


def test_another_seed_gives_other_weights(trained):
    waimai.train("tiny", "attention", out="other", settings=QUICK, seed=1, episodes=0, device="cpu")
    assert not torch.equal(weights("other")["critics.key.first"], weights(trained)["critics.key.first"])


def test_fine_tuning_leaves_frozen_encoders_alone(trained):
    settings = [*QUICK, "train.warm_episodes=0", "train.freeze_encoders=true", 'train.schedule="cosine"']
    waimai.train("tiny", "attention", out="tuned", start_from=trained, episodes=4, settings=settings)
    before = weights(trained, "best")
    changed = {name.split(".")[0] for name, value in weights("tuned").items() if not torch.equal(value, before[name])}
    assert changed == {"critics", "pricing"}


def test_the_warm_start_teaches_the_rule_under_the_fuller_rules():
    settings = FULLER | {"policy.hold": True, "policy.width": 32, "train.teacher.name": "holding", "train.top_k": 3}
    settings |= {
        "train.warm_episodes": 8,
        "train.warm_passes": 4,
        "train.warm_rate": 0.01,
        "train.evaluation_episodes": 2,
        "train.threads": 1,
        "reward.pay": 0.5,
    }
    found = waimai.train("tiny", "attention", out="warm", episodes=0, settings=settings)
    assert found["warm_start"]["top_3_agreement"] > found["start"]["top_3_agreement"] + 0.15
    assert found["warm_start"]["reward"] > found["start"]["reward"]


def test_a_users_network_learns_and_its_folder_moves_with_it():
    Path("project").mkdir()
    found = waimai.train("tiny", waimai.new("policy", "project/small", template="network"), out="project/trained")
    assert found["best"]["reward"] > 1.05 * found["start"]["reward"]
    before = waimai.run("tiny", "project/trained")
    shutil.move("project", "moved")
    assert_same_tables(waimai.run("tiny", "moved/trained"), before)


def test_a_withholders_offers_are_linked_after_the_episode():
    model = waimai.make_model("tiny", settings={"privacy.withhold": 1})
    while model.running:
        model.step()
    offers = pd.DataFrame({name: getattr(model.log.offers(), name) for name in ("courier", "minute")})
    following, minutes = links(model.log.offers())
    later = offers.reset_index().groupby("courier").shift(-1)
    assert following.tolist() == later["index"].fillna(-1).tolist()
    assert minutes.tolist() == (later.minute - offers.minute).fillna(0).tolist()


def test_an_observer_that_moves_to_another_map_finds_new_landmarks():
    first, second = (waimai.make_model("tiny", settings={"map.speed_kmh": kmh}).roster() for kmh in (10, 30))
    rows = (np.arange(5), np.arange(0))
    observer = Observer(ActingConfig(), None, scores_tables=True)
    on_first = observer.sides(first, *rows).courier
    on_second = observer.sides(second, *rows).courier
    assert not on_second.equal(on_first)
    assert on_second.equal(Observer(ActingConfig(), None, scores_tables=True).sides(second, *rows).courier)


def test_the_mixes_cover_every_choice_and_some_follow_the_reservation_value():
    rng, reservation = np.random.default_rng(0), np.linspace(0.85, 1.15, 300)
    mixes = np.array([draw_mix(reservation, lambda: rng.random((300, 2)), rng) for _ in range(100)])
    assert {frozenset(mix) for mix in mixes} >= {frozenset({0, 1}), frozenset({0, 2}), frozenset({0, 1, 2})}
    assert 5 < (np.abs((mixes[:, :150] == 0).mean(axis=1) - (mixes[:, 150:] == 0).mean(axis=1)) > 0.3).sum() < 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "abacus"}, "no device 'abacus'"),
        ({"start_from": "nowhere"}, "no weights at nowhere"),
        ({"episodes": -1}, "train.episodes"),
    ],
)
def test_a_mistake_leaves_no_folder(arguments, message):
    with pytest.raises(WaimaiError, match=message):
        waimai.train("tiny", **{"policy": "attention"} | arguments, out="out")
    assert not Path("out").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_auto_trains_on_the_gpu_and_the_weights_run_on_the_cpu():
    waimai.train("tiny", "attention", out="gpu", settings=QUICK)
    assert json.loads(Path("gpu/settings.json").read_text())["device"] == torch.cuda.get_device_name()
    assert waimai.run("tiny", "gpu").summary["delivered"] > 0


def test_resuming_a_fine_tune_needs_no_from():
    settings = [item for item in QUICK if "width" not in item] + ["train.warm_episodes=0"]
    for out, episodes in (("whole", 8), ("parts", 4)):
        waimai.train(
            "tiny", "attention", out=out, start_from="study", episodes=episodes, settings=settings, device="cpu"
        )
    waimai.train("tiny", "attention", out="parts", resume=True, episodes=8, settings=settings, device="cpu")
    assert_same_weights("parts", "whole")
    assert json.loads(Path("parts/settings.json").read_text())["from"] == "study"


def test_a_network_that_cannot_play_overwrites_nothing(trained):
    class Flat(torch.nn.Linear):
        def __init__(self):
            super().__init__(1, 1)

        def score(self, pairs):
            return pairs.quote[:, 0]

        price = score

    shutil.copytree(trained, "kept")
    with pytest.raises(WaimaiError, match="Return a tensor of"):
        waimai.train("tiny", Flat, out="kept", overwrite=True)
    assert_same_weights("kept", trained)


def test_a_training_folder_is_no_scenario(trained):
    with pytest.raises(WaimaiError, match="is a training folder"):
        waimai.run(trained)
