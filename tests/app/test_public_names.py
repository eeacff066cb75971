"""What `import waimai` offers, and what it costs. Each program runs in a fresh process, where nothing is imported."""

import subprocess
import sys
from importlib.metadata import version

import pytest

import waimai


def printed_by(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).strip()


def test_every_listed_name_can_be_imported():
    assert {"run", "Offer", "ParallelZones"} <= set(dir(waimai))
    for name in dir(waimai):
        assert callable(getattr(waimai, name)), name


def test_import_star_leaves_out_only_the_names_that_need_an_extra():
    assert set(dir(waimai)) - set(waimai.__all__) == {"DispatchVectorEnv", "ParallelZones"}


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="rnu"):
        _ = waimai.rnu


def test_the_version_is_the_installed_one():
    assert waimai.__version__ == version("waimai")


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, waimai",
        "import waimai, gymnasium",
        "import waimai, importlib.util; importlib.util.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_gymnasium_knows_the_environments_in_any_order_of_import(imports):
    program = f"{imports}; print(*sorted(name for name in gymnasium.registry if name.startswith('waimai/')))"
    assert printed_by(program) == "waimai/Dispatch-v0 waimai/Shift-v0 waimai/Zones-v0"


def test_the_command_line_starts_without_the_slow_libraries():
    slow = {"gymnasium", "mesa", "numpy", "pandas", "pydantic", "rich", "torch"}
    assert printed_by(f"import sys, waimai.cli; print({slow} & set(sys.modules))") == "set()"


def test_a_hand_rule_imports_neither_torch_nor_osmnx():
    program = "import sys, waimai; waimai.run('tiny'); print({'torch', 'osmnx'} & set(sys.modules))"
    assert printed_by(program) == "set()"
