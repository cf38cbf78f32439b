"""Orders as a hospital sends them, and a camera that picks its patient from the worklist."""

from tests.support.hl7_feed import message, pid


def in_days(days):
    from datetime import timedelta

    from screening.store.terms import today

    return today() + timedelta(days=days)


def segment(name, **fields):
    """`segment("OBR", _18="A1")` has A1 in OBR-18."""
    numbered = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(numbered.get(index, "") for index in range(1, max(numbered) + 1))])


def orm(control="NW", placer="P1^EHR", patient=None, at="0930", days=0, extra=(), to="", **obr):
    when = f"^^^{in_days(days):%Y%m%d}{at}" if days is not None else ""
    request = {"_4": "92250^Fundus photography^C4", "_24": "OP"} | obr
    order = segment("ORC", _1=control, _2=placer, _7=when)
    return message("ORM^O01", patient or pid(), *extra, order, segment("OBR", **request), to=to)


def order(clinic, patient_id="1", name="Abara^Ann", days=0, at=None, site="main", **demographics):
    """Enter an order as the front desk does, and give its number. One for a past day is moved there afterwards."""
    from screening.dicom.header import Demographics
    from screening.orders import placing

    entry = placing.Entry(Demographics(patient_id, patient_name=name, **demographics), in_days(max(days, 0)), at)
    with clinic.store.write() as session:
        placed, _ = placing.enter(session, clinic.settings, site, entry)
        placed.scheduled_on = in_days(days)
    return placed.id


def all_orders(clinic):
    from screening.orders.listing import orders_where

    with clinic.store.read() as session:
        return sorted(orders_where(session), key=lambda each: each.order.id)


def worklist(clinic, title="CAMERA", step=None, **keys):
    """Ask the worklist, with no network between. By default every key that a camera copies is asked for."""
    from pydicom import Dataset

    from screening.orders.modality_worklist import answer_query

    query, item = Dataset(), Dataset()
    query.update(dict.fromkeys((*COPIED, "RequestedProcedureID"), "") | keys)
    item.update(step or {})
    query.ScheduledProcedureStepSequence = [item]
    return list(answer_query(clinic.store, query, title))


COPIED = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyInstanceUID")


def photograph(clinic, item, **changes):
    """Screen both eyes under a worklist item, as a camera that drops the issuer does. Gives the study's number."""
    from tests.support.care import visit

    return visit(clinic, "low", **{keyword: str(item[keyword].value or "") for keyword in COPIED} | changes)
