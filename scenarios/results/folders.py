"""Checks on a folder of results: that writing it destroys nothing, and that reading it finds it whole."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from waimai.model.errors import WaimaiError
from waimai.scenarios.config.schema import Scenario

REPORT = "report.html"


def claim_folder(out: str | Path, *, overwrite: bool, flags: str = "--overwrite") -> Path:
    """Make sure, before the work, that its results can go to `out` and will replace nothing unasked.

    Args:
        out: The folder, which need not exist. It is not created here.
        overwrite: Whether the folder may already hold files.
        flags: What the error tells the user to pass, if it does and may not.

    Returns:
        The folder's absolute path.
    """
    folder = Path(out).expanduser().resolve()
    nearest_existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest_existing.is_dir():
        raise WaimaiError(f"{nearest_existing} is a file, so results cannot go to {out}. Name a folder.")
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise WaimaiError(f"{out} already holds files. Name another folder, or pass {flags}.")
    scenario_file = folder / "scenario.toml"
    # Every scenario that waimai writes has a [provenance] table.
    if scenario_file.is_file() and b"[provenance]" not in scenario_file.read_bytes():
        raise WaimaiError(f"Results in {out} would replace your own scenario.toml. Name another folder.")
    return folder


def protect_inputs(folder: Path, output_names: Iterable[str], scenario: Scenario) -> None:
    """Refuse to write files into `folder` that would replace a table that the scenario reads, even with --overwrite."""
    tables = (
        scenario.demand.file,
        scenario.couriers.file,
        scenario.restaurants.file,
        scenario.map.nodes,
        scenario.map.edges,
    )
    inputs = [Path(table) for table in tables if table]
    outputs = [folder / name for name in output_names]
    for output, input_file in itertools.product(outputs, inputs):
        if output.exists() and input_file.exists() and output.samefile(input_file):
            raise WaimaiError(
                f"Results in {folder} would replace {output.name}, which is an input. Name another folder."
            )


@contextmanager
def incomplete_folder_error(folder: Path, kind: str, command: str) -> Iterator[None]:
    """Turn a failure to read `folder` into one message, which names the `kind` of results and their `command`."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WaimaiError(
            f"{folder} is not a whole {kind} ({error}). Give a folder written by `{command} --out`."
        ) from error
