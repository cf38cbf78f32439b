"""A file's assessment, from every one of its frames."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from screening.eye.assessment import Assessment
from screening.eye.photograph import DecodedPhotograph
from screening.eye.reasons import Code, because
from screening.eye.study import severity
from screening.eye.terms import Grade
from screening.photographs import DeclinedError, read_photograph
from screening.settings import Settings


def assess_file(
    source: Path | bytes,
    assess: Callable[[DecodedPhotograph], Assessment],
    prepare: Callable[[DecodedPhotograph], DecodedPhotograph] = lambda picture: picture,
) -> tuple[Assessment, DecodedPhotograph]:
    """Return the assessment and the picture of the gradable frame that has the gravest grade.

    The grade is never low if a frame cannot be decoded. Raises DeclinedError if the first frame cannot be decoded.
    """

    def read(frame: int, reduce: bool = True) -> DecodedPhotograph:
        return prepare(read_photograph(source, reduce=reduce, frame=frame))

    def assess_frame(picture: DecodedPhotograph, frame: int) -> Assessment:
        return assess(replace(picture, in_full=partial(read, frame, False)) if picture.reduction > 1 else picture)

    picture = read(0)
    found, unread = assess_frame(picture, 0), []
    for index in range(1, picture.frames):
        try:
            other = read(index)
        except DeclinedError:
            unread.append(because(Code.FRAME_NOT_EXAMINED, frame=index + 1))
            continue
        if severity(later := assess_frame(other, index)) < severity(found):
            found, picture = replace(later, frame=index + 1), other
    if unread and found.grade is Grade.LOW:
        return Assessment(Grade.UNGRADABLE, tuple(unread), found.model_version, found.eye, frame=found.frame), picture
    return replace(found, reason_codes=(*found.reason_codes, *unread)), picture


def calibrated(settings: Settings, camera: str, picture: DecodedPhotograph) -> DecodedPhotograph:
    """Add what the site's settings say of a picture's camera: its measured scale, and whether its view is inverted."""
    spacing = settings.spacing_of(camera, picture.width) or picture.spacing
    return replace(picture, spacing=spacing, inverted=picture.inverted or camera in settings.inverted_cameras)
