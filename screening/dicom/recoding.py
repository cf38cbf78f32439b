"""Converting a file to an uncompressed transfer syntax, for a peer that takes no other."""

from io import BytesIO

from pydicom import dcmread, uid

PLAIN_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


def can_recode(syntax: uid.UID) -> bool:
    """Whether an instance in this syntax can be put in a plain one.

    pydicom does not swap the bytes of big-endian pixels.
    """
    return syntax.is_transfer_syntax and syntax.is_little_endian


def recoded(file: bytes, syntax: uid.UID) -> bytes:
    """Convert an instance, keeping its UID. Raises one of `bounds.MALFORMED` if it cannot be decoded."""
    dataset, plain = dcmread(BytesIO(file), force=True), BytesIO()
    if dataset.file_meta.get("TransferSyntaxUID", syntax).is_compressed:
        dataset.decompress(generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(plain, enforce_file_format=True)
    return plain.getvalue()
