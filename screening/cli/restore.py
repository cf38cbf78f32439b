from functools import partial
from pathlib import Path

import click

from screening.cli._progress import tracked
from screening.cli._service import actor
from screening.cli.backup import complain_of


@click.command(epilog="\b\nExample:\n  SCREENING_DATA_DIR=/srv/screening screening restore /mnt/backups/screening")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def restore(folder: Path) -> None:
    """Restore a backup into a database that has no studies or orders.

    The database may be SQLite or PostgreSQL, whichever the backup came from. Results that were still pending are held
    until `screening resume`.
    """
    from screening.operations import backup
    from screening.operations.resuming import what_may_have_changed
    from screening.settings import load_settings
    from screening.store import audit
    from screening.store.database import Store

    settings = load_settings()
    lost = backup.restore(folder.absolute(), settings, partial(tracked, unit="files"))
    with Store(settings) as store, store.write() as session:
        audit.record(session, actor(), "restored a backup", detail=str(folder.absolute()))
        click.echo("\n".join([f"Restored into {settings.data_dir}.", *what_may_have_changed(session)]))
    complain_of(lost)
