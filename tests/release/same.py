"""Comparing with a release's figures. A new key, column or figure is allowed, and a missing or changed one is not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release.actions import TABLE_NAMES, read_json, read_weights

EXAMPLES = Path(__file__).parent / "266640e"
EXACT = 1e-9  # The last bits of a double may differ between CPUs.
TORCH = 1e-4  # So may those of torch's singles, and training adds the differences up.
# Timings, versions and places; and hashes of code, which changes.
VARYING = {"seconds", "simulate_seconds", "version", "torch", "python", "folder", "hashes"}


def assert_same(found, expected, tolerance=EXACT, ignore=(), where="figures"):
    """For what JSON holds."""
    if isinstance(expected, dict):
        assert isinstance(found, dict), where
        if expected.get("figure") == "simulate_seconds":  # A sweep's row of timings.
            expected = {"figure": expected["figure"]}
        for key in expected.keys() - set(ignore):
            assert key in found, f"{where}.{key} is missing"
            if key not in VARYING:
                assert_same(found[key], expected[key], tolerance, ignore, f"{where}.{key}")
    elif isinstance(expected, list):
        if expected and isinstance(expected[0], dict) and "figure" in expected[0]:  # A row for each figure.
            released = {row["figure"] for row in expected}
            found = [row for row in found if row["figure"] in released]
        assert len(found) == len(expected), where
        for number, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_same(one, other, tolerance, ignore, f"{where}[{number}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance / 10), f"{where}: {found} != {expected}"
    else:
        assert found == expected, f"{where}: {found!r} != {expected!r}"


def assert_same_table(found, expected, tolerance=EXACT, name="table"):
    assert [column for column in found if column in expected] == list(expected), f"the columns of {name}"
    columns = [column for column in expected if column not in VARYING]
    if "figure" in expected:
        found = found[found.figure.isin(expected.figure)]
    found, expected = (_without_timings(table)[columns] for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, rtol=tolerance, atol=tolerance / 10, obj=name)


def _without_timings(table):
    if "figure" not in table:
        return table
    return table[~table.figure.isin(VARYING)].reset_index(drop=True)


def assert_same_csv(found, expected, tolerance=EXACT):
    assert_same_table(pd.read_csv(found), pd.read_csv(expected), tolerance, Path(found).name)


def assert_same_run(found, expected, tolerance=EXACT, ignore=()):
    """For two runs' folders. The release's tables may be compressed."""
    for name in TABLE_NAMES:
        assert_same_csv(Path(found, f"{name}.csv"), next(expected.glob(f"{name}.csv*")), tolerance)
    summaries = (read_json(Path(folder, "summary.json")) for folder in (found, expected))
    assert_same(*summaries, tolerance, ignore, "summary")


def assert_same_weights(found, expected, tolerance=TORCH, ignore=()):
    arrays, metadata = read_weights(found)
    expected_arrays, expected_metadata = read_weights(expected)
    assert arrays.keys() == expected_arrays.keys()
    for name, array in expected_arrays.items():
        assert (arrays[name].dtype, arrays[name].shape) == (array.dtype, array.shape), name
        np.testing.assert_allclose(arrays[name], array, rtol=tolerance, atol=tolerance / 10, err_msg=name)
    assert_same(metadata, expected_metadata, tolerance, ignore, Path(found).name)


def assert_same_files(found, expected, tolerance=EXACT, ignore=()):
    """For the CSV and JSON files that lie directly in the release's folder. Its other files must be there too."""
    for stored in expected.iterdir():
        path = Path(found, stored.name)
        assert path.exists(), f"{path} is missing"
        if stored.suffix == ".csv":
            assert_same_csv(path, stored, tolerance)
        elif stored.suffix == ".json":
            assert_same(read_json(path), read_json(stored), tolerance, ignore, stored.name)
