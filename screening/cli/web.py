import click

from screening.cli._service import running

EXAMPLES = """\b
Examples:
  screening web
  SCREENING_WEB_PORT=8443 screening --config screening.toml web
"""


@click.command(epilog=EXAMPLES)
def web() -> None:
    """Run the worklist, the API and STOW-RS alone.

    It shares a database and a data folder with `listen` and `worker`. The first start makes an administrator, and
    prints a link that signs in.
    """
    with running() as (store, stopping):
        from screening.web.server import WebServer
        from screening.workers.heartbeat import HeartbeatThread
        from screening.workers.service import run_until

        with WebServer(store) as site, HeartbeatThread(store, "web"):
            click.echo(site.welcome())
            run_until(stopping)
