"""A line of text for the inputs of a run, and for answers about preferences."""

from typing import Any

from waimai.commands.common.tables import Row
from waimai.model.words import describe_map
from waimai.reports.words import left_out


def describe_inputs(summary: dict[str, Any], *, with_columns: bool = False) -> list[Row]:
    """Rows about the map and each of the user's tables. `with_columns` adds each field's header, and the encoding."""
    rows: list[Row] = [("Map", describe_map(summary["map"]))]
    for kind in ("order", "courier", "restaurant"):
        file_summary = summary.get(f"{kind}_file")
        if not file_summary:
            continue
        rows.append((f"{kind.capitalize()} file", left_out(file_summary)))
        if with_columns:
            sources = [f"{field} from {header!r}" for field, header in file_summary["columns"].items()]
            rows.append(("", "; ".join(sources)))
            if file_summary["encoding"]:
                rows.append(("", f"Encoding: {file_summary['encoding']}"))
        if file_summary.get("unread"):
            rows.append(("", f"Not read: {', '.join(file_summary['unread'])}"))
        if kind == "order":
            rows += _describe_unread_promises(file_summary)
    return rows


def _describe_unread_promises(file_summary: dict[str, Any]) -> list[Row]:
    """A row for each column that looks like the orders' promises, unless those were read."""
    from waimai.scenarios.data.columns import promise_field  # Its package imports Mesa, which would slow `--help`.

    if file_summary["columns"].keys() & {"promised", "promise"}:
        return []
    rows: list[Row] = []
    for name in file_summary.get("unread", []):
        if field := promise_field(name):
            rows.append(("", f'To measure lateness against {name}, set demand.columns.{field} = "{name}"'))
    return rows


def describe_answers(count_by_source: dict[str, int]) -> str:
    """How many answers came from each source, as in "12 from the page, 500 scripted"."""
    parts = []
    for source, count in count_by_source.items():
        parts.append(f"{count:,} {source.replace('page', 'from the page')}")
    return ", ".join(parts)
