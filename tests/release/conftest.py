import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("release.same")

from release.same import EXAMPLES  # noqa: E402


@pytest.fixture
def bring(tmp_path):
    """Copies the plugins, and any folders that it is called with, from the examples into the working folder."""
    for path in EXAMPLES.glob("*.py"):
        shutil.copy(path, tmp_path)

    def copy(*names):
        for name in names:
            shutil.copytree(EXAMPLES / name, tmp_path / name)

    return copy


@pytest.fixture
def undrawn(monkeypatch):
    """Leaves pictures empty. Drawing the curves at each checkpoint takes longer than these trainings do."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: Path(path).touch())
