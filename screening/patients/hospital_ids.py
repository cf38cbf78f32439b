"""Finding the records that an ID in a hospital's message stands for.

Cameras often leave out an ID's issuer, so equal IDs do not prove that a message is about our patient.
"""

import re

from sqlalchemy.orm import Session

from screening.dicom.header import Demographics
from screening.network.hl7.person import Identifier
from screening.patients.identity import doubts, surnames_differ
from screening.patients.matching import records_with_id
from screening.settings import Settings
from screening.store.patient_tables import Patient


def records_named(
    session: Session, settings: Settings, site: str, named: Identifier, told: Demographics
) -> list[Patient]:
    """List the records under an ID, and keep any from being added until the transaction ends.

    Where the issuers cannot be compared, a local ID is taken for the site's own. Any other ID, such as a national
    one, then names only a record whose demographics confirm what was `told`.
    """
    if not named.issuer:
        named = Identifier(named.patient_id, settings.site(site).issuer, local=named.local)

    def is_named(record: Patient) -> bool:
        issuer = record.issuer or settings.site(record.site).issuer
        if (same := _same_authority(settings, issuer, named)) is not None:
            return same
        within_reach = record.site == site or bool(issuer and named.issuer)
        return within_reach and (
            named.local or (_confirms(record.demographics, told) and not doubts(record.demographics, told))
        )

    return [each for each in records_with_id(session, named.patient_id) if is_named(each)]


def may_be(known: Demographics, told: Demographics) -> bool:
    """Return whether both may be one person's. One detail may differ if the name or the birth date still agrees."""
    differing = doubts(known, told)
    return not differing or (len(differing) == 1 and _confirms(known, told))


def _confirms(known: Demographics, told: Demographics) -> bool:
    if known.birth_date and known.birth_date == told.birth_date:
        return True
    both_named = bool(known.patient_name and told.patient_name)
    return both_named and "name" not in doubts(known, told) and not surnames_differ(known, told)


def _same_authority(settings: Settings, issuer: str, named: Identifier) -> bool | None:
    """Compare a record's issuer with an assigning authority. Gives None if one has no name of the other's kind."""
    system = settings.fhir_patient_system(issuer) or ""
    ours = {issuer.casefold(), system.removeprefix("urn:oid:") if system.startswith("urn:oid:") else ""} - {""}
    theirs = {named.namespace.casefold(), named.oid.casefold()} - {""}
    if ours & theirs:
        return True
    return False if set(map(_is_oid, ours)) & set(map(_is_oid, theirs)) else None


def _is_oid(name: str) -> bool:
    return bool(re.fullmatch(r"[0-2](\.[0-9]+)+", name))
