import click

from screening.cli._service import announce_destinations, announce_listener, running

EXAMPLES = """\b
Examples:
  screening serve
  SCREENING_PACS=dicom://PACS@pacs.example:104 screening serve
  screening --config screening.toml serve
"""


@click.command(epilog=EXAMPLES)
def serve() -> None:
    """Run the listener, the workers and the worklist together.

    It needs nothing else installed or running. Ctrl-C or SIGTERM stops it once the work in progress is done.
    """
    with running() as (store, stopping):
        from screening.workers.service import listening, run_until
        from screening.workers.supervisor import Workers

        with Workers(store.settings), listening(store) as listener:
            from screening.web.server import WebServer

            announce_listener(store, listener)
            announce_destinations(store)
            with WebServer(store) as site:
                click.echo(site.welcome())
                run_until(stopping)
