"""The annotation of a setting that names an input file.

A setting says so in its type, as in `file: DataFile | None = None`. That is all it takes for the path to be read
relative to the scenario file, hashed, found again after a project has moved, and sent to a cluster's workers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel

EACH = "*"
"""In a key's path, stands for every item of a table or a list."""

KeyPath = tuple[str, ...]


class FileKind(Enum):
    """What the value of a setting may be.

    Attributes:
        DATA: The path of a file or a folder.
        PLUGIN: A built-in name, `module:Class` or `file.py:Class`.
        WEIGHTS: A weights file, a training folder or the name of shipped weights.
        POLICY: Whatever PLUGIN or WEIGHTS allows.
        POLICY_TABLE: A policy's `name` and keys. Its registry entry says which of the keys are input files.
        PRESETS: A table of keys for each policy name.
        OPTIONS: Keys that waimai passes on unread. Any of them whose value is an existing file is an input file.
    """

    DATA = auto()
    PLUGIN = auto()
    WEIGHTS = auto()
    POLICY = auto()
    POLICY_TABLE = auto()
    PRESETS = auto()
    OPTIONS = auto()


@dataclass(frozen=True)
class InputFile:
    """Marks a setting, inside `Annotated`, as one that names input files.

    Attributes:
        kind: What the value may be.
        is_folder: Whether the path is that of a folder.
        names: Values that are not paths, such as the "grid" of `control.zones`.
        plugin_key: In a table of OPTIONS, the key that names the class which takes the other keys.
        hashed: False if whatever reads the file also hashes it, as the map does.
        hashed_as: The name of the hash in a result. In it, `{0}` stands for the first part of the setting's dotted
            key, and so on. By default it is the whole key, with underscores for its dots.
    """

    kind: FileKind
    is_folder: bool = False
    names: tuple[str, ...] = ()
    plugin_key: str | None = None
    hashed: bool = True
    hashed_as: str | None = None

    def hash_name(self, key_path: Sequence[str]) -> str:
        """The name in a result of the hash of the setting at `key_path`, such as ("pay", "scheme")."""
        return self.hashed_as.format(*key_path) if self.hashed_as else "_".join(key_path)


DATA_FILE = InputFile(FileKind.DATA)
PLUGIN = InputFile(FileKind.PLUGIN)
WEIGHTS = InputFile(FileKind.WEIGHTS)
POLICY = InputFile(FileKind.POLICY)
OPTIONS = InputFile(FileKind.OPTIONS)

DataFile = Annotated[str, DATA_FILE]
PluginReference = Annotated[str, PLUGIN]
PolicyReference = Annotated[str, POLICY]
PolicyTable = Annotated[dict[str, Any], InputFile(FileKind.POLICY_TABLE)]
Presets = Annotated[dict[str, dict[str, Any]], InputFile(FileKind.PRESETS)]
PluginOptions = Annotated[dict[str, Any], OPTIONS]


def find_annotations(hint: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, InputFile]]:
    """Each `InputFile` within a type that lies at `path`, with the path of its setting."""
    if isinstance(hint, InputFile):
        yield path, hint
    elif get_origin(hint) in (dict, list):
        yield from find_annotations(get_args(hint)[-1], (*path, EACH))
    elif get_args(hint):  # A union, or `Annotated`.
        for part in get_args(hint):
            yield from find_annotations(part, path)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        for name, field in hint.model_fields.items():
            yield from find_annotations(field.rebuild_annotation(), (*path, name))


def file_keys(section: type[BaseModel]) -> list[str]:
    """The keys of a table whose own value may be the path of a file."""
    tables = (FileKind.POLICY_TABLE, FileKind.PRESETS, FileKind.OPTIONS)
    return [
        path[0]
        for path, annotation in find_annotations(section)
        if len(path) == 1 and annotation.kind not in tables and not annotation.is_folder
    ]
