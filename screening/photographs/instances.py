"""Reading a photograph from a DICOM instance."""

from contextlib import suppress
from typing import cast

from pydicom import Dataset, uid
from pydicom.pixels.processing import apply_color_lut

from screening.dicom.bounds import MALFORMED
from screening.dicom.files import DECODED_SYNTAXES, DicomFile, number, parse, term, text, texts
from screening.dicom.header import Kind
from screening.dicom.instance import check_size, count_frames, fragments, named_eye
from screening.dicom.kinds import classify
from screening.dicom.ophthalmic import INVERTED
from screening.eye.photograph import DecodedPhotograph, Pixels
from screening.eye.terms import Spacing
from screening.photographs import codestreams, unpacking
from screening.photographs.declined import DeclinedError, cut_short, damaged, grey, no_such_frame, wrong_size
from screening.photographs.profiles import in_srgb
from screening.photographs.samples import Samples, choose_reduction, eight_bit, is_ybr, reduced, ybr_to_rgb

# The width of a picture, from a close-up of the disc to an ultra-wide field. A spacing that implies any other is a
# screen's or a placeholder.
FRAME_MILLIMETRES = (2, 60)


def read_dicom(data: bytes, reduce: bool, frame: int, *, use_profile: bool = True) -> DecodedPhotograph:
    """Decode one frame of an instance, counting from 0."""
    file = parse(data)
    kind, reason = classify(file)
    if kind is not Kind.PHOTOGRAPH:
        raise DeclinedError(str(reason), meant_as_photograph=False)
    dataset = file.dataset
    width, height = number(dataset, "Columns"), number(dataset, "Rows")
    if not file.pixel_data:
        raise DeclinedError("The file has no pixels, or is cut short before them. Send or export it again.")
    if not width or not height:
        raise DeclinedError("The file does not give the picture's rows and columns. Send or export it again.")
    check_size(width, height, count_frames(dataset))
    if not 0 <= frame < count_frames(dataset):
        raise no_such_frame(frame)
    reduction = choose_reduction(width, height, reduce)
    pixels = _decode(file, width, height, reduction, frame)
    if use_profile:
        pixels = in_srgb(pixels, _colour_profile(file))
    eye, spacing = named_eye(dataset), usable_spacing(dataset, width)
    frames, inverted = count_frames(dataset), texts(dataset, "PatientOrientation") == INVERTED
    return DecodedPhotograph(pixels, width, height, reduction, eye, spacing, frames, _aspect(dataset), inverted)


def _decode(file: DicomFile, width: int, height: int, reduction: int, frame: int) -> Pixels:
    label = term(text(file.dataset, "PhotometricInterpretation"))
    if not file.encapsulated or file.transfer_syntax == uid.RLELossless:
        samples, depth, ybr = _unpack(file, label, frame)
    else:
        stream = _codestream(file, width, height, frame)
        if stream.is_ordinary_jpeg:
            return _decode_jpeg(stream, label, reduction)
        if (coarse := codestreams.decode_wavelets(stream, reduction)) is not None:
            return _as_rgb(coarse, _labelled_ybr(label), full_range="PARTIAL" not in label)
        samples, depth, ybr = codestreams.decode_samples(stream), stream.depth, _labelled_ybr(label)
    if samples.ndim == 2:
        return reduced(_apply_palette(samples, file.dataset, label), reduction)
    if samples.shape != (height, width, 3):
        raise damaged()
    return _as_rgb(reduced(eight_bit(samples, depth), reduction), ybr, full_range="PARTIAL" not in label)


def _colour_profile(file: DicomFile) -> object:
    """Give the ICC Profile attribute (PS3.3 C.11.15), or else the profile that a camera left in its JPEG."""
    if element := file.dataset.get_item("ICCProfile"):
        return element.value
    first = next(fragments(file.pixel_data), b"") if file.encapsulated else b""
    return codestreams.colour_profile(bytes(first)) if first[:2] == codestreams.START_OF_IMAGE else None


def _labelled_ybr(label: str) -> bool:
    """YBR_RCT and YBR_ICT name JPEG 2000's own transforms, which its decoders undo."""
    return label.startswith("YBR") and label not in ("YBRRCT", "YBRICT")


def _as_rgb(pixels: Pixels, labelled_ybr: bool | None, full_range: bool = True) -> Pixels:
    seen = is_ybr(pixels)
    ybr = labelled_ybr if seen is None else seen
    if ybr is None:
        raise DeclinedError(
            "The pixels do not match their Photometric Interpretation, so their colours are unknown. "
            "Send the photograph as the camera wrote it."
        )
    return ybr_to_rgb(pixels, full_range) if ybr else pixels


def _unpack(file: DicomFile, label: str, frame: int) -> tuple[Samples, int, bool | None]:
    """Return uncompressed or run-length samples, their depth, and whether the file says that they are YBR."""
    layout = unpacking.PixelLayout.of(file, usual_components=1 if label == "PALETTECOLOR" else 3)
    if file.encapsulated:
        return unpacking.unpack_run_length(file, layout, frame), layout.depth, _labelled_ybr(label)
    if not label.endswith("422") or layout.components == 1:
        return unpacking.unpack(file, layout, frame), layout.depth, _labelled_ybr(label)
    if unpacking.frame_bytes(file) < 3 * layout.plane_bytes and not file.cut_short:
        return unpacking.unpack_subsampled(file, layout, frame), layout.depth, True
    # It was decompressed and kept its JPEG's label. Some programs convert to RGB as they do that, and some do not.
    return unpacking.unpack(file, layout, frame), layout.depth, None


def _codestream(file: DicomFile, width: int, height: int, frame: int) -> codestreams.Codestream:
    parts = list(fragments(file.pixel_data))
    if not parts:
        raise cut_short()
    if not codestreams.is_codestream(bytes(parts[0][:8])):
        if file.transfer_syntax in DECODED_SYNTAXES:
            raise damaged()
        raise DeclinedError(
            f"The transfer syntax {file.transfer_syntax.name[:64]} cannot be decoded. Send JPEG or uncompressed."
        )
    if count_frames(file.dataset) > 1:
        starts = [index for index, part in enumerate(parts) if codestreams.is_codestream(bytes(part[:8]))]
        if frame >= len(starts):
            raise cut_short()
        parts = parts[starts[frame] : [*starts, len(parts)][frame + 1]]
    stream = codestreams.describe(b"".join(parts))
    if (stream.width, stream.height) != (width, height):
        raise wrong_size()
    unpacking.check_samples(stream.components, stream.depth, depths=range(8, 17))
    return stream


def _decode_jpeg(stream: codestreams.Codestream, label: str, reduction: int) -> Pixels:
    """Decode a JPEG by its own markers. If it has none, the label decides, as libjpeg would take RGB for YCbCr."""
    pixels = codestreams.decode_jpeg(stream, reduction)
    if stream.model_unstated and label == "RGB":
        return _as_rgb(codestreams.decode_components(stream, reduction), labelled_ybr=False)
    return pixels


def _apply_palette(indices: Samples, dataset: Dataset, label: str) -> Pixels:
    if label != "PALETTECOLOR":
        raise grey()
    try:
        colours = apply_color_lut(indices, dataset)
    except MALFORMED as error:
        raise DeclinedError("The picture's palette is missing or damaged. Send the photograph as RGB.") from error
    return eight_bit(cast(Samples, colours[..., :3]), 16)


def usable_spacing(dataset: Dataset, width: int) -> Spacing | None:
    try:
        y, x = map(float, texts(dataset, "PixelSpacing"))
    except ValueError:
        return None
    least, most = FRAME_MILLIMETRES
    return Spacing(x, y) if least <= x * width <= most and 0.5 <= y / x <= 2 else None


def _aspect(dataset: Dataset) -> float:
    """Return a pixel's height over its width. Both attributes give the height first (PS3.3 10.7.1.3, C.7.6.3.1.7)."""
    for keyword in ("PixelSpacing", "PixelAspectRatio"):
        with suppress(ValueError, ZeroDivisionError):
            y, x = map(float, texts(dataset, keyword))
            if 0.5 <= y / x <= 2:
                return y / x
    return 1
