"""Testing a peer without sending it any result. Each probe says what works, or raises ScreeningError."""

from collections.abc import Mapping
from datetime import date

from screening.dicom.recoding import PLAIN_SYNTAXES
from screening.errors import ScreeningError
from screening.network import fhir, http
from screening.network.connections import open_connection
from screening.network.dicomweb import client as dicomweb
from screening.network.dimse.requestor import ECHO, accepted, associate, status_of
from screening.network.peer import Peer
from screening.network.query_retrieve import open_archive
from screening.network.statuses import SUCCESS
from screening.settings import Settings

A_DAY_WITHOUT_STUDIES = date(1900, 1, 1)


def probe_destination(peer: Peer, classes: Mapping[str, str], settings: Settings) -> str:
    """Try a destination. `classes` has the SOP class of each object that it is to get, by its name in the settings."""
    if peer.speaks_dimse:
        return _probe_dimse(peer, classes, settings)
    if peer.speaks_fhir:
        return fhir.probe(peer, settings)
    if peer.speaks_hl7:
        open_connection(peer, settings).close()
        return f"{peer} takes connections. HL7 has no test message, so none was sent."
    with dicomweb.connect(peer, settings) as client:
        response = dicomweb.post_nothing(client)
    if response.status_code not in http.ABOUT_THE_OBJECT and (fault := http.explain(response, peer)):
        raise ScreeningError(fault)
    return f"{peer} answers STOW-RS."


def probe_archive(peer: Peer, settings: Settings) -> str:
    with open_archive(peer, settings, on_file=lambda file: None) as archive:
        archive.find_studies(A_DAY_WITHOUT_STUDIES, "OP")
    return f"{peer} answers {'C-FIND and offers C-MOVE' if peer.speaks_dimse else 'QIDO-RS'}."


def _probe_dimse(peer: Peer, classes: Mapping[str, str], settings: Settings) -> str:
    contexts = [(sop_class, syntax) for sop_class in classes.values() for syntax in PLAIN_SYNTAXES]
    with associate(peer, contexts, settings) as association:
        taken = {sop_class for sop_class, _ in accepted(association)}
        if ECHO[0] in taken and (status := status_of(association.send_c_echo())) != SUCCESS:
            raise ScreeningError(f"{peer} fails C-ECHO (status {status:04X}). Check that it allows us.")
    if refused := [name for name, sop_class in classes.items() if sop_class not in taken]:
        raise ScreeningError(
            f"{peer} does not take {', '.join(refused)}. Allow {settings.ae_title} to store "
            f"{', '.join(classes[name] for name in refused)} there, or leave that out of this destination's objects."
        )
    return f"{peer} answers, and takes {', '.join(classes)}."
