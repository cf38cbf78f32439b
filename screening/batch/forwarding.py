"""Sending DICOM files to a listener as a camera would: an association for each study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from screening.dicom.bounds import UnreadableError
from screening.dicom.files import parse
from screening.dicom.header import Header
from screening.dicom.instance import read_header
from screening.errors import UnavailableError
from screening.network.peer import Peer
from screening.network.sending import SendOutcome, State, send
from screening.settings import Settings

# A study is held in memory while it is sent, and an association has room for 128 presentation contexts.
MAX_FILES_AT_ONCE = 40


@dataclass(frozen=True)
class SentFile:
    """What became of one file. `remark` says why it was not taken or, if it was, why it will not be graded."""

    path: Path
    taken: bool
    remark: str | None


def send_files(paths: Sequence[Path], peer: Peer, settings: Settings) -> Iterator[SentFile]:
    """Send each study's files. Raises UnavailableError at the first outage, since the rest would fare no better."""
    studies: dict[str, dict[Path, str | None]] = {}
    for path in paths:
        try:
            header = _read_whole(path)
        except OSError as error:
            yield SentFile(path, False, f"The file cannot be opened: {error.strerror}.")
        except UnreadableError as error:
            yield SentFile(path, False, str(error))
        else:
            studies.setdefault(header.study_uid, {})[path] = header.reason
    for study in studies.values():
        for start in range(0, len(study), MAX_FILES_AT_ONCE):
            some = list(study)[start : start + MAX_FILES_AT_ONCE]
            for path, outcome in zip(some, send(peer, [path.read_bytes() for path in some], settings), strict=True):
                yield _sent(path, outcome, study[path])


def _read_whole(path: Path) -> Header:
    file = parse(path)
    if file.cut_short:
        raise UnreadableError("The file is cut short. Export it again.")
    return read_header(file)


def _sent(path: Path, outcome: SendOutcome, not_graded: str | None) -> SentFile:
    if outcome.state is State.OUTAGE:
        raise UnavailableError(outcome.detail)
    return SentFile(path, outcome.state is State.TAKEN, outcome.detail or not_graded)
