"""What a policy's entry declares, for built-in policies and for users' classes."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel, PositiveFloat
from safetensors.numpy import save_file

import waimai
from waimai import WaimaiError
from waimai.policies.plugins import source_files
from waimai.policies.registry import ENTRIES, PolicyKind, find_entry, load_policy

TRAINABLE = """
class Mine:
    trainer = "teaching.py:Teacher"
    def __init__(self, price=1.0, weights=None): self.price, self.weights = price, weights
    def dispatch(self, market): return []
"""
UNGUARDED_SCRIPT = """
import waimai

class Mine:
    files = ["table"]
    def __init__(self, table): pass
    def dispatch(self, market): return []

print("started")
print(waimai.load_scenario("tiny", {"policy.table": "table.txt"}, policy=f"{__file__}:Mine").policy["table"])
"""


def class_with(*methods, **attributes):
    return type("Mine", (), dict.fromkeys(methods, lambda self: None) | attributes)


@pytest.mark.parametrize("name", ENTRIES)
def test_all_that_a_built_in_entry_names_can_be_imported(name):
    entry = ENTRIES[name]
    for part in ("factory", "settings", "trainer", "loader"):
        assert callable(getattr(entry, f"load_{part}")()) == (getattr(entry, part) is not None)


@pytest.mark.parametrize(
    ("policy_class", "kind"),
    [
        (class_with("dispatch", "score"), PolicyKind.DISPATCHER),
        (class_with("dispatch", "score", kind="matcher"), PolicyKind.MATCHER),
        (class_with("score", "price"), PolicyKind.MATCHER),
        (class_with("score", "price", "state_dict"), PolicyKind.NETWORK),
        (class_with("price"), PolicyKind.PRICER),
        (class_with("steer"), PolicyKind.CONTROLLER),
        (class_with("act"), PolicyKind.BEHAVIOUR),
        (class_with("dispatch", kind="network"), PolicyKind.DISPATCHER),
        (class_with("dispatch", kind=3, settings={}, trainer="me", files=None), PolicyKind.DISPATCHER),
    ],
)
def test_a_class_is_of_the_kind_that_it_declares_or_that_its_methods_show(policy_class, kind):
    assert find_entry(policy_class).kind is kind


def test_it_is_the_entrys_settings_that_check_the_keys():
    class Settings(BaseModel):
        price: PositiveFloat = 1.25

    class Mine:
        def __init__(self, price):
            self.price = price

        def dispatch(self, market):
            return []

    assert load_policy(replace(find_entry(Mine), settings=Settings), {}).make().price == 1.25


def test_declared_settings_check_the_keys_and_fill_in_defaults():
    class Settings(BaseModel):
        price: PositiveFloat = 1.25

    class Mine:
        settings = Settings

        def __init__(self, **keys):
            self.keys = keys

        def dispatch(self, market):
            return []

    assert load_policy(find_entry(Mine), {}).make().keys == {"price": 1.25}
    with pytest.raises(WaimaiError, match="key price: -1 will not do"):
        load_policy(find_entry(Mine), {"price": -1})
    with pytest.raises(WaimaiError, match="Did you mean 'price'"):
        load_policy(find_entry(Mine), {"prize": 1})


def test_a_users_trained_policy_keeps_its_entry_and_gets_its_keys_and_weights():
    Path("code").mkdir()
    Path("code/mine.py").write_text(TRAINABLE)
    Path("code/teaching.py").write_text("class Teacher: pass")
    Path("run").mkdir()
    metadata = '{"network": "../code/mine.py:Mine", "keys": {"price": 1.5}}'
    save_file({"w": np.zeros(1)}, "run/best.safetensors", {"waimai": metadata})

    entry = find_entry("run")
    assert entry.kind is PolicyKind.DISPATCHER
    assert entry.load_trainer().__name__ == "Teacher"
    factory = load_policy(entry, {})
    assert vars(factory.make()) == {"price": 1.5, "weights": "run/best.safetensors"}
    assert factory.hashes.keys() == {"policy", "weights"}


def test_a_script_is_not_run_again_to_find_the_files_of_its_class():
    Path("script.py").write_text(UNGUARDED_SCRIPT)
    Path("table.txt").touch()
    printed = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["started", str(Path("table.txt").resolve())]


def test_a_pricer_or_a_behaviour_is_no_dispatch_policy():
    with pytest.raises(WaimaiError, match="is a pricer"):
        waimai.run("tiny", class_with("price"))
    with pytest.raises(WaimaiError, match=r"Name it as quest\.behaviour"):
        waimai.run("tiny", class_with("act"))


def test_a_plugins_files_are_those_that_it_imports_in_the_order_of_its_text():
    Path("package").mkdir()
    texts = {
        "mine.py": '"""\nimport mentioned\n"""\ndef f():\n    import second as s, os\nif True: from package.a import b',
        "second.py": "import os; import third",
        "package/a.py": "print 'not even Python 3'",
        "third.py": "import mine",
        "mentioned.py": "",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    assert source_files(Path("mine.py")) == [Path(name) for name in texts if name != "mentioned.py"]
