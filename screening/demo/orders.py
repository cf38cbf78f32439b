"""The demo's orders: a stand-in hospital sends them, and the stand-in camera picks its patients from the worklist."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import msgspec
from pydicom import Dataset
from pynetdicom import AE
from pynetdicom.sop_class import ModalityWorklistInformationFind  # type: ignore[attr-defined]

from screening.demo.camera import sample_visit
from screening.demo.clinic import Clinic
from screening.dicom.header import Demographics
from screening.dicom.ophthalmic import StudyIdentity
from screening.errors import ScreeningError
from screening.network.hl7.listener import listening_for_hl7
from screening.network.peer import Peer
from screening.network.sending import send
from screening.network.statuses import State
from screening.orders import feed
from screening.store.terms import today


def send_orders(clinic: Clinic, visits: list[StudyIdentity]) -> None:
    """Order each visit by HL7, as a hospital's system would."""
    settings = msgspec.structs.replace(clinic.store.settings, adt_port=0)
    with listening_for_hl7(settings, partial(feed.apply, clinic.store)) as port:
        outcomes = send(Peer.parse(f"mllp://127.0.0.1:{port}"), [_order(each) for each in visits], settings)
    if any(each.state is not State.TAKEN for each in outcomes):
        raise ScreeningError("The service did not take the sample orders.")


def ask_the_worklist(clinic: Clinic) -> list[StudyIdentity]:
    """Ask for today's patients as a camera does, and begin a visit for each."""
    query, step = Dataset(), Dataset()
    query.PatientID = query.PatientName = query.AccessionNumber = query.StudyInstanceUID = ""
    step.Modality, step.ScheduledProcedureStepStartDate = "OP", f"{today():%Y%m%d}"
    query.ScheduledProcedureStepSequence = [step]
    camera = AE("SAMPLE_CAMERA")
    camera.add_requested_context(ModalityWorklistInformationFind)
    association = camera.associate(clinic.listener.host, clinic.listener.port)
    if not association.is_established:
        raise ScreeningError("The service did not answer the worklist query.")
    items = [item for _, item in association.send_c_find(query, ModalityWorklistInformationFind) if item]
    association.release()
    return [
        StudyIdentity(
            Demographics(item.PatientID, patient_name=str(item.PatientName), accession_number=item.AccessionNumber),
            item.StudyInstanceUID,
            datetime.now().astimezone(),
        )
        for item in items
    ]


def orders_named(clinic: Clinic) -> Iterator[str]:
    """Give a line for each order that a structured report at the PACS names."""
    for report in sorted(clinic.pacs.datasets, key=lambda each: str(each.PatientID)):
        for request in report.get("ReferencedRequestSequence", ()):
            if number := request.get("PlacerOrderNumberImagingServiceRequest"):
                yield f"The report on {report.PatientID} names the hospital's order {number}."


def add_absentees(clinic: Clinic) -> None:
    """Order a visit that is still to come today, and one that was missed yesterday."""
    waiting, missed = sample_visit(13), sample_visit(14)
    send_orders(clinic, [waiting, replace(missed, began_at=missed.began_at - timedelta(days=1))])


def _order(visit: StudyIdentity) -> bytes:
    demographics, when = visit.demographics, f"{visit.began_at:%Y%m%d%H%M}"
    number = demographics.patient_id.replace("SAMPLE", "ORDER")
    segments = [
        f"MSH|^~\\&|SAMPLE_EHR|SAMPLE_HOSPITAL|||{when}||OMI^O23|{number}|P|2.5.1",
        f"PID|1||{demographics.patient_id}||{demographics.patient_name}||||||1 Sample Street^^Sampletown^^SA1 1AA",
        f"ORC|NW|{number}^SAMPLE_EHR",
        f"TQ1|1||||||{when}",
        "OBR|1|||FUNDUS^Fundus photographs^99SAMPLE",
        f"IPC|{demographics.accession_number}||||OP",
    ]
    return "\r".join(segments).encode()
