"""Whether this process can take photographs in."""

from sqlalchemy import select

from screening.errors import UnavailableError
from screening.store.database import Store


def problems(store: Store) -> list[str]:
    """Empty when ready. The sentences name no host or patient, so anyone may see them."""
    found = [disk_problem(store)]
    try:
        with store.read() as session:
            session.execute(select(1))
    except UnavailableError:
        found.append("The database is not available.")
    return [problem for problem in found if problem]


def disk_problem(store: Store) -> str | None:
    """Receiving stops before the disk is full, which leaves room to finish what was acknowledged."""
    try:
        free = store.files.free_megabytes()
    except OSError as error:
        return f"The data folder cannot be read: {error.strerror}."
    if free < store.settings.min_free_megabytes:
        return f"The disk is nearly full: {free:,.0f} MB are free, and min_free_megabytes asks for more."
    return None
