"""Sample people, and what a reader, the front desk and a PACS make of their studies."""

import copy

ANN = {"PatientID": "1", "PatientName": "Abara^Ann", "PatientBirthDate": "19600301", "PatientSex": "F"}
BEN = {"PatientID": "1", "PatientName": "Brandt^Ben", "PatientBirthDate": "19471120", "PatientSex": "M"}


def refiled(datasets, **attributes):
    copies = copy.deepcopy(datasets)
    for dataset in copies:
        dataset.update(attributes)
    return copies


def decide(clinic, study_id, reader="Sample Reader", **decision):
    """Sign the newest revision, with every check that a reader meets."""
    from pydantic import TypeAdapter

    from screening.reading import signing

    decision = TypeAdapter(signing.Decision).validate_python({"revision": clinic.study(study_id).revision} | decision)
    with clinic.store.write() as session:
        signing.sign(session, clinic.settings, study_id, decision, signing.Signer(reader))


def arrange(clinic, follow_up_id, booked=True, outcome=None, by_clinician=False, **progress):
    """Record a booking or an outcome, as the front desk would on a fresh list."""
    from screening.pathway.follow_ups import Progress, record_progress
    from screening.store.tables import FollowUp
    from screening.store.terms import FollowUpOutcome

    with clinic.store.write() as session:
        version = progress.pop("version", session.get_one(FollowUp, follow_up_id).version)
        progress = Progress(booked, outcome=outcome and FollowUpOutcome(outcome), **progress)
        record_progress(session, follow_up_id, version, progress, "Sample Desk", by_clinician=by_clinician)


def follow_ups(clinic, study_id):
    return [(each.action, each.state, each.ending) for each in clinic.study(study_id).follow_ups]


def rejected_uids(pacs):
    notes = [dataset for dataset in pacs.datasets if dataset.Modality == "KO"]
    items = [item for note in notes for item in note.ContentSequence if "ReferencedSOPSequence" in item]
    return {item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in items}


def standing(pacs):
    """What a PACS that obeys rejection notes shows."""
    rejected = rejected_uids(pacs)
    return [each for each in pacs.datasets if each.Modality != "KO" and each.SOPInstanceUID not in rejected]


def newest_report(pacs):
    return [each for each in standing(pacs) if each.Modality == "SR"][-1]


def api(site, name="reader", role="reader"):
    """An HTTP client with a token of this user's."""
    from tests.support.web import stranger, token_for

    return stranger(site, headers={"Authorization": f"Bearer {token_for(site.store, name, role)}"})


def visit(clinic, grade, sender="CAMERA", **attributes):
    """Screen both eyes today. `grade` is as for `assess_as`, or a function that assesses."""
    from screening.store.terms import today
    from tests.support.assessments import assess_as
    from tests.support.dicom import two_eyes

    clinic.assess = grade if callable(grade) else assess_as(grade)
    receipts = clinic.send(*two_eyes(128, **{"StudyDate": f"{today():%Y%m%d}"} | attributes), sender=sender)
    clinic.drain()
    return receipts[0].study_id


def pages_of(pdf):
    """Each page's text, with its white space run together."""
    from tests.support.reports import pdf_text

    return [" ".join(page.split()) for page in pdf_text(pdf).split("\f")[:-1]]


def under_new_uids(datasets, **attributes):
    """The same pixels as a new study, as a camera sends them after its operator has moved them to another patient."""
    from pydicom import uid

    copies = refiled(datasets, StudyInstanceUID=uid.generate_uid(), **attributes)
    for dataset in copies:
        dataset.SOPInstanceUID = uid.generate_uid()
    return copies
