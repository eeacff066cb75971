"""The entry of a user's class, which declares it by the attributes `kind`, `settings`, `trainer` and `files`.

All four are optional. A class may use these names for its own purposes, so a value of another form is passed over.
"""

import inspect
from pathlib import Path
from typing import Any

from waimai.model.config.input_files import DATA_FILE, InputFile
from waimai.policies.plugins import anchor, declared_settings, first_line, names_class
from waimai.policies.registry.built_in import NETWORK_TRAINER, USUAL_FILES
from waimai.policies.registry.entry import Lazy, PolicyEntry, PolicyKind

# The methods that each kind has. A class that has those of several kinds is of the first, unless it declares another.
_METHODS = {
    PolicyKind.CONTROLLER: ("steer",),
    PolicyKind.DISPATCHER: ("dispatch",),
    PolicyKind.NETWORK: ("state_dict",),
    PolicyKind.MATCHER: ("score", "propose"),
    PolicyKind.BEHAVIOUR: ("act",),
    PolicyKind.PRICER: ("price",),
}


def entry_of_class(name: str, policy_class: Any, expected: PolicyKind | None = None) -> PolicyEntry:
    """The entry of a class that was found by the reference `name`. If a kind is `expected`, it is of that kind."""
    kind = expected or _declared_kind(policy_class)
    usual_trainer = NETWORK_TRAINER if kind is PolicyKind.NETWORK else None
    return PolicyEntry(
        name,
        first_line(policy_class),
        kind,
        factory=policy_class,
        settings=declared_settings(policy_class),
        trainer=_declared_trainer(policy_class) or usual_trainer,
        files=_declared_files(policy_class) | USUAL_FILES,
        loader=getattr(policy_class, "_waimai_loader", None),  # Inherited from a base such as `DispatchAgent`.
    )


def _declared_kind(policy_class: Any) -> PolicyKind:
    """`kind`, if the class has that kind's methods. Otherwise the methods decide."""
    possible = [kind for kind, methods in _METHODS.items() if _has_any(policy_class, methods)]
    declared = getattr(policy_class, "kind", None)
    if isinstance(declared, str) and declared in (possible or list(PolicyKind)):
        return PolicyKind(declared)
    return possible[0] if possible else PolicyKind.DISPATCHER


def _has_any(policy_class: Any, methods: tuple[str, ...]) -> bool:
    return any(hasattr(policy_class, method) for method in methods)


def _declared_trainer(policy_class: Any) -> Lazy | None:
    """`trainer`: a class, `module:Class`, or `file.py:Class` relative to the policy's own file."""
    declared = getattr(policy_class, "trainer", None)
    if isinstance(declared, type):
        return declared
    if not (isinstance(declared, str) and names_class(declared)):
        return None
    own_file = getattr(inspect.getmodule(policy_class), "__file__", None)
    return anchor(declared, Path(own_file).parent if own_file else Path.cwd())


def _declared_files(policy_class: Any) -> dict[str, InputFile]:
    """`files`: a list of the keys whose values are the paths of data files."""
    declared = getattr(policy_class, "files", None)
    if not isinstance(declared, list | tuple):
        return {}
    return {key: DATA_FILE for key in declared if isinstance(key, str)}
