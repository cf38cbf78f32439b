"""Repairing files that are missing or damaged. A photograph is replaced by a resend, and a result is built again."""

from screening.store import jobs
from screening.store.database import Store, lock_study
from screening.store.files import DamagedFileError
from screening.store.history import record
from screening.store.tables import Photograph, Result
from screening.store.terms import PhotographState, Step, now


def repair_photograph(store: Store, photograph_id: int, fingerprint: str, resent: str) -> bool:
    """Replace a photograph's file with its resent copy, if its own is missing or damaged. Return whether it was."""
    with store.read() as session:
        known = session.get(Photograph, photograph_id)
    if not (known and known.has_pixels and known.fingerprint == fingerprint) or store.files.is_sound(str(known.file)):
        return False
    with store.write() as session:
        study = lock_study(session, known.study_id)
        photograph = session.get_one(Photograph, photograph_id)
        if photograph.file != known.file:
            return False
        photograph.file = resent
        record(session, study.id, f"Photograph {photograph.id} came again, and replaces its missing or damaged file.")
        if photograph.state is PhotographState.FAILED:
            photograph.state, photograph.reason = PhotographState.WAITING, ""
            study.due_at = study.due_at or now()
            jobs.queue(session, Step.ANALYSE, photograph.id, study)
    store.files.remove([known.file])
    return True


def content_of(store: Store, result: Result, study_id: int, destination: str) -> bytes:
    """Read a result's file, building it again if it is not sound. Raises DamagedFileError if neither can be done."""
    if result.file is None:
        raise DamagedFileError("Its file was removed at the end of the retention period.")
    try:
        return store.files.read(result.file)
    except DamagedFileError:
        # The builders are slow to import, and the delivering process needs them for nothing else.
        from screening.pipeline.building import build_for

        built = build_for(store, result.revision_id, {destination: frozenset([result.kind])})[destination]
    if not (content := next((each.content for each in built if each.uid == result.uid), None)):
        raise DamagedFileError("Its file is missing or damaged, and cannot be built again as it was.")
    file = store.files.write(content)
    with store.write() as session:
        lock_study(session, study_id)
        current = session.get_one(Result, result.id)
        replaced, current.file = current.file, file
        record(session, study_id, f"The file of its {result.kind.upper()} was missing or damaged, and was built again.")
    store.files.remove([replaced])
    return content
