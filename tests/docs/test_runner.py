"""The runner of the docs' examples catches what it should."""

from pathlib import Path

import pytest
from docs.runner import find_problems


def fence(language, code):
    return f"```{language}\n{code}\n```\n\n"


HELLO = fence("python", "print('hello', 42)")
GOOD_PAGES = {
    "ellipsis": HELLO + "It prints:\n\n" + fence("text", "hello ..."),
    "namespace": fence("python", "x = 2; print('a')")
    + fence("text", "a")
    + fence("python", "print(x)")
    + fence("text", "2"),
    "file": "Save this as `a.csv`:\n\n" + fence("csv", "x,y") + fence("sh", "cat a.csv  # Look") + fence("text", "x,y"),
    "replace": '<!-- test: replace "42" with "7" -->\n<!-- test: prints hello 7 -->\n'
    + HELLO
    + fence("text", "hello 42"),
    "add": "<!-- test: add --template matcher -->\n"
    + fence("sh", "waimai new policy a\ngrep -c 'def score' a.py")
    + fence("text", "Next: ... 1"),
    "fails": "<!-- test: fails -->\n" + fence("sh", "waimai new polcy a") + fence("text", "Error: ... 'policy'?"),
    "extra": fence("sh", "pip install 'waimai[cluster]'"),
    "ci": "<!-- test: as in .ci/run -->\n" + fence("sh", "python3 -m venv .venv && .venv/bin/pip install -e ."),
}
BAD_PAGES = [
    (HELLO, "does not say what this example prints"),
    (HELLO + fence("text", "..."), "does not say what this example prints"),
    (HELLO + "## Next\n\n" + fence("text", "hello 42"), "does not say what this example prints"),
    (HELLO + fence("text", "hello 43"), "but it printed"),
    (HELLO + fence("text", "hello"), "but it printed"),
    (fence("python", "1 / 0") + fence("text", "1"), "ZeroDivisionError"),
    (fence("sh", "false\necho a") + fence("text", "a"), "exited with status 1"),
    ("<!-- test: fails -->\n" + fence("sh", "echo a") + fence("text", "a"), "exited with status 0"),
    (fence("bash", "echo a"), "language must be"),
    ("    waimai run tiny\n", "would run nowhere"),
    (fence("text", "waimai run tiny"), "would run nowhere"),
    ("Save this as `a.py`:\n\n" + HELLO, "would run nowhere"),
    ("<!-- test: skip -->\n" + HELLO, "no test comment 'skip'"),
    ('<!-- test: replace "x" with "y" -->\n' + HELLO, "no 'x' to replace"),
    (fence("toml", 'extends = "tiny"\nminuets = 3'), "Did you mean 'minutes'"),
    (fence("sh", "pip install 'waimai[clutter]'"), "none of waimai's extras"),
    ("<!-- test: as in .ci/run -->\n" + fence("sh", ".venv/bin/pip install torch==1.0"), ".ci/run does not run"),
]


@pytest.mark.parametrize("name", GOOD_PAGES)
def test_a_page_that_keeps_the_rules_passes(name, request):
    assert find_problems("example", GOOD_PAGES[name], request) == []


@pytest.mark.parametrize(("markdown", "message"), BAD_PAGES, ids=range(len(BAD_PAGES)))
def test_a_page_that_breaks_a_rule_fails(markdown, message, request):
    [problem] = find_problems("example", markdown, request)
    assert message in problem


def test_blocks_after_a_failure_still_run(request):
    problems = find_problems("example", HELLO + fence("sh", "touch ran"), request)
    assert [problem.split(":")[0] for problem in problems] == ["line 1", "line 5"]
    assert Path("ran").exists()
