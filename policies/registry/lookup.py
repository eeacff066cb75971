"""Finding the entry behind a reference to a policy."""

import sys
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from waimai.model.config.input_files import InputFile
from waimai.model.errors import WaimaiError, suggest
from waimai.policies.plugins import ENTRY_POINT_GROUP, anchor, find_class, find_entry_point, names_class, split_file
from waimai.policies.registry.built_in import ENTRIES, UNNAMED_NETWORK, USUAL_FILES
from waimai.policies.registry.entry import DISPATCH_KINDS, PolicyEntry, PolicyKind
from waimai.policies.registry.sb3_agents import AGENT_FILES, entry_of_agent
from waimai.policies.registry.user_classes import entry_of_class
from waimai.policies.rl.metadata import best_weights_path, read_weights
from waimai.policies.rl.sb3_files import AGENT_SUFFIX

# The keys under which stored weights name the policy that they were trained for.
_TRAINED_POLICY_KEYS = ("controller", "courier", "network")


def find_entry(
    reference: str | type, policy_class: type | None = None, *, expected: PolicyKind | None = None
) -> PolicyEntry:
    """Find the entry of any policy.

    Args:
        reference: A built-in name, an entry point's name, `file.py:Class`, `module:Class`, a training folder,
            a weights file, a saved agent's .zip or a class. A folder never hides a built-in name: write ./name for
            the folder.
        policy_class: The class that `reference` names, where the caller has it already.
        expected: The kind that the setting being read calls for. Only built-in names of that kind are then found,
            and a user's class is taken to be of it. Stored weights keep their own kind.

    Raises:
        WaimaiError: There is no such policy.
    """
    if not isinstance(reference, str):
        return entry_of_class(reference.__name__, reference, expected)
    if policy_class is not None:
        return entry_of_class(reference, policy_class, expected)
    if not reference and expected is None:
        return UNNAMED_NETWORK
    if _names_weights(reference):
        return _entry_of_weights(reference)
    if reference.endswith(AGENT_SUFFIX):
        return entry_of_agent(reference)
    if expected is None:
        return _entry_of_name(reference)

    entries = {name: entry for name, entry in ENTRIES.items() if entry.kind is expected}
    if reference in entries:
        return entries[reference]
    found = find_class(reference, expected.value, entries)
    return entry_of_class(reference, found, expected)


def try_find_entry(reference: str, policy_class: type | None = None) -> PolicyEntry | None:
    """As `find_entry`, but a wrong reference gives None. It is reported if that policy is ever loaded."""
    try:
        return find_entry(reference, policy_class)
    except WaimaiError:
        return None


def peek_entry(reference: str, folder: Path) -> PolicyEntry | None:
    """The entry of a built-in policy or of its trained weights, or else None. No code of a user's is run.

    A reference that is wrong also gives None, and is reported where the policy is loaded.

    Args:
        reference: As for `find_entry`.
        folder: What a path is relative to.
    """
    if reference in ENTRIES:
        return ENTRIES[reference]
    path = str(folder / Path(reference).expanduser())
    if not _names_weights(path):
        return None
    try:
        _, _, trained_policy = _read_trained(path)
    except WaimaiError:
        return None
    return _entry_of_weights(path) if trained_policy in ENTRIES else None


def input_files_of(reference: str, *, run_user_code: bool = False) -> dict[str, InputFile]:
    """The keys of a policy's table that name input files.

    Those that a user's class declares are among them only with `run_user_code`, as the class has to be imported.
    """
    if reference.endswith(AGENT_SUFFIX):
        return dict(AGENT_FILES)
    entry = ENTRIES.get(reference)
    if entry is None and run_user_code:
        entry = try_find_entry(reference, _class_of_running_script(reference))
    return {**USUAL_FILES, **(entry.files if entry else {})}


def built_in_names(*kinds: PolicyKind) -> dict[str, str]:
    """The built-in policies of these kinds that there is something to run or train for, each with its description."""
    return {
        name: entry.description
        for name, entry in ENTRIES.items()
        if entry.kind in kinds and (entry.factory or entry.trainer or entry.loader)
    }


def policy_names() -> dict[str, str]:
    """The dispatch policies that a bare name finds, built in or installed, each with a line about it."""
    names = built_in_names(*DISPATCH_KINDS)
    for point in entry_points(group=ENTRY_POINT_GROUP):
        names.setdefault(point.name, point.value)
    return names


def _class_of_running_script(reference: str) -> type | None:
    """The script that is running must not be run a second time for a class that it has defined already."""
    script = sys.modules["__main__"]
    parts = split_file(reference)
    if parts is None or not getattr(script, "__file__", None):
        return None
    path, class_name = parts
    return getattr(script, class_name, None) if path.resolve() == Path(str(script.__file__)).resolve() else None


def _names_weights(reference: str) -> bool:
    return reference not in ENTRIES and (Path(reference).is_dir() or reference.endswith(".safetensors"))


def _entry_of_name(reference: str) -> PolicyEntry:
    if reference in ENTRIES:
        return ENTRIES[reference]
    found = find_class(reference, "policy", {}) if names_class(reference) else find_entry_point(reference)
    if found is None:
        known = policy_names() | built_in_names(PolicyKind.CONTROLLER, PolicyKind.BEHAVIOUR)
        raise WaimaiError(
            f"There is no policy called {reference!r}. {suggest(reference, known)} "
            "Name your own as file.py:Class, module:Class or a training folder."
        )
    return entry_of_class(reference, found)


def _entry_of_weights(reference: str) -> PolicyEntry:
    """The entry of the policy that the weights were trained for, with the weights added."""
    path, metadata, trained_policy = _read_trained(reference)
    entry = _entry_of_name(anchor(trained_policy, path.parent))
    return replace(entry, name=reference, weights=path, metadata=metadata)


def _read_trained(reference: str) -> tuple[Path, dict[str, Any], str]:
    """The weights file, its metadata, and the reference to the policy that it was trained for."""
    path = best_weights_path(reference)
    if not path.is_file():
        raise WaimaiError(
            f"There are no weights at {path}. Give a folder written by `waimai train`, or a .safetensors file from one."
        )
    _, metadata = read_weights(path)
    for key in _TRAINED_POLICY_KEYS:
        if key in metadata:
            return path, metadata, metadata[key]
    raise WaimaiError(f"{path} holds a trainer's state. Give best.safetensors, latest.safetensors or their folder.")
