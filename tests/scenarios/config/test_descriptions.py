import inspect
import re

import pytest

from waimai.model.config.sections import Section
from waimai.scenarios.config import schema


def sections(base=Section):
    for section in base.__subclasses__():
        if ".config." in section.__module__:
            yield section
        yield from sections(section)


def test_the_sections_are_found():
    assert {schema.Scenario, schema.MapSettings} < set(sections())


@pytest.mark.parametrize("section", list(sections()))
def test_each_setting_is_described_in_the_docstring_of_its_section(section):
    described = re.findall(r"(?m)^    (\w+): ", inspect.getdoc(section))
    assert sorted(described) == sorted(inspect.get_annotations(section))
