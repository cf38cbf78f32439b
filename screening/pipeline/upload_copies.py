"""The UIDs and the eye under which the PACS has an uploaded photograph.

A PACS does not take again an object that it was told to reject, so each later copy has a number after its UID. A copy
that names the other eye is also in a series of its own, since a series' description names the eye.
"""

from collections.abc import Sequence

from pydicom import Dataset

from screening.dicom.instance import named_eye
from screening.dicom.ophthalmic import laterality, series_of
from screening.eye.terms import Eye
from screening.store.tables import Result


def as_sent(header: Dataset, uid: str, eye: Eye | None, copies: Sequence[Result], revision_number: int) -> None:
    """Make an upload's header that of the copy which a revision refers to. `copies` are those made so far."""
    relabelled = eye is not None and eye is not named_eye(header)
    rejected = [each for each in copies if 0 < (each.rejected_by or 0) < revision_number]
    current = [each for each in copies if each not in rejected and each.revision.number <= revision_number]
    if current:
        header.SOPInstanceUID = current[-1].uid
    elif relabelled or rejected:
        header.SOPInstanceUID = f"{uid}{'.0' * relabelled}.{len(rejected) + 1}"
    header.SeriesInstanceUID = series_of(first_in_series(uid, header.SOPInstanceUID))
    if relabelled:
        header.update(laterality(eye))


def first_in_series(uid: str, copy_uid: str) -> str:
    """Give the UID from which the series of a copy of an upload is derived."""
    return uid if copy_uid == uid else copy_uid.rpartition(".")[0]


def possible_originals(copy_uid: str) -> list[str]:
    """List the UIDs that the record may know an upload by, given that of a copy which came back from the PACS."""
    return [copy_uid.rsplit(".", count)[0] for count in range(3)]
