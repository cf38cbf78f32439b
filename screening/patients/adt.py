"""Bringing the hospital's corrections and merges, as its ADT messages tell them, to our patients' records."""

from dataclasses import replace

import hl7

from screening.dicom.header import Details
from screening.errors import ScreeningError
from screening.network.hl7.adt import Change, changes_in
from screening.pathway.follow_ups import visits_of
from screening.patients import correcting, matching
from screening.patients.acts import Act, acting
from screening.patients.identity import doubts, filled_in
from screening.store.audit import Actor
from screening.store.database import Store
from screening.store.patient_tables import Patient
from screening.store.search import words_of

ACTOR = "the hospital's patient index"


class _UnclearError(ScreeningError):
    """The message cannot be applied to these patients without a person's judgement."""

    def __init__(self, why: str, *concerned: Patient) -> None:
        super().__init__(f"{why} An administrator must decide.")
        self.person_ids = [each.id for each in concerned]


def apply(store: Store, message: hl7.Message, address: str) -> None:
    """Act on a message. One about a patient who was never screened changes nothing, and leaves no trace."""
    actor, site = Actor("(adt)", address, ACTOR), store.settings.site_of(address)
    if not (changes := changes_in(message)):
        return
    try:
        with acting(store, actor) as act:
            for change in changes:
                (_merge if change.merged else _update)(act, site, change)
    except _UnclearError as error:
        with acting(store, actor) as act:
            for study in (study for each in error.person_ids for study in visits_of(act.session, each)):
                act.note(study, f"A message about this patient was not applied. {error}")
        raise


def _update(act: Act, site: str, change: Change) -> None:
    """Correct one detail in doubt, and any number of spellings. More would give a study to another person."""
    for told, records in _records(act, site, change.patient):
        # A record that was merged away keeps its ID, which is no longer its patient's.
        found = {each.survivor for each in records if each.survivor.patient_id == told.patient_id}
        fitting = [each for each in found if not doubts(each.details, told)] or list(found)
        if len(fitting) > 1:
            raise _UnclearError("Several records have that ID.", *fitting)
        for patient in fitting:
            if len(differing := doubts(patient.details, told)) > 1:
                raise _UnclearError(f"The record under that ID differs in {' and '.join(differing)}.", patient)
            correcting.correct(act, patient.id, _corrected(patient.details, told))


def _merge(act: Act, site: str, change: Change) -> None:
    for old, records in _records(act, site, change.merged):
        told = next((each for each in change.patient if each.issuer == old.issuer), change.patient[0])
        merged = {each.survivor for each in records}
        known = [each for _, records in _records(act, site, (told,)) for each in records]
        if merged <= {each.survivor for each in known}:
            continue
        survivors = {each.survivor for each in known if len(doubts(each.details, told)) <= 1}
        if len(merged) > 1 or len(survivors) != bool(known):
            raise _UnclearError(
                "An ID of the merge may stand for two people.", *merged, *{each.survivor for each in known}
            )
        # The new record must be the one that the same camera's next study finds.
        same_issuer = told.issuer == old.issuer or not records[0].issuer
        new = replace(filled_in(told, records[0].details), issuer=records[0].issuer if same_issuer else told.issuer)
        survivor = survivors.pop() if survivors else matching.add_patient(act.session, records[0].site, new)
        correcting.merge(act, merged.pop().id, survivor.id)


def _records(act: Act, site: str, identities: tuple[Details, ...]) -> list[tuple[Details, list[Patient]]]:
    """Find the records under each ID. Only the first ID is taken for the one that a camera gave without an issuer."""
    found = []
    for identity in identities:
        records = matching.namesakes(act.session, act.settings, site, identity) if identity.issuer else []
        if identity is identities[0] and not (identity.issuer and act.settings.site(site).issuer):
            records += matching.namesakes(act.session, act.settings, site, replace(identity, issuer=""))
        found.append((identity, records))
    return [each for each in found if each[1]]


def _corrected(known: Details, told: Details) -> Details:
    """The details to keep. A name that differs only in case, middle names or titles is not worth a new result."""

    def spelling(name: str) -> list[str]:
        return ["".join(words_of(part)) for part in [*name.split("^"), ""][:2]]

    same = not told.patient_name or spelling(told.patient_name) in map(spelling, known.patient_name.split("="))
    name = known.patient_name if same else told.patient_name
    return replace(known, patient_name=name, birth_date=told.birth_date or known.birth_date, sex=told.sex or known.sex)
