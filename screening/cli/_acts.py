"""What the commands that change the record share: saying what they will touch, asking, and saying what they did."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from screening.cli._service import actor

if TYPE_CHECKING:
    from screening.patients.acts import Act
    from screening.store.database import Store

Command = TypeVar("Command", bound=Callable[..., Any])


def asks_first(command: Command) -> Command:
    """Give a command the options that `perform` takes."""
    command = click.option("--yes", is_flag=True, help="Do not ask first.")(command)
    return click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")(command)


def perform(
    store: "Store", change: Callable[["Act"], None], *, yes: bool, dry_run: bool, must_ask: bool = False
) -> "Act":
    """Make a change. In a terminal, or if it `must_ask`, first show its effects and wait for a yes."""
    from screening.patients.acts import acting
    from screening.store.audit import Actor

    shown = None
    if dry_run or (not yes and (must_ask or sys.stdin.isatty())):
        with acting(store, Actor(actor()), rehearse=True) as rehearsal:
            change(rehearsal)
        _list("Nothing has changed yet. This is what it will do:", rehearsal)
        if dry_run:
            raise click.exceptions.Exit
        click.confirm("Go ahead?", abort=True)
        shown = rehearsal.digest
    with acting(store, Actor(actor()), expected=shown) as act:
        change(act)
    _list("Done:", act)
    return act


def _list(heading: str, act: "Act") -> None:
    from screening.reports.wording import printable

    click.echo("\n  ".join([heading, *map(printable, act.effects or ["Nothing."])]))
