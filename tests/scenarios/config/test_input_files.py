"""A setting's annotation is all that it takes for its file to be resolved, hashed, moved and shipped."""

import json
import shutil
from pathlib import Path

import pytest
from support import assert_same_tables

import waimai
from waimai import WaimaiError, WaimaiWarning
from waimai.model.storage import file_hash
from waimai.scenarios.execution.bundles import FileBundle, relocated_settings
from waimai.scenarios.execution.needed_files import needed_files
from waimai.scenarios.loading.scenario import prepare_scenario

RESPONSE = "class Half:\n    def chance(self, customers): return 0.5\n"
FEE = """
from rates import FEE

class Fee:
    settles = ["delivered"]

    def quote(self, jobs): return None
    def settle(self, event): return None
"""
POLICY = """
from pathlib import Path

class Listed:
    files = ["table"]
    def __init__(self, table, label=""): self.most_min = float(Path(table).read_text())
    def score(self, market, quotes, price): return self.most_min - quotes.pickup_min
"""
SCENARIO = """
extends = "tiny"
minutes = 10
demand.response = "code/response.py:Half"
economics.service.component = "code/fee.py"
policy = { name = "code/listed.py:Listed", table = "most.txt", label = "most.txt" }
"""
FILES = {
    "code/response.py": RESPONSE,
    "code/fee.py": FEE,
    "code/rates.py": "FEE = 1",
    "code/listed.py": POLICY,
    "most.txt": "9",
}


@pytest.fixture
def project():
    folder = Path("project").resolve()
    (folder / "code").mkdir(parents=True)
    for name, text in (FILES | {"town.toml": SCENARIO}).items():
        (folder / name).write_text(text)
    return folder


def test_paths_are_relative_to_the_scenario_file_and_other_keys_stay_as_written(project):
    scenario = waimai.load_scenario("project/town.toml")
    assert scenario.demand.response == f"{project}/code/response.py:Half"
    assert scenario.economics["service"]["component"] == f"{project}/code/fee.py:"
    assert scenario.policy_keys == {"table": f"{project}/most.txt", "label": "most.txt"}


@pytest.mark.parametrize(
    ("file", "name"),
    [("code/response.py", "demand_response"), ("code/rates.py", "economics_service"), ("most.txt", "policy.table")],
)
def test_an_edited_file_changes_the_fingerprint_and_is_warned_of_on_a_rerun(project, file, name):
    def fingerprint():
        loaded = prepare_scenario("project/town.toml")
        return loaded.fingerprint(loaded.scenario.to_dict())

    before = fingerprint()
    provenance = waimai.run("project/town.toml", out="out").scenario.provenance
    assert provenance["demand_response"] == file_hash(project / "code/response.py")
    (project / file).write_text(FILES[file] + "\n")
    assert fingerprint() != before
    with pytest.warns(WaimaiWarning, match=f"The {name} file has changed"):
        waimai.run("out")


def test_a_result_reruns_after_its_project_has_moved(project):
    before = waimai.run("project/town.toml", out="project/runs/a")
    shutil.move(project, "elsewhere")
    assert_same_tables(waimai.run("elsewhere/runs/a"), before)


def test_a_bundle_has_every_file_and_a_worker_needs_no_other(project):
    loaded = prepare_scenario("project/town.toml")
    files = needed_files(loaded.scenario)
    assert sorted(files.values()) == sorted(project / name for name in FILES)

    bundle = FileBundle.read(files)
    shutil.rmtree(project)
    with bundle.unpacked(Path("worker")):
        settings = relocated_settings(loaded.scenario.to_dict())
        on_worker = prepare_scenario(type(loaded.scenario).model_validate(settings))
    assert on_worker.hashes == loaded.hashes


def test_a_declared_file_that_is_missing_is_named(project):
    with pytest.raises(WaimaiError, match=r"policy\.table: there is no file gone\.txt"):
        waimai.run("project/town.toml", settings={"policy.table": "gone.txt"})


def test_reading_a_scenario_runs_no_policy_unless_a_key_may_be_its_file():
    Path("mine.py").write_text("open('ran', 'w').close()")
    waimai.load_scenario("tiny", {"policy.mode": "fast"}, policy="mine.py:Mine")
    assert not Path("ran").exists()


def test_options_without_their_class_are_refused():
    with pytest.raises(WaimaiError, match="`response_options` is for a class of your own; name it as `response`"):
        waimai.load_scenario("tiny", {"demand.response_options.patience_min": 5})


@pytest.mark.parametrize(
    ("line", "path"),
    [
        (r'demand.file = "data\new\table.csv"  # From C:\Users', "data/new/table.csv"),
        (r'demand.file = "data\\caf\u00e9.csv"', "data/café.csv"),
        (r"demand.file = 'data\new.csv'", "data/new.csv"),
    ],
)
def test_backslashes_in_a_path_part_folders_and_elsewhere_are_escapes(line, path):
    description = 'a\tb "c"'
    Path("a.toml").write_text(f'extends = "tiny"\ndescription = {json.dumps(description)}\n{line}\n')
    scenario = waimai.load_scenario("a.toml")
    assert scenario.demand.file == str(Path(path).resolve())
    assert scenario.description == description
