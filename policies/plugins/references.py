"""The text that names a class: `module:Class`, `file.py:Class`, or `file.py` alone if the file has only one."""

from pathlib import Path


def names_class(reference: str) -> bool:
    """Whether a reference has one of these forms, and is not a bare name."""
    return ":" in reference or reference.endswith(".py")


def split_file(reference: str) -> tuple[Path, str] | None:
    """The file and the class's name, which may be empty. None if the reference names no Python file."""
    if reference.endswith(".py"):
        return Path(reference), ""
    source, _, class_name = reference.rpartition(":")
    return (Path(source), class_name) if source.endswith(".py") else None


def anchor(reference: str, folder: Path) -> str:
    """Make the path in `file.py:Class` absolute, taking it as relative to `folder`. Any other reference stays."""
    parts = split_file(reference)
    if parts is None:
        return reference
    path, class_name = parts
    return f"{(folder / path.expanduser()).resolve()}:{class_name}"
