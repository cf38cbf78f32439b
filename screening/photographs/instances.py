"""A photograph from a DICOM instance."""

from collections.abc import Container
from itertools import takewhile
from typing import cast

from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder

from screening.dicom.files import MALFORMED, DicomFile, number, parse, term, text, texts
from screening.dicom.header import Kind
from screening.dicom.instance import check_size, count_frames, fragments, named_eye
from screening.dicom.kinds import classify
from screening.eye.photograph import Photograph, Pixels
from screening.eye.terms import Spacing
from screening.photographs import codestreams
from screening.photographs.declined import DeclinedError, cut_short, damaged, grey
from screening.photographs.samples import Samples, choose_reduction, eight_bit, is_ybr, reduced, ybr_to_rgb

# From a close-up of the disc to an ultra-wide field. Outside it, the spacing is a screen's or a placeholder.
FRAME_MILLIMETRES = (2, 60)


def read_dicom(data: bytes, reduce: bool) -> Photograph:
    """The instance's first frame."""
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
    reduction = choose_reduction(width, height, reduce)
    pixels = _decode(file, width, height, reduction)
    return Photograph(pixels, width, height, reduction, named_eye(dataset), usable_spacing(dataset, width))


def _decode(file: DicomFile, width: int, height: int, reduction: int) -> Pixels:
    label = term(text(file.dataset, "PhotometricInterpretation"))
    if not file.encapsulated or file.transfer_syntax == uid.RLELossless:
        samples, depth, ybr = _unpack(file, width, height, label)
    else:
        stream = _first_frame(file, width, height)
        if stream.is_ordinary_jpeg:
            return _decode_jpeg(stream, label, reduction)
        samples, depth, ybr = codestreams.decode_samples(stream), stream.depth, _labelled_ybr(label)
    if samples.ndim == 2:
        return reduced(_apply_palette(samples, file.dataset, label), reduction)
    if samples.shape != (height, width, 3):
        raise damaged()
    return _as_rgb(reduced(eight_bit(samples, depth), reduction), ybr, full_range="PARTIAL" not in label)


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


def _unpack(file: DicomFile, width: int, height: int, label: str) -> tuple[Samples, int, bool | None]:
    """Uncompressed or run-length samples, their depth, and whether they are said to be YBR."""
    dataset, data = file.dataset, file.pixel_data
    components = number(dataset, "SamplesPerPixel", 1 if label == "PALETTECOLOR" else 3)
    allocated = number(dataset, "BitsAllocated", 8)
    _check_layout(components, allocated, depths=(8, 16))
    depth = min(max(number(dataset, "BitsStored", allocated), number(dataset, "HighBit") + 1, 8), allocated)
    plane = width * height * allocated // 8
    ybr: bool | None = _labelled_ybr(label)
    subsampled = False
    if file.encapsulated:
        syntax = uid.RLELossless
    else:
        syntax = file.transfer_syntax if file.transfer_syntax == uid.ExplicitVRBigEndian else uid.ExplicitVRLittleEndian
        frame = len(data) // count_frames(dataset)
        if label.endswith("422") and components == 3:
            subsampled = frame < 3 * plane
            ybr = True if subsampled else None
        _check_length(frame, plane * (2 if subsampled else components), row=plane // height)
    try:
        samples, _ = get_decoder(syntax).as_array(
            bytes(data) if file.encapsulated else data,
            index=0,
            validate=False,
            raw=True,
            **{  # type: ignore[arg-type]
                "rows": height,
                "columns": width,
                "samples_per_pixel": components,
                "number_of_frames": count_frames(dataset),
                "bits_allocated": allocated,
                "bits_stored": allocated,
                "pixel_representation": 0,
                "planar_configuration": 0 if subsampled else min(number(dataset, "PlanarConfiguration"), 1),
                "photometric_interpretation": "YBR_FULL_422" if subsampled else "RGB",
                "pixel_keyword": "PixelData",
                "pixel_vr": file.pixel_vr,
                "view_only": not file.encapsulated,
            },
        )
    except MALFORMED as error:
        raise DeclinedError("The picture's data is damaged or cut short. Send or export it again.") from error
    return samples, depth, ybr


def _check_layout(components: int, depth: int, depths: Container[int]) -> None:
    if components not in (1, 3) or depth not in depths:
        raise DeclinedError(
            f"Pixels of {components} samples and {depth} bits cannot be read. Send the photograph as 8 or 16-bit RGB."
        )


def _check_length(found: int, expected: int, row: int) -> None:
    """A little padding is common. More means that the header describes another picture, which would be sheared."""
    if found < expected:
        raise cut_short()
    if found >= expected + row:
        raise _wrong_size()


def _wrong_size() -> DeclinedError:
    return DeclinedError("The pixels are not of the size that the header gives. Send or export the photograph again.")


def _first_frame(file: DicomFile, width: int, height: int) -> codestreams.Codestream:
    parts = list(fragments(file.pixel_data))
    if not parts:
        raise cut_short()
    if not codestreams.is_codestream(bytes(parts[0][:8])):
        if file.transfer_syntax in (
            *uid.JPEGTransferSyntaxes,
            *uid.JPEGLSTransferSyntaxes,
            *uid.JPEG2000TransferSyntaxes,
        ):
            raise damaged()
        raise DeclinedError(
            f"The transfer syntax {file.transfer_syntax.name[:64]} cannot be decoded. Send JPEG or uncompressed."
        )
    if count_frames(file.dataset) > 1:
        parts[1:] = takewhile(lambda part: not codestreams.is_codestream(bytes(part[:8])), parts[1:])
    stream = codestreams.describe(b"".join(parts))
    if (stream.width, stream.height) != (width, height):
        raise _wrong_size()
    _check_layout(stream.components, stream.depth, depths=range(8, 17))
    return stream


def _decode_jpeg(stream: codestreams.Codestream, label: str, reduction: int) -> Pixels:
    """A stream's own markers outrank the label. Without them, libjpeg takes even RGB components for YCbCr."""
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
