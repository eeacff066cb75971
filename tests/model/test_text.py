import pytest

from waimai.model.text import read_text

SCENARIO = '[demand]\nfile = "José/orders.csv"\nencoding = "cp1252"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_scenarios_encoding_key_does_not_change_how_the_scenario_is_read(tmp_path, encoding):
    (tmp_path / "mine.toml").write_bytes(SCENARIO.encode(encoding))
    assert read_text(tmp_path / "mine.toml") == SCENARIO
