"""Finding a user's class by name, and building it from a scenario's keys."""

import hashlib
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ValidationError

from waimai.model.config.sections import explain
from waimai.model.errors import WaimaiError, plugin_error, suggest
from waimai.model.market.protocols import Policy
from waimai.model.storage import file_hash

ENTRY_POINT_GROUP = "waimai.policies"

_being_read: list[str] = []
_neighbours: dict[str, list[tuple[Path, str]]] = {}  # The files behind each module that a plugin file has brought in.


@dataclass(frozen=True)
class PolicyFactory:
    """A loaded policy.

    Attributes:
        make: Gives a fresh policy for an episode.
        hashes: The hashes of the code and weights that are not waimai's own, by what they are.
        weights: The weights file of a network.
        trained_at: The longitude and latitude of the centre of the map that those weights were trained on.
    """

    make: Callable[[], Policy]
    hashes: dict[str, str | None] = field(default_factory=dict)
    weights: Path | None = None
    trained_at: tuple[float, float] | None = None


def refuse_while_loading() -> None:
    """A script that defines a policy and also runs it would otherwise run again, without end, wherever it is loaded."""
    if _being_read:
        raise WaimaiError(
            f"{_being_read[-1]} starts a run as it is loaded for its class. "
            'Put that part under `if __name__ == "__main__":`.'
        )


def split_file(reference: str) -> tuple[Path, str] | None:
    """The two halves of `file.py:Class`, if that is what the reference is."""
    source, _, name = (reference + ":" if reference.endswith(".py") else reference).rpartition(":")
    return (Path(source), name) if source.endswith(".py") else None


def anchor(reference: str, folder: Path) -> str:
    """Make the path in `file.py:Class` absolute. Other references are left as they are."""
    if parts := split_file(reference):
        return f"{(folder / parts[0].expanduser()).resolve()}:{parts[1]}"
    return reference


def find_class(reference: str, kind: str, built_in: Mapping[str, Any]) -> Any:
    """A built-in name, `module:Class` or `file.py:Class`."""
    if reference in built_in:
        return built_in[reference]
    if parts := split_file(reference):
        module, name = _load_file(parts[0], kind), parts[1]
    elif ":" in reference:
        source, _, name = reference.partition(":")
        module = _load_module(source, kind)
    else:
        raise WaimaiError(
            f"There is no {kind} called {reference!r}. {suggest(reference, built_in)} "
            "Name your own as file.py:Class or module:Class."
        )
    classes = [
        key for key, value in vars(module).items() if isinstance(value, type) and value.__module__ == module.__name__
    ]
    if not callable(found := getattr(module, classes[0] if len(classes) == 1 and not name else name, None)):
        problem = f"there is no {name!r}" if name else "name a class after a colon"
        raise WaimaiError(f"{reference.rstrip(':')}: {problem}. {suggest(name, classes)}")
    return found


def names_class(reference: str) -> bool:
    """Whether a reference is `module:Class`, `file.py:Class` or `file.py`, and not a bare name."""
    return ":" in reference or reference.endswith(".py")


def find_entry_point(name: str) -> Any:
    """The policy class that an installed package offers under this name, or None."""
    for point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        with plugin_error(f"The entry point {name} = {point.value}, on being loaded,"):
            return point.load()
    return None


def find_policy_class(reference: str, built_in: Mapping[str, str]) -> Any:
    """As `find_class`, but the name of an entry point will do too. `built_in` maps names to `module:Class`."""
    reference = built_in.get(reference, reference)
    installed = None if names_class(reference) else find_entry_point(reference)
    return installed or find_class(reference, "policy", built_in)


def build(factory: Callable[..., Any], keys: Mapping[str, Any], kind: str, method: str) -> Any:
    """`factory(**keys)`, which must come out with `method`."""
    who = f"{kind.capitalize()} {getattr(factory, '__name__', factory)}"
    if (known := keys_of(factory)) is not None:
        for key in keys.keys() - set(known):
            raise WaimaiError(f"{who} takes no key {key!r}. {suggest(key, known) if known else 'It takes none.'}")
    with plugin_error(f"{who}, on being built,"):
        try:
            built = factory(**keys)
        except ValidationError as error:
            key, problem = explain(error)
            raise WaimaiError(f"{who}, key {key}: {problem}") from None
    if not callable(getattr(built, method, None)):
        raise WaimaiError(f"{who} has no method {method}(). Add it; docs/policies.md has the interface.")
    return built


def first_line(documented: Any) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0].replace("`", "")


def keys_of(factory: Callable[..., Any]) -> list[str] | None:
    """The keys that a class takes, or None if it takes any."""
    if isinstance(factory, type) and issubclass(factory, BaseModel):
        return list(factory.model_fields)
    parameters = inspect.signature(factory).parameters.values()
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters) else [p.name for p in parameters]


def source_hash(factory: Any) -> str | None:
    """The hash of the file that defines a user's class, with those in its folder that it imports.

    Built-in classes are pinned by waimai's version.
    """
    module = getattr(factory, "__module__", "")
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.split(".")[0] == "waimai" or not (path := Path(file)).is_file():
        return None
    return _joint_hash(path)


def _joint_hash(path: Path) -> str:
    hashes = [file_hash(source) for source in source_files(path)]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def source_files(path: Path) -> list[Path]:
    """A file, and the modules and packages in its folder that it imports."""
    files = [path]
    for source in files:
        for line in re.findall(r"(?m)^\s*(?:from\s+\.?(\w+)|import\s+([\w., ]+))", source.read_text("latin-1")):
            for name in re.findall(r"(?:^|,)\s*(\w+)", "".join(line)):
                beside = [path.with_name(f"{name}.py"), *sorted(path.with_name(name).glob("**/*.py"))]
                files += [neighbour for neighbour in beside if neighbour.is_file() and neighbour not in files]
    return files


def is_from_file(found: type) -> bool:
    """Whether a class was loaded as `file.py:Class`."""
    return found.__module__.startswith("_plugin_")


def _load_file(path: Path, kind: str) -> ModuleType:
    if not path.is_file():
        raise WaimaiError(f"There is no {kind} file {path}. In a scenario, paths are relative to the scenario file.")
    # Named by content, so an edited file is read again and two files of one name do not collide.
    name = f"_plugin_{path.stem}_{_joint_hash(path)[:12]}".replace(".", "_")
    if getattr(sys.modules.get(name), "__file__", None) != str(path):
        _forget_other_neighbours(path)
        module = sys.modules[name] = ModuleType(name)
        with plugin_error(f"The {kind} file {path.name}, on being read,"), _loading(str(path), path.parent):
            try:
                module.__file__ = str(path)
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


def _forget_other_neighbours(path: Path) -> None:
    """Two plugins may each have their own helper.py, and a helper may have been edited since it was imported."""
    files: dict[str, list[tuple[Path, str]]] = {}
    for file in source_files(path)[1:]:
        files.setdefault(file.relative_to(path.parent).parts[0].removesuffix(".py"), []).append((file, file_hash(file)))
    if any(_neighbours.get(name, own) != own for name, own in files.items()):
        for name in [name for name in sys.modules if name.split(".")[0] in files.keys() & _neighbours.keys()]:
            del sys.modules[name]
    _neighbours.update({name: own for name, own in files.items() if name not in sys.modules})


def _load_module(name: str, kind: str) -> ModuleType:
    with plugin_error(f"The {kind} module {name}, on being imported,"), _loading(name, Path.cwd()):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise WaimaiError(f"There is no {kind} module {name!r}. Install it, or write file.py:Class.") from None


@contextmanager
def _loading(source: str, folder: Path) -> Iterator[None]:
    """Let `source` import its neighbours in `folder`."""
    _being_read.append(source)
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        _being_read.pop()
