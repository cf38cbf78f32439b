"""The service beside a real Orthanc, set up as docs/connecting.md says."""

import json
import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from pathlib import Path

from pydicom import uid

from screening.network.dimse.storage_scp import Listener
from screening.network.peer import Peer
from screening.network.query_retrieve import open_archive
from screening.network.sending import State, send
from screening.settings import Settings
from screening.store.overview import read_overview
from tests.support.dicom import encode, photograph, sample_pixels, two_eyes
from tests.support.orthanc import Orthanc, isolated
from tests.support.programs import free_port, is_listening, require_program, wait_until
from tests.support.service import Role, screening

GUIDE = (Path(__file__).parents[2] / "docs/connecting.md").read_text()
DIMSE_RULE, WEB_RULE = re.findall(r"```lua\n(.*?)```", GUIDE, re.DOTALL)
DIMSE_OPTIONS, WEB_OPTIONS = re.findall(r"```json\n(.*?)```", GUIDE, re.DOTALL)
PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage
RESULTS = {uid.SegmentationStorage: 2, uid.ComprehensiveSRStorage: 1, uid.SecondaryCaptureImageStorage: 1}
DCMRECV_PROFILE = """
[[TransferSyntaxes]]
[Plain]
TransferSyntax1 = LittleEndianExplicit
TransferSyntax2 = LittleEndianImplicit
[[PresentationContexts]]
[Reports]
PresentationContext1 = VerificationSOPClass\\Plain
PresentationContext2 = ComprehensiveSRStorage\\Plain
[[Profiles]]
[Reports]
PresentationContexts = Reports
"""


def for_everything(rule):
    return re.sub(r"if tags.* then", "if true then", rule)


def other_modality(**attributes):
    return encode(photograph(sample_pixels(64), SOPClassUID=uid.CTImageStorage, Modality="CT", **attributes))


class Site:
    """Settings that the service and its commands share."""

    def __init__(self, folder):
        self.folder = folder
        self.settings = {"data_dir": folder / "data", "dicom_port": free_port(), "web_port": free_port()}
        self.known = json.loads(DIMSE_OPTIONS.replace("10.0.4.9", "127.0.0.1").replace("11112", str(self.port)))

    @property
    def port(self):
        return self.settings["dicom_port"]

    @contextmanager
    def serving(self, **settings):
        self.settings |= settings
        role = Role(self.folder / "serve", "serve", assessor="tests.support.assessors:steady", **self.settings)
        role.port = self.port
        with role:
            wait_until(lambda: "Worklist:" in role.log.read_text() and len(self.status()["processes"]) >= 4)
            yield

    def run(self, *arguments, **settings):
        return screening(*arguments, **self.settings | settings)

    def status(self):
        return asdict(read_overview(Settings(data_dir=self.settings["data_dir"], pacs=self.settings["pacs"])))


def check_round_trip(site, orthanc, camera_url):
    files = [*map(encode, two_eyes(400)), other_modality()]
    assert {outcome.state for outcome in send(Peer.parse(camera_url), files, Settings())} == {State.TAKEN}

    def settled():
        status = site.status()
        idle = not any(lane["waiting"] for lane in status["lanes"])
        return idle and sum(status["received"].values()) >= 7 and status

    status = wait_until(settled)
    assert status["received"] == {"stored": 2, "other modality": 1, "own result": 4}
    assert (status["photographs"], status["deliveries"]) == ({"assessed": 2}, {"pacs": {"sent": 1}})
    assert Counter(each.SOPClassUID for each in orthanc.datasets) == RESULTS | {PHOTOGRAPH: 2, uid.CTImageStorage: 1}
    assert len(orthanc.request("GET", "studies").json()) == 2
    wait_until(lambda: {job["State"] for job in orthanc.request("GET", "jobs?expand").json()} == {"Success"})
    doctor = site.run("doctor")
    assert doctor.returncode == 0, doctor.stdout
    assert re.search(r"ok +To pacs.*\nok +Archive.*\nok +Service", doctor.stdout), doctor.stdout
    assert orthanc.count == 7


@isolated
def test_orthanc_routes_everything_by_dimse_and_gets_the_results_without_a_loop(tmp_path):
    site = Site(tmp_path)
    with (
        Orthanc(tmp_path / "orthanc", for_everything(DIMSE_RULE), **site.known) as orthanc,
        site.serving(pacs=orthanc.url, allowed_senders="ORTHANC@127.0.0.1"),
    ):
        check_round_trip(site, orthanc, orthanc.url)


@isolated
def test_orthanc_routes_everything_by_dicomweb_and_gets_the_results_without_a_loop(tmp_path):
    site = Site(tmp_path)
    site.run("migrate")
    site.run("user", "add", "admin", "--full-name", "Sample Administrator", "--role", "administrator")
    token = site.run("token", "add", "admin", "--send-only").stdout.strip()
    address = f"http://127.0.0.1:{site.settings['web_port']}"
    options = json.loads(WEB_OPTIONS.replace("https://10.0.4.9:8080", address).replace("TOKEN", token))
    with (
        Orthanc(tmp_path / "orthanc", for_everything(WEB_RULE), **options) as orthanc,
        site.serving(pacs=orthanc.web_url),
    ):
        check_round_trip(site, orthanc, orthanc.web_url)


def old_study(day, time="093000"):
    study = two_eyes(200, StudyDate=day, StudyTime=time, PatientID=f"SAMPLE-{day}-{time}")
    shared = {key: study[0].get(key) for key in ("StudyInstanceUID", "StudyDate", "StudyTime", "PatientID")}
    return [*map(encode, study), other_modality(**shared)]


@isolated
def test_backfill_fetches_only_the_photographs_of_the_range_and_resumes_by_either_protocol(tmp_path):
    site = Site(tmp_path)
    with Orthanc(tmp_path / "orthanc", **site.known) as orthanc, site.serving(pacs=orthanc.url):
        for day in ("20250131", "20250201", "20250203", "20250204", "20250205"):
            orthanc.store(*old_study(day))
        orthanc.store(other_modality(StudyDate="20250202"))
        held = orthanc.count

        february = "backfill", "--from", "2025-02-01", "--to"
        assert "2 OP or XC studies in 3 days; 2 to fetch" in site.run(*february, "2025-02-03", "--dry-run").stdout
        assert "2 fetched. Nothing is sent" in site.run(*february, "2025-02-03").stdout
        by_web = site.run(*february, "2025-02-04", "--send-results", archive=orthanc.web_url)
        assert "3 OP or XC studies in 4 days; 1 to fetch.\n1 fetched" in by_web.stdout, by_web.stderr

        wait_until(lambda: (now := site.status())["studies"] == {"unread": 3} and "sent" in now["deliveries"]["pacs"])
        assert site.status()["deliveries"] == {"pacs": {"sent": 1}}
        assert set(wait_until(lambda: site.status()["received"])) == {"stored"}
        assert orthanc.count == held + 4

        stranger = site.run(*february, "2025-02-05", ae_title="STRANGER")
        assert stranger.returncode == 1
        assert "STRANGER" in stranger.stderr


@isolated
def test_a_capped_search_loses_no_study_however_its_time_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("screening.network.query_retrieve.SUSPICIOUS_COUNT", 3)
    times = ["00", "06", "0730", "0900", "1159", "115959.9", "12", "1200", "1330", "150000", "1800", "2359"]
    with Orthanc(tmp_path, LimitFindResults=3, **Site(tmp_path).known) as orthanc:
        for number, time in enumerate(times):
            study = {"StudyInstanceUID": f"1.2.{number}", "StudyDate": "20250201", "StudyTime": time}
            orthanc.store(encode(photograph(sample_pixels(64), **study)))
        with open_archive(Peer.parse(orthanc.url), Settings(), print) as archive:
            found = archive.find_studies(date(2025, 2, 1), "OP")
    assert {times[int(study.split(".")[2])] for study in found} == set(times)


@isolated
def test_orthanc_named_by_its_title_alone_hears_its_storage_commitment(tmp_path):
    site = Site(tmp_path)
    (name,) = site.known["DicomModalities"]
    with Orthanc(tmp_path, **site.known) as orthanc:
        settings = Settings(dicom_port=site.port, pacs=orthanc.url, commitment_cameras=("ORTHANC",))
        with Listener(settings, print, print, set):
            request = {"DicomInstances": [[PHOTOGRAPH, "1.2.3"]]}
            path = orthanc.request("POST", f"modalities/{name}/storage-commitment", json=request).json()["Path"]
            wait_until(lambda: orthanc.request("GET", path.lstrip("/")).json()["Status"] == "Success")


@isolated
def test_dcmrecv_refuses_a_rejection_note_for_good_and_still_takes_results(tmp_path):
    """DCMTK's dcmrecv rejects a whole association if it takes none of its contexts. That is no outage."""
    (tmp_path / "profile.cfg").write_text(DCMRECV_PROFILE)
    port, program = free_port(), require_program("dcmrecv", "dcmtk")
    classes = uid.KeyObjectSelectionDocumentStorage, uid.ComprehensiveSRStorage
    note, report = (encode(photograph(sample_pixels(64), SOPClassUID=each)) for each in classes)
    with subprocess.Popen([program, "-xf", "profile.cfg", "Reports", str(port)], cwd=tmp_path) as pacs:
        try:
            wait_until(lambda: is_listening(port))
            peer = Peer.parse(f"dicom://DCMRECV@127.0.0.1:{port}")
            outcomes = [send(peer, [each], Settings())[0] for each in (note, report)]
        finally:
            pacs.terminate()
    assert [outcome.state for outcome in outcomes] == [State.REFUSED, State.TAKEN]
