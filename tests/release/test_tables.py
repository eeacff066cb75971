"""Variants of `tiny` give the release's five tables and summary."""

import pytest
from release import actions, cases
from release.same import EXACT, EXAMPLES, TORCH, assert_same_run

pytestmark = pytest.mark.filterwarnings("ignore:.*trained on another map")


@pytest.mark.parametrize("name", cases.TABLES)
def test_a_variant_gives_the_same_tables(name):
    actions.run_variant(name, "out")
    assert_same_run("out", EXAMPLES / "tables" / name, TORCH if name.startswith("attention") else EXACT)
