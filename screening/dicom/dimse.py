"""Sending by C-STORE."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO

from pydicom import dcmread, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from screening.dicom import link
from screening.dicom.files import MALFORMED, UnreadableError, parse, split_meta
from screening.dicom.instance import instance_uid
from screening.dicom.peer import Peer
from screening.dicom.requestor import Association, associate
from screening.dicom.statuses import Outcome, State, outcome_of
from screening.settings import Settings

PLAIN_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
MEDIUM = 0


@dataclass(frozen=True)
class _Object:
    file: bytes
    sop_class: uid.UID
    sop_instance: str
    syntax: uid.UID

    @property
    def syntaxes(self) -> tuple[uid.UID, ...]:
        """In order of preference. pydicom does not swap the bytes of big-endian pixels."""
        return (self.syntax,) if self.syntax == uid.ExplicitVRBigEndian else (self.syntax, *PLAIN_SYNTAXES)

    def encoded(self, syntax: uid.UID) -> bytes:
        if syntax == self.syntax:
            data_set = self.file[split_meta(self.file)[1] :]
            return data_set + b"\0" * (syntax.is_transfer_syntax and syntax.is_deflated and len(data_set) % 2)
        dataset = dcmread(BytesIO(self.file), force=True)
        if self.syntax.is_compressed:
            dataset.decompress(generate_instance_uid=False)
        stream = DicomBytesIO()
        stream.is_implicit_VR, stream.is_little_endian = syntax.is_implicit_VR, True
        write_dataset(stream, dataset)
        return stream.getvalue()


def store(peer: Peer, payloads: Sequence[bytes], settings: Settings) -> Iterator[Outcome]:
    """One association for all. Each object goes just as it is encoded or, failing that, in a plain syntax."""
    objects = [_describe(payload) for payload in payloads]
    contexts = [(each.sop_class, syntax) for each in objects if isinstance(each, _Object) for syntax in each.syntaxes]
    with associate(peer, contexts or [(link.VERIFICATION, uid.ImplicitVRLittleEndian)], settings) as association:
        for each in objects:
            yield _store(association, each, peer) if isinstance(each, _Object) else each


def _describe(payload: bytes) -> _Object | Outcome:
    try:
        file = parse(payload)
    except UnreadableError as error:
        return Outcome(State.REFUSED, str(error))
    sop_class, syntax = uid.UID(file.sop_class_uid), file.transfer_syntax
    if not all(0 < len(each) <= 64 and each.isascii() for each in (sop_class, instance_uid(file), syntax)):
        return Outcome(State.REFUSED, "The file's class, instance or transfer syntax has no valid UID.")
    if syntax == uid.ImplicitVRLittleEndian and not file.dataset.original_encoding[0]:
        syntax = uid.ExplicitVRLittleEndian
    return _Object(payload, sop_class, instance_uid(file), syntax)


def _store(association: Association, each: _Object, peer: Peer) -> Outcome:
    refusal = f"{peer} does not take {each.sop_class.name}"
    syntax = next((syntax for syntax in each.syntaxes if (each.sop_class, syntax) in association.accepted), None)
    if syntax is None:
        return Outcome(State.REFUSED, f"{refusal}.")
    try:
        data_set = each.encoded(syntax)
    except MALFORMED:
        return Outcome(State.REFUSED, f"{refusal} in {each.syntax.name}, and the object cannot be converted.")
    command: dict[int, int | str] = {link.OPERATION: link.C_STORE, link.PRIORITY: MEDIUM}
    response, _ = association.request(
        (each.sop_class, syntax), command | {link.SOP_INSTANCE: each.sop_instance}, data_set
    )
    return outcome_of(response.number(link.STATUS), peer)
