"""Answering a camera's Modality Worklist query from its site's orders (PS3.4 K.6.1)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, time

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from screening.dicom.files import text
from screening.dicom.matching import Entity, Key, answer, date_range, find_key, keys_of, matches, time_range
from screening.errors import ScreeningError
from screening.orders.auditing import audit_shown
from screening.orders.listing import KEPT_OPEN, ListedOrder, orders_where
from screening.settings import Settings
from screening.store.audit import Actor
from screening.store.database import Store
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.terms import today
from screening.store.visibility import Likely

QUERIED = "queried the modality worklist"
MOST_ANSWERS, BATCH = 1000, 500
STEPS, DAY, TIME = (
    "ScheduledProcedureStepSequence",
    "ScheduledProcedureStepStartDate",
    "ScheduledProcedureStepStartTime",
)
DESCRIPTION = "Glaucoma screening"
LATIN_1, UTF_8 = "ISO_IR 100", "ISO_IR 192"
CHARACTER_SET = Key(0x0008_0005, "CS", "SpecificCharacterSet")


def answer_query(store: Store, query: Dataset, calling_title: str, address: str = "") -> Iterator[Dataset]:
    """Give the orders that match a query. It is audited before any is given out."""
    site, keys = store.settings.site_of(calling_title), keys_of(query)
    found: list[tuple[ListedOrder, Entity]] = []
    with store.read() as session:
        for match in _matching(session, store.settings.at(site), site, keys, calling_title):
            found.append(match)
            if len(found) > MOST_ANSWERS:
                break
    refused = len(found) > MOST_ANSWERS
    audit_shown(store, Actor(calling_title, address), QUERIED, [] if refused else [listed for listed, _ in found])
    if refused:
        raise ScreeningError(f"Over {MOST_ANSWERS:,} orders match. Ask for a day or a patient.")
    asked_in_utf_8 = text(query, CHARACTER_SET.keyword) == UTF_8
    return (answer((CHARACTER_SET, *keys), _with_character_set(entity, asked_in_utf_8)) for _, entity in found)


def _matching(
    session: Session, settings: Settings, site: str, keys: Sequence[Key], calling_title: str
) -> Iterator[tuple[ListedOrder, Entity]]:
    step_keys = find_key(keys, STEPS).keys
    # The day and the time are matched together, so they are taken out of the keys that are matched one by one.
    others = tuple(each for each in step_keys if each.keyword != TIME)
    separate = [replace(each, keys=others) if each.keyword == STEPS else each for each in keys]
    # An order that names no modality or camera is for whichever asks.
    modality = _single(step_keys, "Modality") or "OP"
    station = _single(step_keys, "ScheduledStationAETitle") or calling_title
    candidates = _candidates(session, site, keys)
    for start in range(0, len(candidates), BATCH):
        for listed in orders_where(session, Order.id.in_(candidates[start : start + BATCH])):
            if listed.is_on_the_worklist and _is_in_time(listed.order, step_keys):
                entity = _entity(listed, settings, modality, station)
                if matches(separate, entity):
                    yield listed, entity


def _candidates(session: Session, site: str, keys: Sequence[Key]) -> list[int]:
    """Narrow the orders down, by the indexes and then by a few columns, so that few are loaded whole."""
    days = _single(find_key(keys, STEPS).keys, DAY)
    due = Order.scheduled_on.between(*date_range(days)) if days else Order.scheduled_on >= today() - KEPT_OPEN
    wanted = (Order.site == site) & due
    if patient_id := _single(keys, "PatientID"):
        patients = session.scalars(select(Patient).filter_by(patient_id=patient_id))
        wanted = Order.person_id.in_([record.id for each in patients for record in each.records]) & Likely(wanted)
    columns = Order.id, Patient.merged_into_id, Patient.patient_id, Patient.patient_name, Order.accession_number
    query = select(*columns).join(Order.patient).where(wanted, ~Order.cancelled)
    in_order = query.order_by(Order.scheduled_on, Order.scheduled_time.nulls_last(), Order.id)
    rows = session.connection().execute(in_order).all()
    for index, keyword in enumerate(("PatientID", "PatientName", "AccessionNumber"), 2):
        if test := find_key(keys, keyword).test:
            # A merged record's order goes by its survivor's demographics, which are compared later.
            rows = [row for row in rows if row[1] or test(str(row[index]))]
    return [row[0] for row in rows]


def _is_in_time(order: Order, step_keys: Sequence[Key]) -> bool:
    """Match the time. With a range of days, a range of times runs from the first day's to the last's (K.6.1.2.2)."""
    times, days = _single(step_keys, TIME), _single(step_keys, DAY)
    if not times or order.scheduled_time is None:
        return True
    (earliest, latest), at = time_range(times), f"{order.scheduled_time:%H%M%S}"
    first, last = date_range(days) if "-" in days and "-" in times else (order.scheduled_on,) * 2
    return (first, earliest) <= (order.scheduled_on, at) <= (last, latest)


def _entity(listed: ListedOrder, settings: Settings, modality: str, station: str) -> Entity:
    order, demographics, procedure = listed.order, listed.demographics, listed.order.procedure
    description = procedure.meaning or DESCRIPTION
    # A code that DICOM cannot hold is left out.
    coded = 0 < len(procedure.code) <= 16 and 0 < len(procedure.scheme) <= 16
    code = {"CodeValue": procedure.code, "CodingSchemeDesignator": procedure.scheme, "CodeMeaning": description}
    step = {
        "Modality": order.modality or modality,
        "ScheduledStationAETitle": order.station or station,
        DAY: _day(order.scheduled_on),
        TIME: f"{order.scheduled_time or time.min:%H%M%S}",
        "ScheduledProcedureStepDescription": description,
        "ScheduledProcedureStepID": order.step_id or order.accession_number,
        "ScheduledProcedureStepStatus": "STARTED" if listed.visit else "SCHEDULED",
    }
    return {
        "PatientName": demographics.patient_name,
        "PatientID": demographics.patient_id,
        "IssuerOfPatientID": demographics.issuer or settings.site(order.site).issuer or order.issuer,
        "PatientBirthDate": _day(demographics.birth_date),
        "PatientSex": demographics.sex,
        "EthnicGroup": order.ethnic_group,
        "AccessionNumber": order.accession_number,
        "StudyInstanceUID": order.study_uid,
        "InstitutionName": settings.institution[:64],
        "ReferringPhysicianName": order.referrer,
        "RequestingPhysician": order.referrer,
        "PlacerOrderNumberImagingServiceRequest": order.placer_number,
        "FillerOrderNumberImagingServiceRequest": order.filler_number,
        "RequestedProcedureID": order.requested_procedure_id or order.accession_number,
        "RequestedProcedureDescription": description,
        "RequestedProcedureCodeSequence": [code] if coded else [],
        STEPS: [step],
    }


def _with_character_set(entity: Entity, asked_in_utf_8: bool) -> Entity:
    """Declare Latin-1, which even old cameras read, unless the text needs UTF-8 or the camera asked in it."""
    needs_utf_8 = asked_in_utf_8 or re.search(r"[^\x00-\xff]", repr(entity))
    return {**entity, CHARACTER_SET.keyword: UTF_8 if needs_utf_8 else LATIN_1}


def _single(keys: Sequence[Key], keyword: str) -> str:
    """Give a key's value if it has just one, with no wildcard."""
    value = find_key(keys, keyword).value
    return "" if re.search(r"[*?\\]", value) else value


def _day(day: date | None) -> str:
    return f"{day:%Y%m%d}" if day else ""
