"""Coded concepts. Those that no standard has are in one private scheme."""

from typing import NamedTuple

from screening.dicom.identity import PRIVATE_SCHEME
from screening.eye.rim import Mark, Sector
from screening.eye.terms import Action, Eye, Grade, Urgency
from screening.reports import measures

SCHEME = PRIVATE_SCHEME


class Concept(NamedTuple):
    """A code. pydicom's own class comes with 15 MB of dictionaries, which only the process that builds SRs needs."""

    value: str
    scheme_designator: str
    meaning: str


def _private(value: str, meaning: str) -> Concept:
    return Concept(value, SCHEME, meaning)


EYE = Concept("81745001", "SCT", "Eye")
# SNOMED CT has retired the second code of each pair. It stays for servers that have an older edition.
RIGHT_EYE = (
    Concept("1290032005", "SCT", "Structure of right eye proper"),
    Concept("18944008", "SCT", "Right eye structure"),
)
LEFT_EYE = Concept("1290031003", "SCT", "Structure of left eye proper"), Concept("8966001", "SCT", "Left eye structure")
SIDE = Concept("272741003", "SCT", "Laterality")
LATERALITY = {Eye.RIGHT: Concept("24028007", "SCT", "Right"), Eye.LEFT: Concept("7771000", "SCT", "Left")}
ANATOMICAL_STRUCTURE = Concept("91723000", "SCT", "Anatomical Structure")
DISC = Concept("81016008", "SCT", "Optic nerve head")
CUP = _private("CUP", "Optic cup")

ENGLISH = Concept("en", "RFC5646", "English")
PROCEDURE = _private("SCREENING", "Glaucoma screening from fundus photographs")
QUALITATIVE_EVALUATIONS = Concept("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING_REPORT = Concept("18748-4", "LN", "Diagnostic Imaging Report")
STUDY = Concept("113014", "DCM", "Study")

# The rows of the standard's templates (PS3.16).
MEASUREMENT_REPORT = Concept("126000", "DCM", "Imaging Measurement Report")
DEVICE = Concept("121007", "DCM", "Device")
PROCEDURE_REPORTED = Concept("121058", "DCM", "Procedure reported")
IMAGING_MEASUREMENTS = Concept("126010", "DCM", "Imaging Measurements")
ARTIFICIAL_INTELLIGENCE = Concept("123110", "DCM", "Artificial Intelligence")
FINDING = Concept("121071", "DCM", "Finding")
IMPRESSION = Concept("121073", "DCM", "Impression")
COMMENT = Concept("121106", "DCM", "Comment")
REJECTED_FOR_PATIENT_SAFETY = Concept("113037", "DCM", "Rejected for Patient Safety Reasons")

MEASURES = {
    each.name: Concept(each.code[0], "DCM" if each.code[0].isdigit() else SCHEME, each.code[1])
    for each in measures.MEASURES
    if each.code
}
ASYMMETRY = _private("ASYMMETRY", "Difference in vertical cup to disc ratio between the eyes")
PRESSURE = Concept("41633001", "SCT", "Intraocular pressure")
RIM_RULES = _private("RIM_RULES", "Order of the quadrants' rim widths")
NOTCH = _private("NOTCH", "Notch")
RIM_LIMITS = _private("RIM_LIMITS", "Normal limits of the rim")
RIM_SECTORS = {sector: _private(f"RIM_{sector}", f"Rim against normal limits, {sector.label}") for sector in Sector}
MARKS = {mark: _private(mark.upper(), mark.label) for mark in Mark}

LOWER_BOUND = _private("LOWER_90", "Lower end of the 90% interval")
UPPER_BOUND = _private("UPPER_90", "Upper end of the 90% interval")
NOMINAL_SCALE = _private("NOMINAL_SCALE", "Nominal pixel spacing")
CALIBRATED_SCALE = _private("CALIBRATED_SCALE", "Calibrated pixel spacing")

STUDY_GRADE = _private("GRADE", "Glaucoma screening grade")
EYE_GRADE = _private("EYE_GRADE", "Glaucoma screening grade of the eye")
NOT_PHOTOGRAPHED = _private("NO_PHOTOGRAPH", "No photograph")
ACTION = _private("ACTION", "Action")
GRADES = {grade: _private(grade.upper(), grade.label) for grade in Grade}
ACTIONS = {action: _private(action.name, action.label) for action in Action}
URGENCY = _private("URGENCY", "Urgency")
URGENCIES = {urgency: _private(urgency.name, urgency.capitalize()) for urgency in Urgency}

UNITS = {
    unit: Concept(unit, "UCUM", {measures.RATIO: "ratio", measures.NO_UNITS: "no units"}.get(unit, unit))
    for unit in (each.unit for each in measures.MEASURES)
}
MILLIMETRES_OF_MERCURY = Concept("mm[Hg]", "UCUM", "mmHg")
RATIO = UNITS[measures.RATIO]
