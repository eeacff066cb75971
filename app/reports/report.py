"""Writing the page of whatever was run."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.reports.calibration import calibration_page
from waimai.reports.page import MARK, drawing
from waimai.reports.run import comparison_page, run_page
from waimai.reports.study import study_page
from waimai.reports.sweep import sweep_page
from waimai.scenarios.experiments import calibration
from waimai.scenarios.experiments.compare import Comparison, load_comparison
from waimai.scenarios.experiments.study import study as studies
from waimai.scenarios.experiments.sweep import sweep as sweeps
from waimai.scenarios.results.result import REPORT, Result, load_result

Arguments = ParamSpec("Arguments")
Results = Result | Comparison | studies.Study | sweeps.Sweep | calibration.Calibration
Found = TypeVar("Found", bound=Results)
LOADERS: dict[str, Callable[[Path], Any]] = {
    "summary.json": load_result,
    "comparison.json": load_comparison,
    "study.json": studies.load_study,
    "sweep.json": sweeps.load_sweep,
}
PAGES: dict[type, Callable[[Any], str]] = {
    Result: run_page,
    Comparison: comparison_page,
    studies.Study: study_page,
    sweeps.Sweep: sweep_page,
    calibration.Calibration: calibration_page,
}


def report(results: Results | str | Path, out: str | Path | None = None, *, overwrite: bool = False) -> Path:
    """Write one HTML page for a run, a comparison, a study or a sweep, or for the folder of one. Returns its path.

    That is `out`, or else report.html in the folder, where it replaces an earlier report of the same results.
    An `out` that ends in .xlsx gets the tables as a workbook instead.
    """
    folder = Path(results).expanduser() if isinstance(results, str | Path) else getattr(results, "folder", None)
    if out is None and folder is None:
        raise WaimaiError('Name a file for the report, as in out="report.html"; or pass the results\' folder.')
    path = Path(out).expanduser() if out else Path(folder or "", REPORT)
    if path.suffix.lower() not in (".html", ".htm", ".xlsx") and not path.is_dir():
        raise WaimaiError(f"{path} is no name for a report. End it with .html, or .xlsx for a workbook.")
    claim_file(path, overwrite=overwrite or (not out and path.is_file() and MARK.encode() in path.read_bytes()[:200]))
    loaded = _load(Path(results).expanduser()) if isinstance(results, str | Path) else results
    with drawing(), atomic_write(path) as draft:
        if path.suffix.lower() == ".xlsx":
            from waimai.reports.workbook import write_workbook

            write_workbook(draft, loaded)
        else:
            draft.write_text(PAGES[type(loaded)](loaded), "utf-8")
    return path


def claim_file(path: Path, *, overwrite: bool) -> None:
    if path.is_dir():
        raise WaimaiError(f"{path} is a folder. Name a file for the report, such as {path / REPORT}.")
    if path.exists() and not overwrite:
        raise WaimaiError(f"{path} already exists. Move it, or pass --overwrite.")


def _load(folder: Path) -> Any:
    for name, load in LOADERS.items():
        if (folder / name).is_file():
            return load(folder)
    if (folder / "cells").is_dir() or (folder / "stages").is_dir():
        raise WaimaiError(f"{folder} is unfinished. Run its sweep or study again; what is done is kept.")
    raise WaimaiError(f"{folder} holds no results. Give a folder written by the --out of run, compare, study or sweep.")


def _with_report(make: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    @functools.wraps(make)
    def make_and_report(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Found:
        report(found := make(*arguments, **keywords), overwrite=True)
        return found

    return make_and_report


study, sweep, calibrate = _with_report(studies.study), _with_report(sweeps.sweep), _with_report(calibration.calibrate)
