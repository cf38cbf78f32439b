"""Reading orders from ORM^O01, OMG^O19 and OMI^O23 messages (HL7 v2.5.1 4.4, and IHE RAD-2 and RAD-4)."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time
from enum import Enum, auto

from screening.dicom.instance import parse_date, parse_time
from screening.dicom.order_reference import OrderReference, Procedure
from screening.errors import ScreeningError
from screening.network.hl7.message import Message, Segment
from screening.network.hl7.person import checked, dicom_name

KINDS = {"ORM": ("O01", ""), "OMG": ("O19",), "OMI": ("O23",)}
SHORT = 16  # the most characters in a DICOM accession number, procedure ID or code


class Control(Enum):
    NEW = auto()
    CHANGE = auto()
    CANCEL = auto()
    RELEASE = auto()


# From HL7 table 0119. An order that is put on hold is treated as cancelled until it is released.
CONTROLS = {
    **dict.fromkeys(("NW", "SN"), Control.NEW),
    **dict.fromkeys(("XO", "XX"), Control.CHANGE),
    **dict.fromkeys(("CA", "OC", "DC", "OD", "HD", "OH"), Control.CANCEL),
    **dict.fromkeys(("RL", "OE"), Control.RELEASE),
}


@dataclass(frozen=True)
class OrderGroup:
    """One ORC and the segments that follow it. Each part is read when it is asked for, since most are not ours."""

    segments: list[Segment]

    def first(self, name: str) -> Segment:
        return next((each for each in self.segments if each.name == name), Segment(self.segments[0].message))

    @property
    def control(self) -> Control | None:
        """What is asked, or None for news that changes nothing here. ORC-5 may report a cancellation too."""
        orc = self.first("ORC")
        return Control.CANCEL if orc.text(5) in ("CA", "DC") else CONTROLS.get(orc.text(1).upper())

    @property
    def modality(self) -> str:
        return (self.first("IPC").text(5) or self.first("OBR").text(24)).upper()

    @property
    def codes(self) -> set[str]:
        """The codes of the service that was asked for, its alternative, and the procedure's."""
        obr = self.first("OBR")
        return {obr.text(4), obr.text(4, 4), obr.text(44)} - {""}

    @property
    def reference(self) -> OrderReference:
        orc, obr, ipc = map(self.first, ("ORC", "OBR", "IPC"))
        placer, filler = (orc.value(field) if orc.text(field) else obr.value(field) for field in (2, 3))
        procedure_id, step_id = (ipc.text(2) or obr.text(19), ipc.text(4) or obr.text(20))
        return OrderReference(
            accession_number=ipc.text(1) or obr.text(18),
            placer_number=placer.text(),
            placer_issuer=placer.text(2),
            filler_number=filler.text(),
            filler_issuer=filler.text(2),
            # Some senders use OBR-19 and OBR-20 for text of their own.
            requested_procedure_id=procedure_id if len(procedure_id) <= SHORT else "",
            step_id=step_id if len(step_id) <= SHORT else "",
            study_uid=ipc.text(3) or self.first("ZDS").text(1),
            procedure=Procedure(obr.text(4), obr.text(4, 3), obr.text(4, 2)[:64].replace("\\", "/")),
        )

    @property
    def when(self) -> tuple[date | None, time | None]:
        obr = self.first("OBR")
        return _moment(self.first("TQ1").text(7) or self.first("ORC").text(7, 4) or obr.text(27, 4) or obr.text(36))

    @property
    def station(self) -> str:
        return checked(self.first("IPC").text(9))[:SHORT]

    @property
    def referrer(self) -> str:
        visit = self.segments[0].message.first("PV1")
        named = (visit.value(8), self.first("ORC").value(12), self.first("OBR").value(16))
        return next(filter(None, (dicom_name(each, first_component=2) for each in named)), "")


def is_order(message: Message) -> bool:
    code, event = message.kind
    return event in KINDS.get(code, ())


def groups_in(message: Message) -> list[OrderGroup]:
    groups: list[OrderGroup] = []
    for segment in message.segments:
        if segment.name == "ORC":
            groups.append(OrderGroup([segment]))
        elif groups:
            groups[-1].segments.append(segment)
    if not groups:
        raise ScreeningError("An order needs an ORC segment.")
    return groups


def places_in(message: Message) -> list[str]:
    """List the names of where the patient is to be seen: the point of care, its facility, and the receiver."""
    visit = message.first("PV1")
    return [visit.text(3), visit.text(3, 4), message.header.text(6)]


def ethnic_group_in(message: Message) -> str:
    group = message.first("PID").value(22)
    return next((each for each in (group.text(2), group.text()) if 0 < len(each) <= SHORT and "\\" not in each), "")


def _moment(written: str) -> tuple[date | None, time | None]:
    """Read a time stamp, and bring one that has an offset to the server's time zone."""
    if not written:
        return None, None
    parts = re.fullmatch(r"(\d{8})((?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?(?:\.\d+)?([+-](?:0\d|1[0-4])[0-5]\d)?", written)
    if not parts or not (day := parse_date(parts[1])):
        raise ScreeningError("The order's time is not like 20260311 or 202603110930.")
    # Senders write midnight for a day with no time.
    if not (parts[2] or "").strip("0") and not (parts[2] and parts[3]):
        return day, None
    moment = datetime.combine(day, parse_time(parts[2]))
    if parts[3]:
        moment = moment.replace(tzinfo=datetime.strptime(parts[3], "%z").tzinfo).astimezone()
    return moment.date(), moment.time()
