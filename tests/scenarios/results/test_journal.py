"""The journal, through which sweeps and studies resume."""

import json
import shutil
from pathlib import Path

import pytest

from waimai import WaimaiWarning
from waimai.scenarios.results.journal import Journal, Task

ROOT = Path("journal")
SQUARES = [Task("squares", number, (number,)) for number in (1, 2, 3)]
RESULTS = [{"square": 1}, {"square": 4}, {"square": 9}]


class Squarer:
    """Does tasks from last to first, and notes which. It fails on `fails_on`, and is killed on `killed_on`."""

    def __init__(self, fails_on=None, killed_on=None):
        self.fails_on = fails_on
        self.killed_on = killed_on
        self.done = []

    def __call__(self, arguments):
        for position, (number,) in reversed(list(enumerate(arguments))):
            if number == self.killed_on:
                raise KeyboardInterrupt
            self.done.append(number)
            yield position, ValueError("no") if number == self.fails_on else {"square": number**2}


def numbers_done_on_resuming():
    squarer = Squarer()
    assert Journal(ROOT, SQUARES).run(squarer) == RESULTS
    return sorted(squarer.done)


def test_after_a_kill_only_the_rest_is_done_and_progress_counts_all():
    with pytest.raises(KeyboardInterrupt):
        Journal(ROOT, SQUARES).run(Squarer(killed_on=2))
    journal = Journal(ROOT, SQUARES)
    assert (journal.kept, journal.pending) == (1, 2)
    progress = []
    assert journal.run(Squarer(), lambda *counts: progress.append(counts)) == RESULTS
    assert progress == [(2, 3), (3, 3)]
    assert numbers_done_on_resuming() == []


def test_a_failure_is_returned_in_its_place_and_tried_again_next_time():
    journal = Journal(ROOT, SQUARES)
    results = journal.run(Squarer(fails_on=2))
    assert isinstance(results[1], ValueError)
    assert journal.failed == 1
    assert numbers_done_on_resuming() == [2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:10],
        lambda text: "[]",
        lambda text: text.replace('"square": 4', '"square": 5'),
        lambda text: json.dumps(json.loads(text) | {"format": 99}),
    ],
    ids=["cut short", "no entry", "edited", "newer format"],
)
def test_a_task_with_a_damaged_entry_is_done_again(damage):
    Journal(ROOT, SQUARES).run(Squarer())
    entry = ROOT / "squares/2.json"
    entry.write_text(damage(entry.read_text()))
    assert numbers_done_on_resuming() == [2]


def test_an_entry_copied_from_another_task_does_not_count():
    Journal(ROOT, SQUARES).run(Squarer())
    shutil.copy(ROOT / "squares/1.json", ROOT / "squares/3.json")
    assert numbers_done_on_resuming() == [3]


def test_a_task_that_is_recovered_is_not_done():
    def recover(task, folder):
        return {"square": 4} if (folder, task.name) == (ROOT / "squares", 2) else None

    squarer = Squarer()
    assert Journal(ROOT, SQUARES, recover).run(squarer) == RESULTS
    assert sorted(squarer.done) == [1, 3]


def test_a_task_whose_file_has_changed_is_done_again_and_the_changed_file_is_kept():
    weights = ROOT / "stage/weights"
    tasks = [Task("stage", "stage", files=("weights",))]

    def train(_):
        weights.parent.mkdir(parents=True)  # Fails unless the task starts from nothing.
        weights.write_text("trained")
        yield 0, {}

    Journal(ROOT, tasks).run(train)
    assert Journal(ROOT, tasks).pending == 0
    weights.write_text("edited")
    with pytest.warns(WaimaiWarning, match="weights in .* has changed or gone"):
        Journal(ROOT, tasks).run(train)
    assert weights.read_text() == "trained"
    assert [path.read_text() for path in ROOT.glob("set-aside-*/stage/weights")] == ["edited"]
