"""One picture in every class, transfer syntax and colour model that photographs come in, and in mislabelled ones."""

import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from tests.support.dicom import as_jpeg, coded, encapsulated, encode, photograph, picture_bytes

SIXTEEN = {"SOPClassUID": uid.OphthalmicPhotography16BitImageStorage, "BitsAllocated": 16}
TWELVE_BITS = SIXTEEN | {"BitsStored": 12, "HighBit": 11}
SIXTEEN_BITS = SIXTEEN | {"BitsStored": 16, "HighBit": 15}


def ybr(pixels):
    return convert_color_space(pixels.copy(), "RGB", "YBR_FULL")


def widened(pixels, bits, dtype="<u2"):
    return (pixels * ((2**bits - 1) / 255)).round().astype(dtype)


def labelled(name):
    return {"PhotometricInterpretation": name}


def stream(codec, pixels, **options):
    import imagecodecs

    return bytes(getattr(imagecodecs, f"{codec}_encode")(np.ascontiguousarray(pixels), **options))


def lossless_jpeg(pixels, **options):
    return stream("jpeg8", pixels, lossless=True, colorspace="RGB", outcolorspace="RGB", **options)


def unmarked(jpeg):
    """Without the segment that names its colour model, and with components numbered 1, 2, 3."""
    jpeg = jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]
    jpeg = jpeg.replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0", 1)
    return jpeg.replace(b"\3R\0G\0B\0", b"\3\1\0\2\0\3\0", 1)


def run_length(pixels, **attributes):
    dataset = photograph(pixels, **attributes)
    dataset.compress(uid.RLELossless, pixels, encoding_plugin="pydicom")
    return dataset


def subsampled(pixels, black=0):
    samples = ybr(pixels)
    if black:
        samples = ((samples - np.array([0, 128, 128])) * [219 / 255, 224 / 255, 224 / 255] + [16, 128, 128]).round()
    pairs = samples.astype(np.uint8).reshape(-1, 6)
    label = "YBR_PARTIAL_422" if black else "YBR_FULL_422"
    return photograph(pixels, PixelData=pairs[:, [0, 3, 1, 2]].tobytes(), **labelled(label))


def palette(pixels):
    from PIL import Image

    picture = Image.fromarray(pixels).quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    colours = widened(np.array(picture.getpalette()).reshape(-1, 3), 16)
    dataset = photograph(np.array(picture), SamplesPerPixel=1, PlanarConfiguration=None, **labelled("PALETTE COLOR"))
    for channel, name in enumerate(("Red", "Green", "Blue")):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [len(colours), 0, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", colours[:, channel].tobytes())
    return dataset


def big_endian_words(pixels):
    dataset = photograph(pixels, uid.ExplicitVRBigEndian, PixelData=None)
    dataset.add_new("PixelData", "OW", np.frombuffer(pixels.tobytes(), "u2").byteswap().tobytes())
    return dataset


def jpeg(pixels, options, syntax=uid.JPEGBaseline8Bit, label="YBR_FULL_422", change=bytes):
    return encapsulated(pixels, change(picture_bytes(pixels, quality=95, **options)), syntax, **labelled(label))


def jpeg_frames(pixels, *others, **options):
    frames = [picture_bytes(each, quality=95) for each in (pixels, *others)]
    return as_jpeg(pixels, NumberOfFrames=len(frames), PixelData=encapsulate(frames, **options))


def without_meta(pixels, syntax):
    data = encode(photograph(pixels, syntax))
    return data[144 + int.from_bytes(data[140:144], "little") :]


def explicit_labelled_implicit(pixels):
    return encode(photograph(pixels)).replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.10008.1.2\0\0\0", 1)


PLAIN = {"subsampling": "4:4:4"}
J2K = {"codecformat": "j2k", "reversible": True}

LOSSLESS = {
    "explicit": photograph,
    "implicit": lambda p: photograph(p, uid.ImplicitVRLittleEndian),
    "deflated": lambda p: photograph(p, uid.DeflatedExplicitVRLittleEndian),
    "big endian": lambda p: photograph(p, uid.ExplicitVRBigEndian),
    "big endian in words": big_endian_words,
    "big endian 16 bits": lambda p: photograph(widened(p, 16, ">u2"), uid.ExplicitVRBigEndian, **SIXTEEN_BITS),
    "by plane": lambda p: photograph(p, PlanarConfiguration=1, PixelData=p.transpose(2, 0, 1).tobytes()),
    "12 bits": lambda p: photograph(widened(p, 12), **TWELVE_BITS),
    "12 bits under stray ones": lambda p: photograph(widened(p, 12) | 0xA000, **TWELVE_BITS),
    "12 bits at the top": lambda p: photograph(widened(p, 12) << 4, **TWELVE_BITS | {"HighBit": 15}),
    "12 bits labelled 16": lambda p: photograph(widened(p, 12), **SIXTEEN_BITS),
    "8 bits labelled 16": lambda p: photograph(widened(p, 8), **SIXTEEN_BITS),
    "10 bits": lambda p: photograph(widened(p, 10), **SIXTEEN | {"BitsStored": 10, "HighBit": 9}),
    "16 bits": lambda p: photograph(widened(p, 16), **SIXTEEN_BITS),
    "run length": run_length,
    "run length 16 bits": lambda p: run_length(widened(p, 16), **SIXTEEN_BITS),
    "JPEG lossless": lambda p: encapsulated(p, lossless_jpeg(p, predictor=6), uid.JPEGLossless),
    "JPEG lossless first order": lambda p: encapsulated(p, lossless_jpeg(p), uid.JPEGLosslessSV1),
    "JPEG lossless unmarked": lambda p: encapsulated(p, unmarked(lossless_jpeg(p)), uid.JPEGLosslessSV1),
    "JPEG lossless 16 bits": lambda p: encapsulated(
        p, lossless_jpeg(widened(p, 16), bitspersample=16), uid.JPEGLosslessSV1, **SIXTEEN_BITS
    ),
    "JPEG-LS": lambda p: encapsulated(p, stream("jpegls", p), uid.JPEGLSLossless),
    "JPEG-LS 12 bits": lambda p: encapsulated(p, stream("jpegls", widened(p, 12)), uid.JPEGLSLossless, **TWELVE_BITS),
    "JPEG 2000": lambda p: encapsulated(p, stream("jpeg2k", p, **J2K), uid.JPEG2000Lossless, **labelled("YBR_RCT")),
    "JPEG 2000 in a JP2 file": lambda p: encapsulated(p, stream("jpeg2k", p, reversible=True), uid.JPEG2000Lossless),
    "JPEG 2000 labelled YBR_FULL": lambda p: encapsulated(
        p, stream("jpeg2k", p, **J2K), uid.JPEG2000Lossless, **labelled("YBR_FULL")
    ),
    "JPEG 2000 labelled JPEG": lambda p: encapsulated(p, stream("jpeg2k", p, **J2K), uid.JPEGBaseline8Bit),
    "JPEG 2000 12 bits": lambda p: encapsulated(
        p, stream("jpeg2k", widened(p, 12), bitspersample=12, **J2K), uid.JPEG2000Lossless, **TWELVE_BITS
    ),
    "HTJ2K": lambda p: encapsulated(p, stream("htj2k", p, reversible=True), uid.HTJ2KLossless, **labelled("YBR_RCT")),
    "decompressed but labelled 422": lambda p: photograph(p, **labelled("YBR_FULL_422")),
    "decompressed but labelled RCT": lambda p: photograph(p, **labelled("YBR_RCT")),
    "RGB labelled YBR": lambda p: photograph(p, **labelled("YBR_FULL")),
    "pixel attributes left out": lambda p: photograph(
        p, **dict.fromkeys(["PhotometricInterpretation", "PlanarConfiguration", "BitsStored", "HighBit"])
    ),
    "no frames": lambda p: photograph(p, NumberOfFrames=0),
    "two frames": lambda p: photograph(p, NumberOfFrames=2, PixelData=p.tobytes() + bytes(p.size)),
    "padded": lambda p: photograph(p, PixelData=p.tobytes() + bytes(8), DataSetTrailingPadding=bytes(100)),
    "with a large colour profile": lambda p: photograph(p, ICCProfile=bytes(600_000)),
    "secondary capture": lambda p: photograph(p, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT"),
    "visible light": lambda p: photograph(p, SOPClassUID=uid.VLPhotographicImageStorage, Modality="XC"),
    "old codes": lambda p: photograph(p, AcquisitionDeviceTypeCodeSequence=coded("R-1021A", "SRT", "Fundus Camera")),
    "no preamble": lambda p: encode(photograph(p))[132:],
    "no meta, implicit": lambda p: without_meta(p, uid.ImplicitVRLittleEndian),
    "no meta, explicit": lambda p: without_meta(p, uid.ExplicitVRLittleEndian),
    "explicit labelled implicit": explicit_labelled_implicit,
}

LOSSY = {
    "YBR": lambda p: photograph(ybr(p), **labelled("YBR_FULL")),
    "YBR misspelt": lambda p: photograph(ybr(p), **labelled("ybr full")),
    "YBR labelled RGB": lambda p: photograph(ybr(p)),
    "YBR at full size labelled 422": lambda p: photograph(ybr(p), **labelled("YBR_FULL_422")),
    "YBR 422": subsampled,
    "YBR partial 422": lambda p: subsampled(p, black=16),
    "YBR run length": lambda p: run_length(ybr(p), **labelled("YBR_FULL")),
    "YBR JPEG-LS": lambda p: encapsulated(p, stream("jpegls", ybr(p)), uid.JPEGLSLossless, **labelled("YBR_FULL")),
    "palette": palette,
    "JPEG": as_jpeg,
    "JPEG 420": lambda p: jpeg(p, {"subsampling": "4:2:0"}),
    "JPEG progressive": lambda p: jpeg(p, {"progressive": True}),
    "JPEG labelled RGB": lambda p: jpeg(p, {}, label="RGB"),
    "JPEG 444 labelled RGB": lambda p: jpeg(p, PLAIN, label="RGB"),
    "JPEG 444 unmarked labelled RGB": lambda p: jpeg(p, PLAIN, label="RGB", change=unmarked),
    "JPEG of RGB": lambda p: jpeg(p, {"keep_rgb": True}, label="RGB"),
    "JPEG of RGB labelled YBR": lambda p: jpeg(p, {"keep_rgb": True}),
    "JPEG of RGB unmarked": lambda p: jpeg(p, {"keep_rgb": True}, label="RGB", change=unmarked),
    "JPEG with a trailer": lambda p: jpeg(p, {}, change=lambda data: data + b"camera's own notes" * 20),
    "JPEG with stray bytes": lambda p: jpeg(p, {}, change=lambda data: data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)),
    "JPEG in fragments": lambda p: jpeg_frames(p, fragments_per_frame=5, has_bot=False),
    "JPEG frames in fragments": lambda p: jpeg_frames(p, p * 0, fragments_per_frame=3, has_bot=False),
    "JPEG extended": lambda p: jpeg(p, {}, uid.JPEGExtended12Bit),
    "JPEG extended 12 bits": lambda p: encapsulated(
        p,
        stream("jpeg8", widened(p, 12), level=95, bitspersample=12),
        uid.JPEGExtended12Bit,
        **TWELVE_BITS | labelled("YBR_FULL_422"),
    ),
    "JPEG-LS near lossless": lambda p: encapsulated(p, stream("jpegls", p, level=2), uid.JPEGLSNearLossless),
    "JPEG 2000 lossy": lambda p: encapsulated(
        p, stream("jpeg2k", p, level=48, codecformat="j2k", reversible=False), uid.JPEG2000, **labelled("YBR_ICT")
    ),
}

ENCODINGS = LOSSLESS | LOSSY


def in_encoding(name, pixels):
    built = ENCODINGS[name](pixels)
    return built if isinstance(built, bytes) else encode(built)
