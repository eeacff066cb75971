"""Reading the examples out of the READMEs and docs/. docs/writing-docs.md gives the rules."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt
from support import ROOT

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES["examples"] = ROOT / "examples" / "README.md"
# The languages that a block may have, with the suffixes of the files that it may be saved as.
SUFFIXES = {
    "sh": (".sh",),
    "python": (".py",),
    "toml": (".toml",),
    "csv": (".csv",),
    "json": (".json", ".geojson"),
    "text": (".txt",),
}
TEST_COMMENT = re.compile(r"<!--\s*test:\s*(\w+)(.*?)-->", re.DOTALL)
FILE_NAME_AT_END = re.compile(r"`([\w./-]+)`:$")
COMMAND_AT_START = re.compile(r"^\s*(waimai|python3?|pip|pytest|dask) ", re.MULTILINE)


class PageError(Exception):
    """A page breaks the rules, or one of its examples does not do what the page says."""


@dataclass
class Block:
    """A fenced block, with what the text and the comments around it say."""

    line: int
    language: str
    code: str
    file_name: str | None = None
    expected: str | None = None
    extra_arguments: list[str] = field(default_factory=list)
    setups: list[str] = field(default_factory=list)
    must_fail: bool = False
    as_in_ci: bool = False

    @property
    def is_example(self) -> bool:
        """Whether it is run, and so needs an expected output."""
        return self.language in ("sh", "python") and self.file_name is None


def read_blocks(markdown: str) -> list[Block]:
    """A page's blocks in order. A `text` block that follows an example becomes that example's expected output."""
    blocks = []
    lead_in = ""
    comments = []
    awaiting_output = None
    for token in MarkdownIt().parse(markdown):
        line = token.map[0] + 1 if token.map else 0
        if token.type == "html_block":
            comments += TEST_COMMENT.findall(token.content)
        elif token.type == "heading_open":
            awaiting_output = None
        elif token.type == "inline":
            if comments or "<!-- test" in token.content:
                raise PageError(f"line {line}: a test comment must stand on its own lines, right before a block.")
            lead_in = token.content
        elif token.type == "code_block":
            _refuse_commands(token.content, line)
        elif token.type == "fence" and token.info == "text" and awaiting_output:
            # What a `prints` comment expects comes first: the block then shows the output of the unshrunk command.
            if awaiting_output.expected is None:
                awaiting_output.expected = token.content
            awaiting_output = None
            lead_in = ""
        elif token.type == "fence":
            block = _make_block(line, token.info, token.content, lead_in, comments)
            blocks.append(block)
            awaiting_output = block if block.is_example else None
            lead_in = ""
            comments = []
    _refuse_unused_programs(blocks)
    return blocks


def _make_block(line: int, language: str, code: str, lead_in: str, comments: list[tuple[str, str]]) -> Block:
    if language not in SUFFIXES:
        raise PageError(f"line {line}: a block's language must be one of {', '.join(SUFFIXES)}, not {language!r}.")
    if language == "text":
        _refuse_commands(code, line)
    block = Block(line, language, code)
    named = FILE_NAME_AT_END.search(lead_in)
    if named and Path(named[1]).suffix in SUFFIXES[language]:
        block.file_name = named[1]
    for verb, rest in comments:
        _apply_comment(block, verb, rest.strip())
    return block


def _apply_comment(block: Block, verb: str, rest: str) -> None:
    if verb == "add":
        block.extra_arguments += shlex.split(rest)
    elif verb == "replace":
        old, _, new = shlex.split(rest)
        if old not in block.code:
            raise PageError(f"line {block.line}: there is no {old!r} to replace.")
        block.code = block.code.replace(old, new)
    elif verb == "setup":
        block.setups.append(rest)
    elif verb == "prints":
        block.expected = rest
    elif verb == "fails":
        block.must_fail = True
    elif (verb, rest) == ("as", "in .ci/run"):
        block.as_in_ci = True
    else:
        raise PageError(f"line {block.line}: there is no test comment {verb!r}.")


def _refuse_commands(text: str, line: int) -> None:
    if COMMAND_AT_START.search(text):
        raise PageError(f"line {line}: these commands would run nowhere. Put them in an `sh` block.")


def _refuse_unused_programs(blocks: list[Block]) -> None:
    for index, block in enumerate(blocks):
        if block.file_name and block.language in ("sh", "python"):
            stem = Path(block.file_name).stem
            if not any(stem in later.code for later in blocks[index + 1 :]):
                raise PageError(f"line {block.line}: no later block uses {block.file_name}, so it would run nowhere.")
