"""Reading text files as people save them."""

import codecs
from pathlib import Path

from waimai.model.errors import WaimaiError


def read_text(path: Path) -> str:
    """UTF-8 with or without a mark, UTF-16, or a Chinese or Western Windows code page; any line end."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WaimaiError(f"Cannot read {path}: {error.strerror}. Paths are relative to the scenario file.") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    else:
        encodings = ["utf-8-sig", "gb18030", "cp1252"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise WaimaiError(f"{path} is not a text file. Save it as plain text in UTF-8 (from a spreadsheet: as CSV).")
