"""What the commands that change the record share: saying what they will touch, asking, and saying what they did."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from screening.cli._service import actor

if TYPE_CHECKING:
    from screening.patients.administration import AdministrativeChange
    from screening.store.database import Store

Command = TypeVar("Command", bound=Callable[..., Any])


def asks_first(command: Command) -> Command:
    """Give a command the options that `perform` takes."""
    command = click.option("--yes", is_flag=True, help="Do not ask first.")(command)
    return click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")(command)


def perform(
    store: "Store",
    operation: Callable[["AdministrativeChange"], None],
    *,
    yes: bool,
    dry_run: bool,
    must_ask: bool = False,
) -> "AdministrativeChange":
    """Make a change. In a terminal, or if it `must_ask`, first show its effects and wait for a yes."""
    from screening.patients.administration import administrative_change
    from screening.store.audit import Actor

    shown = None
    if dry_run or (not yes and (must_ask or sys.stdin.isatty())):
        with administrative_change(store, Actor(actor()), dry_run=True) as preview:
            operation(preview)
        _list("Nothing has changed yet. This is what it will do:", preview)
        if dry_run:
            raise click.exceptions.Exit
        click.confirm("Go ahead?", abort=True)
        shown = preview.digest
    with administrative_change(store, Actor(actor()), expected=shown) as change:
        operation(change)
    _list("Done:", change)
    return change


def _list(heading: str, change: "AdministrativeChange") -> None:
    from screening.reports.wording import printable

    click.echo("\n  ".join([heading, *map(printable, change.effects or ["Nothing."])]))
