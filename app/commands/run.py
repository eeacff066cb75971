"""`waimai run`: one run of a scenario."""

from typing import Any

import typer

import waimai
from waimai.commands.common.descriptions import describe_inputs
from waimai.commands.common.options import Json, Out, Overwrite, Policy, Report, Scenario, Seed, Settings
from waimai.commands.common.output import print_json, print_locations, reserve_stdout
from waimai.commands.common.report_option import choose_report_path
from waimai.commands.common.tables import Row, print_rows
from waimai.mesa_import import import_only_mesa_core
from waimai.model.memory import lasting_objects
from waimai.model.words import describe_market, describe_policy, number
from waimai.numpy_import import put_off_numpy_tools

app = typer.Typer()


@app.command()
def run(
    scenario: Scenario,
    policy: Policy = None,
    seed: Seed = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    report: Report = False,
    as_json: Json = False,
) -> None:
    """Run a scenario once, or all the days of its week."""
    report_path = choose_report_path(scenario, out, overwrite) if report else None
    with reserve_stdout(as_json), lasting_objects():
        import_only_mesa_core()
        put_off_numpy_tools()
        result = waimai.run(scenario, policy, seed=seed, settings=settings, out=out, overwrite=overwrite)
    if report_path:
        waimai.report(result, report_path, overwrite=True)
    if as_json:
        print_json(result.summary)
        return
    print_rows(_summary_rows(result.summary))
    print_locations(results=out, report=report_path)


def _day_rows(days: list[dict[str, Any]]) -> list[Row]:
    rows: list[Row] = []
    for day in days:
        orders = f"{day['orders']:,} orders, {number(day['on_time_share'], '.0%')} on time"
        couriers = f"{day['working']:,} at work, for {number(day['earnings_per_hour'], ',.2f')} an hour"
        rows.append((day["weekday"], f"{orders}; {couriers}; profit {day['profit']:,.0f}"))
    return rows


def _summary_rows(summary: dict[str, Any]) -> list[Row]:
    def metric(key: str, number_format: str = ",.0f") -> str:
        return number(summary[key], number_format)

    currency = summary["currency"]
    seconds = summary["seconds"]

    orders = f"{metric('orders')}: {metric('delivered')} delivered ({metric('late')} late), {metric('lost')} lost"
    if summary["cancelled"]:
        orders += f", {metric('cancelled')} cancelled"
    delivery_times = (
        f"mean {metric('delivery_min', '.1f')} min, median {metric('delivery_median_min', '.1f')}, "
        f"90th percentile {metric('delivery_p90_min', '.1f')}"
    )
    couriers = (
        f"{metric('couriers')}: working {metric('utilisation', '.0%')} of the time, "
        f"{metric('orders_per_courier_hour', '.1f')} orders an hour each"
    )

    rows: list[Row] = [("Policy", f"{describe_policy(summary)}, seed {summary['seed']}")]
    rows += describe_inputs(summary)
    if "market" in summary:
        rows.append(("Market", describe_market(summary["market"])))
    if "by_day" in summary:
        rows += _day_rows(summary["by_day"])
    rows.append(("Orders", orders))
    rows.append(("To the door", delivery_times))
    rows.append(("Offers", f"{metric('offers')}, of which {metric('refusals')} refused"))
    rows.append(("Couriers", couriers))
    rows.append(("Pay", f"{metric('pay')} {currency}, {metric('cost_per_order', '.2f')} an order"))
    if "by_day" in summary:
        earnings = f"{metric('earnings_per_hour', ',.2f')} {currency} an hour online"
        rows.append(("Earnings", f"{earnings}, with {metric('top_up')} in top-ups and {metric('tips')} in tips in all"))
    if "customers_paid" in summary:
        paid = f"paid {metric('customers_paid')} {currency}, with {metric('tips')} in tips"
        rows.append(("Customers", f"{metric('customers_came')} came, {metric('customers_deterred')} left; {paid}"))
        rows.append(("Profit", f"{metric('profit')} {currency}, with {metric('commission')} in commission"))

    has_followers = summary["completed"] is not None
    if summary["quests_won"] or has_followers:
        quest = f"{metric('quests_won')} won, for {metric('bonus')} {currency}"
        if has_followers:
            quest += f"; {metric('completed', '.0%')} of its followers won"
        rows.append(("Quest", quest))

    rows.append(("Reward", f"{metric('reward')} {currency}"))
    rows.append(("Time", f"{seconds['simulate']:.2f} s to simulate, {seconds['setup']:.2f} s to set up"))
    return rows
