"""Assessing many files, on several cores and in order."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from screening.analysis.frames import assess_file, calibrated
from screening.cores import usable_cores
from screening.dicom.bounds import UnreadableError
from screening.dicom.instance import read_instance
from screening.errors import ScreeningError
from screening.eye.assessment import Assessment
from screening.eye.photograph import DecodedPhotograph
from screening.photographs import DeclinedError
from screening.photographs.in_memory import InMemory, from_memory
from screening.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")

# Decoders and networks release the interpreter's lock; past this many threads the rest waits on it.
MAX_THREADS = 8


class Assessor(Protocol):
    """The part of an Analyzer that is used here."""

    @property
    def model_version(self) -> str: ...

    def assess(self, photograph: DecodedPhotograph) -> Assessment: ...


@dataclass(frozen=True, eq=False)
class Assessed:
    """One file's result.

    `photograph` is None if the file could not be read. It holds megabytes of pixels, so do not keep many.
    """

    path: Path
    assessment: Assessment
    photograph: DecodedPhotograph | None = None


def assess_path(path: Path, analyzer: Assessor, settings: Settings | None = None) -> Assessed:
    """Assess a file. Raises ScreeningError only if the fault is not the file's, as when Triton is unavailable."""
    return _assessed(path, lambda: _assess_file(path, analyzer, settings), analyzer)


def assess_in_memory(picture: InMemory, name: str, analyzer: Assessor) -> Assessed:
    """Assess an array or a Pillow image, with `name` for its path."""
    return _assessed(Path(name), lambda: (analyzer.assess(read := from_memory(picture)), read), analyzer)


def _assessed(path: Path, work: Callable[[], tuple[Assessment, DecodedPhotograph]], analyzer: Assessor) -> Assessed:
    try:
        return Assessed(path, *work())
    except DeclinedError as error:
        reason, unreadable = str(error), error.meant_as_photograph
    except ScreeningError:
        raise
    except Exception as error:
        log.debug("The analysis of a photograph failed", exc_info=True)
        reason, unreadable = f"The analysis failed on this file ({type(error).__name__}).", True
    return Assessed(path, Assessment.declined(reason, unreadable=unreadable, model_version=analyzer.model_version))


def in_order(work: Callable[[T], R], items: Iterable[T], jobs: int | None = None) -> Iterator[R]:
    """Like `map` on `jobs` threads, running only a little ahead of the caller so that memory stays flat."""
    jobs = jobs or min(usable_cores(), MAX_THREADS)
    ahead: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(jobs)
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 2 * jobs:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _assess_file(path: Path, analyzer: Assessor, settings: Settings | None) -> tuple[Assessment, DecodedPhotograph]:
    try:
        if settings and (settings.calibrated_cameras or settings.inverted_cameras):
            return assess_file(path, analyzer.assess, partial(calibrated, settings, _camera_of(path)))
        return assess_file(path, analyzer.assess)
    except OSError as error:
        raise DeclinedError(f"The file cannot be opened: {error.strerror}.") from error


def _camera_of(path: Path) -> str:
    try:
        return read_instance(path).header.camera
    except UnreadableError:
        return ""
