import sys
from collections.abc import Iterable
from pathlib import Path

import click

from screening.errors import ScreeningError

EXAMPLES = """\b
Examples:
  screening demo
  screening demo right.jpg left.jpg --out my-demo/
  screening demo study/ --no-wait

Pictures are taken two at a time as one sample patient's eyes. DICOM files are sent as they are.
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo",
    show_default=True,
    help="A folder for what comes back.",
)
@click.option("--wait/--no-wait", default=None, help="Keep the worklist open until Ctrl-C. Default: in a terminal.")
def demo(paths: tuple[Path, ...], out: Path, wait: bool | None) -> None:
    """Order, photograph and screen two sample patients, and show what a stand-in PACS got back.

    It uses free ports and a data folder of its own, so it leaves a running service alone.
    """
    from tempfile import TemporaryDirectory

    from screening.batch.folders import find_photographs
    from screening.batch.table import counted
    from screening.demo import camera, orders, programme, quality, showing
    from screening.demo.clinic import open_clinic
    from screening.eye.terms import NOT_A_DEVICE
    from screening.settings import load_settings
    from screening.web.server import WebServer
    from screening.workers.service import stop_on_signals

    settings, photographs = load_settings(), find_photographs(paths).photographs
    if paths and not photographs:
        raise ScreeningError("No DICOM, JPEG, PNG, TIFF, HEIC, WebP or BMP file was found.")
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="screening-demo-") as name:
        files = camera.as_instances(photographs, Path(name)) if paths else []
        stopping = stop_on_signals()
        with open_clinic(Path(name, "data"), settings) as clinic, WebServer(clinic.store) as site:
            if not paths:
                orders.send_orders(clinic, camera.first_visits())
                click.echo("A stand-in hospital ordered photographs of two patients, by HL7.")
                visits = orders.ask_the_worklist(clinic)
                found = " and ".join(each.demographics.patient_id for each in visits)
                click.echo(f"A stand-in camera asked for today's worklist, and found {found}.")
                files = camera.first_patients(Path(name), *visits)
            click.echo(f"Sending {counted(len(files), 'photograph')} to the service at {clinic.listener}.")
            if not paths:
                click.echo(camera.ABOUT_THE_PICTURES)
            clinic.screen(files, stopping)
            click.echo("\n".join(["", *(list(showing.grades(clinic)) or ["No fundus photograph was among them."])]))
            _list(f"The PACS at {clinic.pacs.url} got:", showing.save_objects(clinic, out))
            if named := list(orders.orders_named(clinic)):
                click.echo("\n".join(["", *named]))
            _list("Pictures:", showing.save_overlays(clinic, out))
            click.echo(f"\n{NOT_A_DEVICE}\n")
            if (wait := sys.stdin.isatty() if wait is None else wait) and not paths:
                click.echo("Adding sample patients, with altered pictures and made-up readings, to fill every page.")
                programme.fill(clinic, Path(name), stopping)
                quality.add_history(clinic.store)
                orders.add_absentees(clinic)
                _list("To upload on the Camera page:", camera.save_pictures_to_upload(out))
                click.echo()
            click.echo(f"This link signs in to the worklist: {site.demo_link()}")
            if wait:
                click.echo("Press Ctrl-C to stop.")
                stopping.wait()
            else:
                click.echo("The demo stops here, and the link with it. Add --wait to keep the worklist open.")


def _list(heading: str, files: Iterable[tuple[Path, str]]) -> None:
    if rows := [(str(path), description) for path, description in files]:
        width = max(len(path) for path, _ in rows)
        click.echo("\n".join(["", heading, *(f"  {path:{width}}  {description}" for path, description in rows)]))
