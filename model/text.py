"""Reading text files as people save them."""

import codecs
import re
from pathlib import Path

from waimai.model.errors import WaimaiError


def read_text(path: Path, encoding: str | None = None) -> str:
    """UTF-8 with or without a mark, UTF-16, or a Chinese or Western Windows code page; any line end."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WaimaiError(f"Cannot read {path}: {error.strerror}. Paths are relative to the scenario file.") from None
    if encoding:
        encodings = [encoding]
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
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
        if "\0" not in text and not (encoding == "gb18030" and len(encodings) > 1 and _is_misread_latin(text)):
            return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise WaimaiError(f"{path} is not a text file. Save it as plain text in UTF-8 (from a spreadsheet: as CSV).")


def _is_misread_latin(text: str) -> bool:
    """An accented letter and the plain one after it make a rare Chinese character, which has no Chinese beside it."""
    return not re.search(r"[^\x00-\x7f]{2}", text) and text.encode("gb2312", "ignore").isascii()
