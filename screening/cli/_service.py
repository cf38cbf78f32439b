"""What the commands that run or operate the service share."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import threading

    from screening.network.dimse.storage_scp import Listener
    from screening.pipeline.receive import Receipt
    from screening.store.database import Store

ROW_NUMBER = click.IntRange(1, 2**62)


@contextmanager
def running() -> Iterator[tuple["Store", "threading.Event"]]:
    """Open the store of a long-running command, with the event that SIGTERM or Ctrl-C sets."""
    from screening.logs import configure_logging
    from screening.settings import load_settings
    from screening.workers.service import open_store, stop_on_signals

    settings = load_settings()
    os.umask(0o077)
    configure_logging(settings)
    stopping = stop_on_signals()
    with open_store(settings, stopping) as store:
        yield store, stopping


def existing_store() -> "Store":
    """Open the service's store. If there is none, raise an error and do not create an empty one."""
    from screening.settings import load_settings
    from screening.store.database import Store
    from screening.store.overview import NoDatabaseError, read_processes

    settings = load_settings()
    try:
        read_processes(settings)
    except NoDatabaseError as error:
        raise NoDatabaseError(f"{error} If it runs with other settings, give this command the same ones.") from None
    return Store(settings, upgrades=False)


def announce_listener(store: "Store", listener: "Listener[Receipt]") -> None:
    settings = store.settings
    scheme = "dicoms" if settings.dicom_tls else "dicom"
    click.echo(f"Listening at {scheme}://{settings.ae_title}@{settings.dicom_host}:{listener.port}")


def announce_destinations(store: "Store") -> None:
    from screening.network.peer import Peer

    for destination in store.settings.all_destinations:
        which = "Signed results" if destination.signed_only else "Results"
        click.echo(f"{which} go to {destination.name} at {Peer.parse(destination.url)}")
    if not store.settings.all_destinations:
        click.echo("No destination is set, so this is a silent trial. Set SCREENING_PACS to send results.")


def actor() -> str:
    """Name the person who ran the command, for a study's history."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "command line"
