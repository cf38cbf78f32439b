"""What `user` and `token` share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from screening.cli._service import actor, existing_store

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from screening.store.audit import Actor
    from screening.web.auth.accounts import Sites


@contextmanager
def changing() -> Iterator[tuple["Session", "Actor"]]:
    """Open a transaction on the service's database, and say who is making it."""
    from screening.store.audit import Actor

    with existing_store() as store, store.write() as session:
        yield session, Actor(actor())


def chosen_sites(names: Sequence[str], every: bool) -> "Sites":
    from screening.settings import load_settings
    from screening.web.auth import accounts

    return accounts.chosen_sites(load_settings(), names, every)


def print_table(heading: Sequence[str], body: Sequence[Sequence[object]], sites: Sequence["Sites"]) -> None:
    """Print rows in columns, with a last one for their sites if any row is limited to some."""
    rows = [heading, *body]
    if any(sites):
        cells = ["SITES", *(", ".join(names or ["all"]) for names in sites)]
        rows = [(*row, cell) for row, cell in zip(rows, cells, strict=True)]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
