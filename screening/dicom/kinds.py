"""Telling a colour fundus photograph from everything else that a PACS routes here, by its header alone."""

from pydicom import Dataset
from pydicom.uid import UID, OphthalmicPhotography8BitImageStorage

from screening.dicom.files import PICTURE_CLASSES, DicomFile, items, number, term, text, texts
from screening.dicom.header import Kind
from screening.dicom.identity import MANUFACTURER, MODEL_NAME

# Other modalities save their screens and dose reports as Secondary Capture too. A tomograph's own fundus
# camera may give the tomograph's modality or device, but in an ophthalmic photography class.
OTHER_MODALITIES = frozenset(
    "BMD CR CT DOC DX ECG ES GM IO IVUS MG MR NM OAM OCT OPM OPT OPV PT PX RF RTIMAGE SM US XA".split()  # noqa: SIM905
)

IMAGE_TYPES = {
    "MONTAGE": "a montage",
    "REDFREE": "a red-free picture",
    "RED": "a red-light picture",
    "BLUE": "a blue-light picture",
    "GREEN": "a green-light picture",
    "FA": "a fluorescein angiogram",
    "ICG": "an indocyanine green angiogram",
    "ICGA": "an indocyanine green angiogram",
    "IR": "an infrared picture",
    "INFRARED": "an infrared picture",
    "AF": "an autofluorescence picture",
    "FAF": "an autofluorescence picture",
    "AUTOFLUORESCENCE": "an autofluorescence picture",
}

# PS3.16 CID 4202, each by its SCT code and its older SRT one.
DEVICES = {
    code: meaning
    for meaning, codes in {
        "a slit-lamp photograph": ("397247004", "A-2B201"),
        "an external photograph": ("409903006", "R-1021B"),
        "a scanning laser picture": ("392001008", "A-00E8A"),
        "a specular microscope's picture": ("409899004", "R-1021C"),
        "an operating microscope's picture": ("102321001", "A-2B210"),
        "a keratoscope's picture": ("397522002", "A-00FCA"),
    }.items()
    for code in codes
}
TOMOGRAPHS = dict.fromkeys(("392012008", "A-00FBE"), "an optical coherence tomogram")

# PS3.16 CID 4209.
REGIONS = {
    code: f"a picture of the {region}"
    for region, codes in {
        "anterior chamber": ("31636006", "T-AA050"),
        "conjunctiva": ("29445007", "T-AA860"),
        "cornea": ("28726007", "T-AA200"),
        "eyelid": ("80243003", "T-AA810"),
        "iris": ("41296002", "T-AA500"),
        "lens": ("78076003", "T-AA700"),
    }.items()
    for code in codes
}


def classify(file: DicomFile) -> tuple[Kind, str | None]:
    """Return the instance's kind and, unless it is a photograph, the reason why it is not graded."""
    dataset = file.dataset
    if sent_from_here(dataset) and file.sop_class_uid != OphthalmicPhotography8BitImageStorage:
        return Kind.OTHER_MODALITY, _reason("a screening result")
    if file.sop_class_uid not in PICTURE_CLASSES:
        name = UID(file.sop_class_uid).name.removesuffix(" Storage")
        return Kind.OTHER_MODALITY, _reason(f"a DICOM object of another class ({name[:64]})")
    modality = term(text(dataset, "Modality"))
    ophthalmic = "Ophthalmic" in UID(file.sop_class_uid).name
    if modality in OTHER_MODALITIES and not ophthalmic:
        return Kind.OTHER_MODALITY, _reason(f"a picture from another modality ({modality})")
    if other := _other_picture(dataset, DEVICES if ophthalmic else DEVICES | TOMOGRAPHS):
        return Kind.OTHER_PICTURE, _reason(other)
    return Kind.PHOTOGRAPH, None


def sent_from_here(dataset: Dataset) -> bool:
    return (text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName")) == (MANUFACTURER, MODEL_NAME)


def _other_picture(dataset: Dataset, devices: dict[str, str]) -> str | None:
    for spelling in texts(dataset, "ImageType")[2:]:
        if meaning := IMAGE_TYPES.get(term(spelling)):
            return meaning
    for keyword, meanings in (("AcquisitionDeviceTypeCodeSequence", devices), ("AnatomicRegionSequence", REGIONS)):
        for item in items(dataset, keyword):
            if meaning := meanings.get(text(item, "CodeValue").upper()):
                return meaning
    monochrome = term(text(dataset, "PhotometricInterpretation")).startswith("MONOCHROME")
    return "a grey picture" if monochrome and number(dataset, "SamplesPerPixel", 1) == 1 else None


def _reason(what: str) -> str:
    return f"This is {what}, not a colour fundus photograph."
