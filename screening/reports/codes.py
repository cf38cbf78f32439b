"""Coded concepts. Those that no standard has are in one private scheme."""

from screening.dicom.identity import MANUFACTURER, PRIVATE_SCHEME
from screening.dicom.writing import CodedConcept
from screening.eye.terms import Action, Eye, Grade
from screening.reports import measures

SCHEME = PRIVATE_SCHEME
DECLARATION = {
    "CodingSchemeDesignator": SCHEME,
    "CodingSchemeName": "Glaucoma Screening codes",
    "CodingSchemeResponsibleOrganization": MANUFACTURER,
}


def _private(value: str, meaning: str) -> CodedConcept:
    return CodedConcept(value, SCHEME, meaning)


EYE = CodedConcept("81745001", "SCT", "Eye")
RIGHT_EYE = CodedConcept("18944008", "SCT", "Right eye structure")
LEFT_EYE = CodedConcept("8966001", "SCT", "Left eye structure")
SIDE = CodedConcept("272741003", "SCT", "Laterality")
LATERALITY = {Eye.RIGHT: CodedConcept("24028007", "SCT", "Right"), Eye.LEFT: CodedConcept("7771000", "SCT", "Left")}
ANATOMICAL_STRUCTURE = CodedConcept("91723000", "SCT", "Anatomical Structure")
DISC = CodedConcept("81016008", "SCT", "Optic nerve head")
CUP = _private("CUP", "Optic cup")

ENGLISH = CodedConcept("en", "RFC5646", "English")
PROCEDURE = _private("SCREENING", "Glaucoma screening from fundus photographs")
QUALITATIVE_EVALUATIONS = CodedConcept("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING_REPORT = CodedConcept("18748-4", "LN", "Diagnostic Imaging Report")
STUDY = CodedConcept("113014", "DCM", "Study")

# The rows of the standard's templates (PS3.16).
MEASUREMENT_REPORT = CodedConcept("126000", "DCM", "Imaging Measurement Report")
LANGUAGE = CodedConcept("121049", "DCM", "Language of Content Item and Descendants")
OBSERVER_TYPE = CodedConcept("121005", "DCM", "Observer Type")
DEVICE = CodedConcept("121007", "DCM", "Device")
DEVICE_UID = CodedConcept("121012", "DCM", "Device Observer UID")
DEVICE_NAME = CodedConcept("121013", "DCM", "Device Observer Name")
PROCEDURE_REPORTED = CodedConcept("121058", "DCM", "Procedure reported")
IMAGING_MEASUREMENTS = CodedConcept("126010", "DCM", "Imaging Measurements")
ALGORITHM_NAME = CodedConcept("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = CodedConcept("111003", "DCM", "Algorithm Version")
ARTIFICIAL_INTELLIGENCE = CodedConcept("123110", "DCM", "Artificial Intelligence")
MEASUREMENT_GROUP = CodedConcept("125007", "DCM", "Measurement Group")
TRACKING_IDENTIFIER = CodedConcept("112039", "DCM", "Tracking Identifier")
TRACKING_UID = CodedConcept("112040", "DCM", "Tracking Unique Identifier")
FINDING = CodedConcept("121071", "DCM", "Finding")
FINDING_SITE = CodedConcept("363698007", "SCT", "Finding Site")
METHOD = CodedConcept("370129005", "SCT", "Measurement Method")
IMAGE_REGION = CodedConcept("111030", "DCM", "Image Region")
SOURCE = CodedConcept("260753009", "SCT", "Source")
SOURCE_OF_MEASUREMENT = CodedConcept("121112", "DCM", "Source of Measurement")
SOURCE_IMAGE = CodedConcept("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = CodedConcept("113076", "DCM", "Segmentation")
IMPRESSION = CodedConcept("121073", "DCM", "Impression")
COMMENT = CodedConcept("121106", "DCM", "Comment")
REJECTED_FOR_PATIENT_SAFETY = CodedConcept("113037", "DCM", "Rejected for Patient Safety Reasons")
KEY_OBJECT_DESCRIPTION = CodedConcept("113012", "DCM", "Key Object Description")

MEASURES = {
    each.name: CodedConcept(each.code[0], "DCM" if each.code[0].isdigit() else SCHEME, each.code[1])
    for each in measures.MEASURES
    if each.code
}
ASYMMETRY = _private("ASYMMETRY", "Difference in vertical cup to disc ratio between the eyes")
PRESSURE = CodedConcept("41633001", "SCT", "Intraocular pressure")
RIM_RULES = _private("RIM_RULES", "Order of the quadrants' rim widths")
NOTCH = _private("NOTCH", "Notch")

LOWER_BOUND = _private("LOWER_90", "Lower end of the 90% interval")
UPPER_BOUND = _private("UPPER_90", "Upper end of the 90% interval")
NOMINAL_SCALE = _private("NOMINAL_SCALE", "Nominal pixel spacing")
CALIBRATED_SCALE = _private("CALIBRATED_SCALE", "Calibrated pixel spacing")

STUDY_GRADE = _private("GRADE", "Glaucoma screening grade")
EYE_GRADE = _private("EYE_GRADE", "Glaucoma screening grade of the eye")
NOT_PHOTOGRAPHED = _private("NO_PHOTOGRAPH", "No photograph")
ACTION = _private("ACTION", "Action")
GRADES = {grade: _private(grade.upper(), grade.label) for grade in Grade}
ACTIONS = {action: _private(action.upper(), action.label) for action in Action}

UNITS = {
    unit: CodedConcept(unit, "UCUM", {measures.RATIO: "ratio", measures.NO_UNITS: "no units"}.get(unit, unit))
    for unit in (each.unit for each in measures.MEASURES)
}
MILLIMETRES_OF_MERCURY = CodedConcept("mm[Hg]", "UCUM", "mmHg")
RATIO = UNITS[measures.RATIO]
