"""Coded concepts. Those that no standard has are in one private scheme."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import CodedConcept

from screening.dicom.identity import MANUFACTURER
from screening.eye.measures import QUADRANTS
from screening.eye.terms import Action, Eye, Grade

SCHEME = "99GLAUCOMA"
DECLARATION = CodingSchemeIdentificationItem(SCHEME, "Glaucoma Screening codes", responsible_organization=MANUFACTURER)


def _private(value: str, meaning: str) -> CodedConcept:
    return CodedConcept(value, SCHEME, meaning)


EYE = CodedConcept("81745001", "SCT", "Eye")
SIDE = CodedConcept("272741003", "SCT", "Laterality")
LATERALITY = {Eye.RIGHT: CodedConcept("24028007", "SCT", "Right"), Eye.LEFT: CodedConcept("7771000", "SCT", "Left")}
ANATOMICAL_STRUCTURE = CodedConcept("91723000", "SCT", "Anatomical Structure")
DISC = CodedConcept("81016008", "SCT", "Optic nerve head")
CUP = _private("CUP", "Optic cup")

ENGLISH = CodedConcept("en", "RFC5646", "English")
PROCEDURE = _private("SCREENING", "Glaucoma screening from fundus photographs")
DISC_MEASUREMENTS = CodedConcept("131241", "DCM", "Optic Disc Key Measurements")
QUALITATIVE_EVALUATIONS = CodedConcept("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING_REPORT = CodedConcept("18748-4", "LN", "Diagnostic Imaging Report")
STUDY = CodedConcept("113014", "DCM", "Study")

AREA_RATIO = CodedConcept("131256", "DCM", "Cup to disc area ratio")
VERTICAL_CDR = CodedConcept("131257", "DCM", "Cup to disc ratio vertical")
HORIZONTAL_CDR = CodedConcept("131258", "DCM", "Cup to disc ratio horizontal")
RIM_AREA = CodedConcept("131259", "DCM", "Neuroretinal rim area")
CUP_AREA = CodedConcept("131261", "DCM", "Optic cup area")
DISC_AREA = CodedConcept("131262", "DCM", "Optic disc area")
DISC_DIAMETER = _private("DISC_DIAMETER", "Vertical disc diameter")
RIM_AREA_RATIO = _private("RIM_AREA_RATIO", "Rim to disc area ratio")
NARROWEST_RIM = _private("NARROWEST_RIM", "Narrowest rim to disc ratio")
NARROWEST_HOUR = _private("NARROWEST_HOUR", "Clock hour of the narrowest rim")
DDLS = _private("DDLS", "Disc Damage Likelihood Scale stage")
PROBABILITY = _private("PROBABILITY", "Probability of glaucoma")
ASYMMETRY = _private("ASYMMETRY", "Difference in vertical cup to disc ratio between the eyes")

RIM_WIDTH_IN = {name: _private(f"RIM_WIDTH_{name[0].upper()}", f"Rim width ratio, {name}") for name in QUADRANTS}
RIM_AREA_IN = {name: _private(f"RIM_AREA_{name[0].upper()}", f"Rim area ratio, {name}") for name in QUADRANTS}
RIM_RULES = _private("RIM_RULES", "Order of the quadrants' rim widths")
NOTCH = _private("NOTCH", "Notch")

LOWER_BOUND = _private("LOWER_90", "Lower end of the 90% interval")
UPPER_BOUND = _private("UPPER_90", "Upper end of the 90% interval")
NOMINAL_SCALE = _private("NOMINAL_SCALE", "Nominal pixel spacing")
CALIBRATED_SCALE = _private("CALIBRATED_SCALE", "Calibrated pixel spacing")

STUDY_GRADE = _private("GRADE", "Glaucoma screening grade")
EYE_GRADE = _private("EYE_GRADE", "Glaucoma screening grade of the eye")
ACTION = _private("ACTION", "Action")
GRADES = {grade: _private(grade.upper(), grade.label) for grade in Grade}
ACTIONS = {action: _private(action.upper(), action.label) for action in Action}

RATIO = CodedConcept("{ratio}", "UCUM", "ratio")
NO_UNITS = CodedConcept("1", "UCUM", "no units")
MILLIMETRE = CodedConcept("mm", "UCUM", "mm")
SQUARE_MILLIMETRE = CodedConcept("mm2", "UCUM", "mm2")
