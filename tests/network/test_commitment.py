"""Storage commitment, with pynetdicom as the camera."""

import queue
import threading

import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, evt

from screening.errors import UnavailableError
from screening.network.dimse.commitment import STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE
from screening.operations.doctor import CheckStatus, examine
from screening.settings import Settings
from tests.support.listening import listening
from tests.support.programs import wait_until


class Camera:
    def __init__(self, syntax=uid.ImplicitVRLittleEndian):
        self.ae, self.reports = AE("CAMERA"), queue.Queue()
        self.ae.add_requested_context(STORAGE_COMMITMENT, syntax)
        self.ae.add_supported_context(STORAGE_COMMITMENT, syntax, scu_role=False, scp_role=True)
        self.handlers = [(evt.EVT_N_EVENT_REPORT, self.hear)]

    def hear(self, event):
        report = event.event_information
        safe = [each.ReferencedSOPInstanceUID for each in report.get("ReferencedSOPSequence", [])]
        failed = {each.ReferencedSOPInstanceUID: each.FailureReason for each in report.get("FailedSOPSequence", [])}
        self.reports.put((report.TransactionUID, event.event_type, safe, failed))
        return 0, None

    def ask(self, port, *instances):
        """Returns the association, still open, and the status."""
        request = Dataset()
        request.TransactionUID, request.ReferencedSOPSequence = "1.9", [Dataset() for _ in instances]
        for item, instance in zip(request.ReferencedSOPSequence, instances, strict=True):
            item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = uid.VLPhotographicImageStorage, instance
        association = self.ae.associate("127.0.0.1", port, evt_handlers=self.handlers)
        return association, association.send_n_action(request, 1, STORAGE_COMMITMENT, WELL_KNOWN_INSTANCE)[0].Status


def away(uids):
    raise UnavailableError("The files are away.")


@pytest.mark.parametrize(
    ("safe_among", "report"),
    [
        (set, (1, ["1.1", "1.2"], {})),
        (lambda uids: {"1.1"}, (2, ["1.1"], {"1.2": 0x0112})),
        (away, (2, [], {"1.1": 0x0213, "1.2": 0x0213})),
    ],
)
def test_a_camera_hears_on_its_own_association_what_is_safe(safe_among, report):
    camera = Camera()
    with listening(safe_among, commitment_cameras=("CAMERA",)) as inbox:
        association, status = camera.ask(inbox.port, "1.1", "1.2")
        assert (status, camera.reports.get(timeout=60)) == (0, ("1.9", *report))
        association.abort()


def test_a_camera_with_an_address_is_called_back():
    camera = Camera(uid.ExplicitVRLittleEndian)
    server = camera.ae.start_server(("127.0.0.1", 0), block=False, evt_handlers=camera.handlers)
    camera.handlers = []
    with listening(set, commitment_cameras=(f"dicom://CAMERA@127.0.0.1:{server.server_address[1]}",)) as inbox:
        camera.ask(inbox.port, "1.1")[0].release()
        assert camera.reports.get(timeout=60) == ("1.9", 1, ["1.1"], {})
    camera.ae.shutdown()


def test_a_request_about_nothing_is_refused():
    with listening(set, commitment_cameras=("CAMERA",)) as inbox:
        association, status = Camera().ask(inbox.port)
        association.release()
    assert status == 0x0115


def test_a_camera_that_does_not_wait_for_its_report_is_named_in_the_log_and_by_doctor(caplog):
    leaving = threading.Event()
    with listening(lambda uids: leaving.wait(60) and uids, commitment_cameras=("CAMERA",)) as inbox:
        Camera().ask(inbox.port, "1.1")[0].abort()
        leaving.set()
        wait_until(lambda: "dicom://CAMERA@host:port" in caplog.text)
    (note,) = (each for each in examine(Settings(commitment_cameras=("CAMERA",))) if each.subject == "Commitment")
    assert (note.verdict, "dicom://CAMERA@host:port" in note.text) == (CheckStatus.NOTE, True)
