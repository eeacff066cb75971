"""The API reference has every public name, and each has a docstring that explains its arguments."""

import inspect
import re

import pytest
from docs.pages import PAGES

import waimai


def unexplained_arguments(function, docstring):
    """The arguments that have no entry of the form `name: ...`, as under `Args:` or `Attributes:`."""
    names = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]
    public_names = [name for name in names if not name.startswith("_")]
    return [name for name in public_names if not re.search(rf"^\s+\**{name}( \(.*\))?:", docstring, re.MULTILINE)]


def test_the_reference_lists_exactly_the_public_names():
    listed = re.findall(r"^::: waimai\.(\w+)$", PAGES["api"].read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == dir(waimai)


@pytest.mark.parametrize("name", dir(waimai))
def test_a_public_name_explains_its_arguments(name):
    thing = getattr(waimai, name)
    assert thing.__doc__
    if not inspect.isclass(thing):
        assert unexplained_arguments(thing, thing.__doc__) == []
    elif not issubclass(thing, Exception):
        docstring = f"{thing.__doc__}\n{thing.__init__.__doc__}"
        assert unexplained_arguments(thing, docstring) == []


@pytest.mark.parametrize("name", [name for name in dir(waimai) if name[0].isupper()])
def test_the_methods_of_a_public_class_explain_their_arguments(name):
    shortfalls = {}
    for method_name, method in inspect.getmembers(getattr(waimai, name), inspect.isroutine):
        defined_in = getattr(method, "__module__", None) or ""
        if method_name.startswith("_") or not defined_in.startswith("waimai"):
            continue
        if not method.__doc__:
            shortfalls[method_name] = "no docstring"
        elif missing := unexplained_arguments(method, method.__doc__):
            shortfalls[method_name] = missing
    assert shortfalls == {}
