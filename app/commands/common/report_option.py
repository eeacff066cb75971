"""Where the `--report` option writes its page."""

from pathlib import Path


def choose_report_path(scenario: str, out: Path | None, overwrite: bool) -> Path:
    """The page goes in `--out`, or else in the current folder.

    Call this before the work starts, so that a name that is taken stops the command at once.
    """
    from waimai.reports.report import claim_file

    if out:
        return out / "report.html"
    path = Path(f"{Path(scenario).stem}-report.html")
    claim_file(path, overwrite=overwrite)
    return path
