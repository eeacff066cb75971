"""Where files are kept, and how they come to appear whole or not at all."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from waimai.model.errors import WaimaiError


def cache_folder() -> Path:
    return Path(os.environ.get("WAIMAI_CACHE") or platformdirs.user_cache_dir("waimai"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or a folder, which takes the place of `path` if the block succeeds."""
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and path.is_dir():
            _move_into(draft, path)
        else:
            draft.replace(path)
    except OSError as error:
        fix = "Make room, and run it again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose another place"
        raise WaimaiError(f"Cannot write {path}: {error.strerror or error}. {fix}.") from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()


def _move_into(draft: Path, folder: Path) -> None:
    """Fill a folder that already exists, sparing its other files.

    JSON files vouch for the rest, so the old ones go first and the new ones come last.
    """
    for file in draft.glob("*.json"):
        (folder / file.name).unlink(missing_ok=True)
    for file in sorted(draft.iterdir(), key=lambda file: file.suffix == ".json"):
        if file.is_dir() and (folder / file.name).is_dir():
            _move_into(file, folder / file.name)
        else:
            file.replace(folder / file.name)


def check_format(found: object, known: int, path: Path) -> None:
    if isinstance(found, int) and found > known:
        raise WaimaiError(f"{path} has format {found}, and this waimai reads up to {known}. Upgrade waimai.")
