"""The quality gate's command."""

from typing import Annotated

import typer

import rebut
from rebut.cli import output
from rebut.cli.options import BEAM_EPILOG, Config, Json, Set, Store, Workers, read_settings
from rebut_schemas.gate import Check, GateReport

app = typer.Typer()


@app.command(epilog=BEAM_EPILOG)
def gate(
    context: typer.Context,
    months: Annotated[
        list[str] | None,
        typer.Argument(metavar="MONTH", help="Months (YYYY-MM) to judge as well, though unchanged."),
    ] = None,
    store: Store = None,
    config: Config = None,
    assignments: Set = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Judge the annotated rows before they are released. Nothing is published.

    Each month that is new or changed since the latest release is compared with earlier ones, and the
    release is checked for schemas and leaks. A failure exits with 1, and blocks the release of these rows.
    """
    settings = read_settings(config, assignments)
    report = rebut.gate(months or (), store=store, settings=settings, workers=workers, beam_args=context.obj)
    if as_json:
        print(report.model_dump_json())
    else:
        _show(report)
    report.raise_if_failed()


def _show(report: GateReport) -> None:
    output.print_table(["month", "check", "result", "found", "expected"], list(map(_row, report.checks)))
    print(
        f"\nThe gate {'passed' if report.passed else 'failed'} release {report.version}. "
        f"Months judged: {output.month_spans(report.months)}."
    )


def _row(check: Check) -> list[output.Cell]:
    result = "skipped" if check.skipped else "ok" if check.passed else "FAILED"
    value = f"{check.value:.1%}" if isinstance(check.value, float) else check.value
    expected = check.reason.removeprefix("Skipped: ").rstrip(".") if check.skipped else check.expected
    return [check.month or "all", check.name, result, "" if value is None else value, expected]
