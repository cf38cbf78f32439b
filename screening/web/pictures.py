"""Photographs, in a form that a browser can show."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from screening.errors import ScreeningError
from screening.photographs.declined import DeclinedError
from screening.store import audit
from screening.store.files import DamagedFileError
from screening.store.tables import Photograph
from screening.web.auth.current_user import CurrentUser, Reader
from screening.web.decoding import decoder_of
from screening.web.fields import Id
from screening.web.rows import find

router = APIRouter()
Frame = Annotated[
    int, Query(ge=0, lt=2**31, description="Of a file with several, from 0. An assessment counts from 1.")
]


class Jpeg(Response):
    media_type = "image/jpeg"


@router.get("/api/photographs/{photograph_id}/picture", response_class=Jpeg)
def get_a_photograph(current_user: Reader, photograph_id: Id, frame: Frame = 0) -> Response:
    """Gives the whole photograph as a JPEG, in the pixel grid of its outlines."""
    photograph = _find(current_user, photograph_id)
    if not (photograph.file and photograph.has_pixels):
        raise HTTPException(404, "The picture is not kept here. Open the study in the PACS.")
    try:
        jpeg = decoder_of(current_user.request).jpeg_of(photograph.file, frame)
    except (DamagedFileError, DeclinedError) as error:
        raise HTTPException(404, f"{error} Open the study in the PACS.") from error
    current_user.audit(audit.VIEWED, photograph.study_id)
    return Jpeg(jpeg)


@router.get("/photographs/{photograph_id}/close-up", include_in_schema=False)
def close_up(current_user: Reader, photograph_id: Id) -> Response:
    """Give the disc's thumbnail, or a placeholder if there is none."""
    photograph = _find(current_user, photograph_id)
    if photograph.close_up_file:
        with suppress(DamagedFileError):
            jpeg = current_user.store.files.read(photograph.close_up_file)
            current_user.audit_list([photograph.study_id], audit.SAW_A_PICTURE)
            return Jpeg(jpeg)
    return RedirectResponse("/static/no-picture.svg", 303)


def prepare(current_user: CurrentUser, frames: Iterable[tuple[str, int]]) -> None:
    """Decode these frames in advance. A fault is ignored here, and reported when the picture is requested."""
    for file, frame in frames:
        with suppress(ScreeningError):
            decoder_of(current_user.request).jpeg_of(file, frame)


def _find(current_user: CurrentUser, photograph_id: int) -> Photograph:
    with current_user.read() as session:
        return find(session, Photograph, photograph_id)
