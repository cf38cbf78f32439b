"""The items of a structured document's content tree (PS3.3 C.17.3)."""

from collections.abc import Iterable

from screening.dicom.writing import Attributes, CodedConcept

CONTAINS, SELECTED_FROM = "CONTAINS", "SELECTED FROM"
HAS_CONCEPT_MOD, HAS_OBS_CONTEXT, HAS_PROPERTIES = "HAS CONCEPT MOD", "HAS OBS CONTEXT", "HAS PROPERTIES"


def root(name: CodedConcept, children: Iterable[Attributes], template: str) -> Attributes:
    tree = container(name, children, template)
    del tree["RelationshipType"]
    return tree


def container(name: CodedConcept, children: Iterable[Attributes], template: str = "") -> Attributes:
    item = _item(CONTAINS, "CONTAINER", name, ContinuityOfContent="SEPARATE")
    if template:
        item["ContentTemplateSequence"] = [{"MappingResource": "DCMR", "TemplateIdentifier": template}]
    return having(item, children)


def having(parent: Attributes, children: Iterable[Attributes]) -> Attributes:
    return parent | {"ContentSequence": items} if (items := list(children)) else parent


def code(name: CodedConcept, value: CodedConcept, relationship: str = CONTAINS) -> Attributes:
    return _item(relationship, "CODE", name, ConceptCodeSequence=value)


def text(name: CodedConcept, value: str, relationship: str = CONTAINS) -> Attributes:
    return _item(relationship, "TEXT", name, TextValue=value)


def uid(name: CodedConcept, value: str, relationship: str) -> Attributes:
    return _item(relationship, "UIDREF", name, UID=value)


def number(name: CodedConcept, value: float, unit: CodedConcept, relationship: str = CONTAINS) -> Attributes:
    measured = {"NumericValue": value, "FloatingPointValue": value, "MeasurementUnitsCodeSequence": unit}
    return _item(relationship, "NUM", name, MeasuredValueSequence=[measured])


def image(name: CodedConcept, reference: Attributes, relationship: str = CONTAINS) -> Attributes:
    return _item(relationship, "IMAGE", name, ReferencedSOPSequence=[reference])


def composite(name: CodedConcept, reference: Attributes) -> Attributes:
    return _item(CONTAINS, "COMPOSITE", name, ReferencedSOPSequence=[reference])


def polyline(name: CodedConcept, coordinates: Iterable[float]) -> Attributes:
    """`coordinates` are each point's x and then its y."""
    return _item(CONTAINS, "SCOORD", name, GraphicType="POLYLINE", GraphicData=tuple(coordinates))


def _item(relationship: str, value_type: str, name: CodedConcept, **value: object) -> Attributes:
    return {"RelationshipType": relationship, "ValueType": value_type, "ConceptNameCodeSequence": name, **value}
