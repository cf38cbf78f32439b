"""The real service between the stand-in camera and a stand-in PACS, on loopback and with a data folder of its own."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom import uid

from screening.batch.forwarding import send_files
from screening.demo.pacs import StandInPacs
from screening.errors import ScreeningError
from screening.network.peer import Peer
from screening.settings import Destination, Settings
from screening.store.database import Store
from screening.store.overview import read_overview
from screening.workers.service import listening, open_store
from screening.workers.supervisor import Workers

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Clinic:
    store: Store
    pacs: StandInPacs
    listener: Peer

    def screen(self, files: Sequence[Path], stopping: threading.Event) -> None:
        """Send the files, and wait until no job is left."""
        for sent in send_files(files, self.listener, self.store.settings):
            if not sent.taken:
                raise ScreeningError(f"{sent.path} was not taken. {sent.remark}")
        while busy := [lane for lane in read_overview(self.store.settings).lanes if lane.waiting]:
            if outages := [lane.outage for lane in busy if lane.outage]:
                raise ScreeningError(outages[0])
            if stopping.wait(POLL_SECONDS):
                raise ScreeningError("Stopped before the results came back.")


@contextmanager
def open_clinic(folder: Path, users: Settings) -> Iterator[Clinic]:
    """Start the demo's service. It takes only the networks from the user's settings, so it touches no real system."""
    with StandInPacs() as pacs:
        # Some DICOM tools cannot open a deflated file.
        pacs.syntaxes = [uid.ExplicitVRLittleEndian, uid.JPEGBaseline8Bit]
        settings = Settings(
            data_dir=folder,
            weights=users.weights,
            network=users.network,
            dicom_port=0,
            web_port=0,
            study_quiet_seconds=2,
            min_free_megabytes=0,
            destinations=(Destination(name="pacs", url=pacs.url, objects=("seg", "sr", "summary", "pdf")),),
            second_read_share=1,
            institution="Sample clinic",
            log_level="warning",
        )
        with open_store(settings) as store, Workers(settings), listening(store) as listener:
            yield Clinic(store, pacs, Peer.parse(f"dicom://{settings.ae_title}@127.0.0.1:{listener.port}"))
