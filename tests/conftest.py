import os
import subprocess
import sys

import pytest
from support import DATA


@pytest.fixture(autouse=True, scope="session")
def _offline_with_its_own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAIMAI_OFFLINE", "1")
        patch.setenv("WAIMAI_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WAIMAI_MAPS", str(DATA / "maps"))
        patch.delenv("WAIMAI_DEBUG", raising=False)
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command in this process. Returns its exit status, standard output and standard error."""
    from waimai.cli import main

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["waimai", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capfd.readouterr()

    return call


@pytest.fixture
def shell():
    """Run the command in a process of its own."""

    def call(*words, **env):
        command = [sys.executable, "-m", "waimai", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, check=False)

    return call
