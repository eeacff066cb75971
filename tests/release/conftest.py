import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("release.same")

from release.same import EXAMPLES  # noqa: E402


@pytest.fixture
def bring(tmp_path):
    """Copies the files from the templates into the working folder, and then any example that it is called with."""
    for path in (*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*-template.toml")):
        shutil.copy(path, tmp_path)

    def copy(name):
        shutil.copytree(EXAMPLES / name, tmp_path / name)

    return copy


@pytest.fixture
def unpack(bring, tmp_path):
    """Like `bring`, for an example that is stored as an archive. Returns a second copy of it, to compare with."""

    def unpack_twice(name):
        for root in (tmp_path, tmp_path / "stored"):
            shutil.unpack_archive(EXAMPLES / f"{name}.tar.xz", (root / name).parent, filter="data")
        return tmp_path / "stored" / name

    return unpack_twice


@pytest.fixture
def undrawn(monkeypatch):
    """Leaves pictures empty. Drawing them takes longer than these small trainings and studies do."""

    def save_empty(_, target, **__):
        if hasattr(target, "write"):
            target.write("<svg></svg>")
        else:
            Path(target).touch()

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save_empty)
