"""Short ways to make highdicom's content items (PS3.3 C.17.3) from our concepts."""

from collections.abc import Iterable
from functools import cache

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import RelationshipTypeValues as Relationship

from screening.dicom.identity import MANUFACTURER
from screening.reports.codes import SCHEME, Concept


@cache
def coded(concept: Concept) -> sr.CodedConcept:
    """Give a concept's data set. Items share it, so highdicom has fewer to copy. Never change it."""
    return sr.CodedConcept(*concept)


def private_scheme() -> CodingSchemeIdentificationItem:
    """The declaration of our own codes, which each SEG and SR carries."""
    return CodingSchemeIdentificationItem(
        SCHEME, name="Glaucoma Screening codes", responsible_organization=MANUFACTURER
    )


def container(name: Concept, children: Iterable[sr.ContentItem]) -> sr.ContainerContentItem:
    item = sr.ContainerContentItem(coded(name), is_content_continuous=False, relationship_type=Relationship.CONTAINS)
    item.ContentSequence = sr.ContentSequence(list(children))
    return item


def code(name: Concept, value: Concept, relationship: Relationship = Relationship.CONTAINS) -> sr.CodeContentItem:
    return sr.CodeContentItem(coded(name), coded(value), relationship)


def text(name: Concept, value: str) -> sr.TextContentItem:
    return sr.TextContentItem(coded(name), value, Relationship.CONTAINS)
