"""Whether this process can take photographs in and, where the networks are embedded, have them analysed."""

from sqlalchemy import exists, select

from screening.errors import UnavailableError
from screening.store.database import Store
from screening.store.terms import Step, now
from screening.store.work_tables import Heartbeat, Outage


def problems(store: Store) -> list[str]:
    """List the reasons why the service is not ready. They name no host or patient, so anyone may see them."""
    try:
        store.files.check()
        found = [store.disk_problem()]
    except UnavailableError:
        found = ["The files are not available."]
    analysing = exists().where(Heartbeat.role == Step.ANALYSE, Heartbeat.expires_at > now())
    try:
        with store.read() as session:
            cannot_start = session.scalar(select(exists().where(Outage.lane == Step.ANALYSE) & ~analysing))
        # An unavailable Triton is not counted: it comes back by itself, and the worklist should stay up meanwhile.
        if cannot_start and not store.settings.triton_url:
            found.append("The networks cannot be loaded. `screening status` says why.")
    except UnavailableError:
        found.append("The database is not available.")
    return [problem for problem in found if problem]
