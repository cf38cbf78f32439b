import socket

import click

from screening.errors import ScreeningError

EXAMPLES = """\b
Examples:
  screening health worker
  screening health listen
"""


@click.command(epilog=EXAMPLES)
@click.argument("role", type=click.Choice(["listen", "worker", "web"]))
def health(role: str) -> None:
    """Exit with 0 if a role is at work on this host.

    It is meant for a container's health check.
    """
    from screening.settings import load_settings
    from screening.store.overview import read_processes

    settings = load_settings()
    needed = ["analyse", "report", *["deliver"] * bool(settings.all_destinations)] if role == "worker" else [role]
    here = {process.role for process in read_processes(settings) if process.host == socket.gethostname()}
    if missing := [each for each in needed if each not in here]:
        raise ScreeningError(f"Not running on this host: {', '.join(missing)}.")
    click.echo("Healthy.")
