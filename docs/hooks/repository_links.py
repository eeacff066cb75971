"""An MkDocs hook that lets a page link to a file outside docs/, just as it would in plain Markdown.

Each such file is added to the site under `repository/`, and links to it are pointed there. A source file becomes a page
that shows it. A link to a missing file is left alone, for MkDocs to report.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
# The path of a link's target, without its anchor. A web address has a colon, and so does not match.
LINK_TARGET = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")
PUBLISHED_AS_THEY_ARE = (".md", ".png", ".svg")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the files that pages link to, and the files that those link to in turn."""
    unread = [Path(file.abs_src_path).resolve() for file in files.documentation_pages() if file.abs_src_path]
    while unread:
        page = unread.pop()
        for link in LINK_TARGET.findall(page.read_text("utf-8")):
            target = _find_target(page, link)
            if target is None or files.get_file_from_path(_site_path(target)):
                continue
            files.append(_publish(target, config))
            if target.suffix == ".md":
                unread.append(target)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point each link at its target's place in the site."""
    if page.file.abs_src_path is None:  # The listing of a source file.
        return markdown
    source = Path(page.file.abs_src_path).resolve()
    page_folder = posixpath.dirname(page.file.src_uri) or "."

    def redirect(link: re.Match[str]) -> str:
        target = _find_target(source, link[0])
        return posixpath.relpath(_site_path(target), page_folder) if target else link[0]

    return LINK_TARGET.sub(redirect, markdown)


def _find_target(page: Path, link: str) -> Path | None:
    target = (page.parent / link).resolve()
    return target if target.is_file() and target.is_relative_to(ROOT) else None


def _site_path(file: Path) -> str:
    if file.is_relative_to(DOCS):
        return file.relative_to(DOCS).as_posix()
    # MkDocs leaves out whatever starts with a dot, such as .ci/run.
    path = "repository/" + file.relative_to(ROOT).as_posix().removeprefix(".")
    return path if file.suffix in PUBLISHED_AS_THEY_ARE else f"{path}.md"


def _publish(file: Path, config: MkDocsConfig) -> File:
    inclusion = InclusionLevel.NOT_IN_NAV
    if file.suffix in PUBLISHED_AS_THEY_ARE:
        return File.generated(config, _site_path(file), abs_src_path=str(file), inclusion=inclusion)
    title = file.relative_to(ROOT).as_posix()
    language = file.suffix.removeprefix(".")
    listing = f"# `{title}`\n\n````{language}\n{file.read_text('utf-8')}````\n"
    return File.generated(config, _site_path(file), content=listing, inclusion=inclusion)
