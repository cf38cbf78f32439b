"""Coded concepts. Those that no standard has are in one private scheme."""

from pydicom.sr.coding import Code

from screening.eye.terms import Action, Eye, Grade

SCHEME = "99GLAUCOMA"
SCHEME_NAME = "Glaucoma Screening codes"


def _private(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


EYE = Code("81745001", "SCT", "Eye")
LATERALITY = {Eye.RIGHT: Code("24028007", "SCT", "Right"), Eye.LEFT: Code("7771000", "SCT", "Left")}
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
DISC = Code("81016008", "SCT", "Optic nerve head")
CUP = _private("CUP", "Optic cup")

PROCEDURE = _private("SCREENING", "Glaucoma screening from fundus photographs")
DISC_MEASUREMENTS = Code("131241", "DCM", "Optic Disc Key Measurements")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING_REPORT = Code("18748-4", "LN", "Diagnostic Imaging Report")
STUDY = Code("113014", "DCM", "Study")

AREA_RATIO = Code("131256", "DCM", "Cup to disc area ratio")
VERTICAL_CDR = Code("131257", "DCM", "Cup to disc ratio vertical")
HORIZONTAL_CDR = Code("131258", "DCM", "Cup to disc ratio horizontal")
RIM_AREA = Code("131259", "DCM", "Neuroretinal rim area")
CUP_AREA = Code("131261", "DCM", "Optic cup area")
DISC_AREA = Code("131262", "DCM", "Optic disc area")
DISC_DIAMETER = _private("DISC_DIAMETER", "Vertical disc diameter")
RIM_AREA_RATIO = _private("RIM_AREA_RATIO", "Rim to disc area ratio")
NARROWEST_RIM = _private("NARROWEST_RIM", "Narrowest rim to disc ratio")
NARROWEST_HOUR = _private("NARROWEST_HOUR", "Clock hour of the narrowest rim")
DDLS = _private("DDLS", "Disc Damage Likelihood Scale stage")
PROBABILITY = _private("PROBABILITY", "Probability of glaucoma")
ASYMMETRY = _private("ASYMMETRY", "Difference in vertical cup to disc ratio between the eyes")

QUADRANTS = ("inferior", "superior", "nasal", "temporal")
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

RATIO = Code("{ratio}", "UCUM", "ratio")
NO_UNITS = Code("1", "UCUM", "no units")
MILLIMETRE = Code("mm", "UCUM", "mm")
SQUARE_MILLIMETRE = Code("mm2", "UCUM", "mm2")
