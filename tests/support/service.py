"""The service for tests: its steps run by hand in this process, or its commands running as programs."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from screening.settings import Settings
from tests.support.programs import free_port
from tests.support.servers import Server
from tests.support.store import open_store

# A revision's SEG, SR and summary cost several times as much as everything else that happens to a study.
FOLDERS_OF_RULES_AND_PAGES = ("orders", "pathway", "programme", "reading", "web")

IDENTIFIERS = {
    "PatientName": "Zzyzx^Quillon",
    "PatientID": "MRN8675309",
    "AccessionNumber": "ACC5550123",
    "PatientBirthDate": "19470812",
}


def identifiers_in(text, datasets):
    """Those of datasets made with `IDENTIFIERS`, and their UIDs."""
    uids = [dataset[f"{level}InstanceUID"].value for dataset in datasets for level in ("Study", "Series", "SOP")]
    return [each for each in ["Zzyzx", "Quillon", *IDENTIFIERS.values(), *uids] if each in text]


class Clinic:
    """A store whose steps run only on `drain`. Set `assess` to choose the grades; they are low until then."""

    def __init__(self, settings):
        from tests.support.assessments import assess_as

        self.store = open_store(settings)
        self.assess = assess_as("low")

    @property
    def settings(self):
        return self.store.settings

    def configure(self, **changes):
        import msgspec

        self.store.settings = msgspec.structs.replace(self.settings, **changes)

    def send(self, *datasets, release=True, sender="CAMERA"):
        """Receive datasets, or the bytes of files, as one association would. Returns the receipts."""
        from screening.dicom.instance import read_instance
        from screening.pipeline import receive
        from tests.support.dicom import encode

        files = [each if isinstance(each, bytes) else encode(each) for each in datasets]
        receipts = [receive.receive(self.store, read_instance(file), sender) for file in files]
        if release:
            receive.release(self.store, receipts)
        return receipts

    def screen(self, *datasets):
        """Send, and run every step. Returns the first dataset's study id."""
        study_id = self.send(*datasets)[0].study_id
        self.drain()
        return study_id

    def worker(self, step):
        from screening.store.terms import Step
        from screening.workers.handlers import handler_of
        from screening.workers.worker import Worker

        return Worker(self.store, handler_of(Step(step), self.settings, lambda _: self.assess))

    def run(self, *steps):
        """Run what is due now of these steps. Returns how many jobs ran."""
        workers = [self.worker(step) for step in steps]
        return sum(worker.drain(lane) for worker in workers for lane in worker.handler.lanes)

    def drain(self):
        """Let every wait pass once (quiet periods, leases and back-offs), and run every step."""
        for step in ("analyse", "report", "deliver"):
            self.pass_time(days=1)
            self.run(step)

    def pass_time(self, **duration):
        """Bring forward everything that is waiting for a time."""
        from sqlalchemy import select

        from screening.store.tables import Study
        from screening.store.work_tables import Job, Outage

        with self.store.write() as session:
            for column in (Job.due_at, Study.due_at, Study.released_at, Outage.retry_at):
                for row in session.scalars(select(column.class_).where(column.is_not(None))):
                    setattr(row, column.key, getattr(row, column.key) - timedelta(**duration))

    def study(self, study_id):
        """The study as it is now, with everything under it loaded."""
        from screening.store.tables import Study

        with self.store.read() as session:
            study = session.get_one(Study, study_id)
            for photograph in study.photographs:
                list(photograph.findings)
            for revision in study.revisions:
                list(revision.findings), list(revision.results), revision.review
            for delivery in study.deliveries:
                list(delivery.items), delivery.revision
            list(study.events), list(study.follow_ups), study.patient
        return study

    def history(self, study_id):
        return "\n".join(event.text for event in self.study(study_id).events)

    def act(self, change, *arguments, dry_run=False, **options):
        """Make an administrator's change, such as `withdrawal.withdraw`. Returns its effects as text."""
        from screening.patients.administration import administrative_change
        from screening.store.audit import Actor

        with administrative_change(self.store, Actor("administrator"), dry_run=dry_run) as act:
            change(act, *arguments, **options)
        return "\n".join(act.effects)


def pacs_for(request):
    """The stand-in PACS's URL, or None for a test of rules or pages that does not ask for the `pacs` fixture."""
    if request.path.parent.name in FOLDERS_OF_RULES_AND_PAGES and "pacs" not in request.fixturenames:
        return None
    return request.getfixturevalue("pacs").url


@pytest.fixture
def clinic(request, tmp_path):
    """On SQLite. See `pacs_for` for where it sends its results."""
    clinic = Clinic(Settings(data_dir=tmp_path / "data", pacs=pacs_for(request)))
    yield clinic
    clinic.store.close()


@pytest.fixture
def either_clinic(request, tmp_path, database_url):
    """As `clinic`, on each database in turn."""
    clinic = Clinic(Settings(data_dir=tmp_path / "data", pacs=pacs_for(request), database_url=database_url))
    yield clinic
    clinic.store.close()


def environment_of(**settings):
    return os.environ | {
        f"SCREENING_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


def screening(*arguments, **settings):
    """Run a command to its end, with these settings in its environment."""
    command = [sys.executable, "-m", "screening", *map(str, arguments)]
    return subprocess.run(command, env=environment_of(**settings), capture_output=True, text=True, timeout=300)


class Role(Server):
    """`screening serve`, `listen` or `worker` as a program. `port` is its DICOM port, and `log` has all it printed.

    With `assessor`, such as "tests.support.assessors:steady", that function stands in for the networks.
    """

    def __init__(self, folder, *arguments, assessor=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(folder)
        self.web_port = free_port()
        self.listens = arguments[0] != "worker"
        self.url = f"dicom://SCREENING@127.0.0.1:{self.port}"
        environment = environment_of(**{"dicom_port": self.port, "web_port": self.web_port} | settings)
        root = str(Path(__file__).parents[2])
        self.popen_options = {"env": environment | {"PYTHONPATH": root}}
        module = ["tests.support.assessors", assessor] if assessor else ["screening"]
        self.command = [sys.executable, "-m", *module, *arguments]

    def is_ready(self):
        return super().is_ready() if self.listens else self.is_analysing()

    def is_analysing(self):
        return b'"A worker is ready", "step": "analyse"' in self.log.read_bytes()[self.log_start :]
