"""Naming a result's patient as a FHIR server knows them when the result is sent."""

from screening.reports.fhir_bundle import readdressed, subject
from screening.settings import Settings
from screening.settings.sites import MAIN_SITE
from screening.store.database import Store
from screening.store.tables import Revision


def patient_system(settings: Settings, site: str, issuer: str) -> str | None:
    """Give the identifier system of a patient ID that has this issuer, or none, at this site."""
    issuer = issuer or settings.site(site).issuer
    # IDs with no issuer are each site's own, so a system for them cannot hold at more than one.
    return settings.fhir_patient_system(issuer) if issuer or site == MAIN_SITE else None


def to_surviving_patient(store: Store, revision_id: int, bundle: bytes) -> bytes:
    """Address a bundle to the record that its patient's was merged into, since a server drops the retired ID.

    The stored bundle keeps the ID that it was filed under, so this holds whenever a merge is made or undone.
    """
    with store.read() as session:
        revision = session.get_one(Revision, revision_id)
        study = revision.study
        filed, survivor = revision.filed_as or study.demographics, study.patient.demographics
        # A revision from before a correction is of whoever had its ID, which may be another person.
        same_id = (filed.patient_id, filed.issuer) == (study.patient_id, study.issuer)
        if not (same_id and study.filed_under.merged_into and survivor.patient_id):
            return bundle
        site = study.patient.site
    issuer = survivor.issuer or store.settings.site(site).issuer
    system = patient_system(store.settings, site, issuer)
    return readdressed(bundle, subject(survivor.patient_name, survivor.patient_id, issuer, system))
