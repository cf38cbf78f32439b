"""Reading the ADT messages by which a hospital corrects and merges its patients (HL7 v2.5.1 3.3)."""

from dataclasses import dataclass, field

from screening.dicom.contact import ContactUpdate
from screening.errors import ScreeningError
from screening.network.hl7.message import Message
from screening.network.hl7.person import Identifier, Person, contact_in, identifiers_in, person_in

UPDATES = ("A08", "A31")
# A47 gives a patient a new ID, which is a merge into a record that is new. A34, A36 and A39 are from version 2.3.
MERGES = ("A34", "A36", "A39", "A40", "A47")


@dataclass(frozen=True)
class Change:
    """A patient as the hospital knows them, and the IDs that they no longer go by."""

    person: Person
    retired: tuple[Identifier, ...] = ()
    contact: ContactUpdate = field(default_factory=ContactUpdate)


def changes_in(message: Message) -> list[Change]:
    """List what a message changes, which is nothing unless it is an update or a merge."""
    code, event = message.kind
    if code != "ADT" or event not in (*UPDATES, *MERGES):
        return []
    if event in UPDATES:
        return [Change(person_in(message.first("PID")), contact=contact_in(message))]
    pids, mrgs = ([each for each in message.segments if each.name == name] for name in ("PID", "MRG"))
    changes = []
    for pid, mrg in zip(pids, mrgs, strict=False):
        # Version 2.3 has an A39's IDs in PID-2 and MRG-4.
        external = event == "A39" and not identifiers_in(mrg, 1)
        changes.append(Change(person_in(pid, 2 if external else 3), identifiers_in(mrg, 4 if external else 1)))
    if not changes or len(pids) != len(mrgs) or not all(each.retired for each in changes):
        raise ScreeningError(f"An {event} needs a patient's ID in PID-3 and in MRG-1.")
    return changes
