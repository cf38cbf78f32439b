"""Bringing the hospital's corrections and merges, as its ADT messages tell them, to our patients' records."""

from dataclasses import replace

from screening.dicom.contact import ContactUpdate
from screening.dicom.header import Demographics
from screening.errors import ScreeningError, as_list
from screening.network.hl7.adt import changes_in
from screening.network.hl7.message import Message
from screening.network.hl7.person import Identifier, Person
from screening.pathway.loading import visits_of
from screening.patients import correcting, matching
from screening.patients.administration import AdministrativeChange, administrative_change
from screening.patients.hospital_ids import may_be, records_named
from screening.patients.identity import doubts, filled_in
from screening.store.audit import Actor, name_records
from screening.store.contacts import update_contact
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.search import folded_id, words_of

ACTOR = "the hospital's patient index"


class _UnclearError(ScreeningError):
    """The message cannot be applied to these patients without a person's judgement."""

    def __init__(self, why: str, concerned: set[Patient]) -> None:
        self.why, self.person_ids = why, sorted(each.id for each in concerned)
        super().__init__(f"{name_records(*self.person_ids)}: {why} An administrator must decide.")


def apply(store: Store, message: Message, address: str) -> None:
    """Act on a message. One about a patient who has no record here changes nothing, and leaves no trace."""
    actor, site = Actor("(adt)", address, ACTOR), store.settings.site_of(address)
    if not (changes := changes_in(message)):
        return
    try:
        with administrative_change(store, actor) as change:
            for event in changes:
                for retired in event.retired:
                    _merge(change, site, retired, event.person)
                if not event.retired:
                    _update(change, site, event.person, event.contact)
    except _UnclearError as error:
        with administrative_change(store, actor) as change:
            for study in (study for each in error.person_ids for study in visits_of(change.session, each)):
                change.note(
                    study, f"A message about this patient was not applied. {error.why} An administrator must decide."
                )
        raise


def _update(change: AdministrativeChange, site: str, person: Person, contact: ContactUpdate) -> None:
    told = person.demographics
    for identifier in person.identifiers:
        records = records_named(change.session, change.settings, site, identifier, told)
        # A record that was merged into another ID's no longer speaks for its patient.
        in_use = folded_id(identifier.patient_id)
        if records := [each.survivor for each in records if folded_id(each.survivor.patient_id) == in_use]:
            patient = _the_patient(change, records, told)
            correcting.correct(change, patient.id, _corrected(patient.demographics, told))
            update_contact(change.session, patient, contact)


def _merge(change: AdministrativeChange, site: str, retired: Identifier, person: Person) -> None:
    """Make the patient under a retired ID go by the person's ID from the same authority, or else by their first."""
    told = person.demographics
    current = next((each for each in person.identifiers if each.shares_authority_with(retired)), None)
    if current is None:
        # Another hospital's record number is not one that our cameras would have typed.
        current, retired = person.identifiers[0], replace(retired, local=False)
    elif current.patient_id == retired.patient_id:
        return
    if not (old_records := records_named(change.session, change.settings, site, retired, told)):
        return
    new_records = records_named(change.session, change.settings, site, current, told)
    merged = _the_patient(change, old_records, told)
    if earlier := next((each for each in new_records if each.survivor is merged), None):
        if merged not in old_records or merged in new_records:
            return
        # The hospital once merged these two the other way round.
        correcting.unmerge(change, earlier.id)
        survivor = earlier
    elif new_records:
        survivor = _the_patient(change, new_records, told, merged)
    else:
        # The new record must be the one that the same camera's next study finds.
        first = old_records[0]
        issuer = current.issuer if first.issuer and not current.shares_authority_with(retired) else first.issuer
        demographics = replace(filled_in(person.known_as(current), first.demographics), issuer=issuer)
        survivor = matching.add_patient(change.session, first.site, demographics)
    correcting.merge(change, merged.id, survivor.id)


def _the_patient(
    change: AdministrativeChange, records: list[Patient], told: Demographics, *also_concerned: Patient
) -> Patient:
    """Choose the patient whom a message means, among the records under one ID. Raises if that is not certain."""
    alike = [each for each in records if not doubts(each.demographics, told)] or records
    # A mistyped order can leave a second record, which has no study.
    alike = [each for each in alike if matching.has_studies(change.session, each.survivor)] or alike[-1:]
    patients = {each.survivor for each in alike}
    if len(patients) > 1:
        raise _UnclearError("Several records have that ID.", patients.union(also_concerned))
    (patient,) = patients
    if not any(may_be(each.demographics, told) for each in (*alike, patient)):
        differing = as_list(doubts(patient.demographics, told))
        raise _UnclearError(f"The record under that ID differs in {differing}.", patients.union(also_concerned))
    return patient


def _corrected(known: Demographics, told: Demographics) -> Demographics:
    """Give the details to keep. A name that differs only in case, middle names or titles is not worth a new result."""

    def spellings(name: str) -> set[tuple[str, ...]]:
        scripts = filter(None, name.split("="))
        return {tuple("".join(words_of(part)) for part in [*each.split("^"), ""][:2]) for each in scripts}

    same = not told.patient_name or spellings(told.patient_name) & spellings(known.patient_name)
    name = known.patient_name if same else told.patient_name
    return replace(known, patient_name=name, birth_date=told.birth_date or known.birth_date, sex=told.sex or known.sex)
