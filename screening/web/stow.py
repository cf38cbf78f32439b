"""Photographs in over DICOMweb."""

import os
from tempfile import SpooledTemporaryFile
from typing import IO

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from screening.dicom.limits import MEBIBYTE
from screening.errors import UnavailableError
from screening.network.dicomweb.stow import store_instances
from screening.pipeline.receive import receive, release
from screening.store.database import Store
from screening.web.auth.current_user import CurrentUser, Sender

# A body waits on disk, and only so many large ones are read into memory at once.
IN_MEMORY_BYTES = MEBIBYTE
LARGE_BYTES, LARGE_AT_ONCE = 16 * MEBIBYTE, 2

router = APIRouter(prefix="/dicom-web")
_large = CapacityLimiter(LARGE_AT_ONCE)


@router.post("/studies")
@router.post("/studies/{study_uid}")
async def store_over_the_web(current_user: Sender, request: Request, study_uid: str | None = None) -> Response:
    """Take a STOW-RS request, whose body is read only once the sender is known."""
    data_dir = current_user.store.settings.data_dir
    # The file has no name, so nothing of a patient's is left behind if the process is killed.
    with SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(data_dir) if os.access(data_dir, os.W_OK) else None) as body:
        async for chunk in request.stream():
            await to_thread.run_sync(_spool, current_user.store, body, chunk)
        limiter = _large if body.tell() > LARGE_BYTES else None
        return await to_thread.run_sync(_store, current_user, body, study_uid, limiter=limiter)


def _spool(store: Store, body: IO[bytes], chunk: bytes) -> None:
    """Add to a body. As it grows, check that it leaves the room that min_free_megabytes asks for."""
    if body.tell() % LARGE_BYTES + len(chunk) >= LARGE_BYTES and (problem := store.disk_problem()):
        raise UnavailableError(problem)
    try:
        body.write(chunk)
    except OSError as error:
        raise UnavailableError(f"A STOW-RS request cannot be kept on disk: {error.strerror}.") from error


def _store(current_user: CurrentUser, body: IO[bytes], study_uid: str | None) -> Response:
    content_type = current_user.request.headers.get("Content-Type", "")
    site = _site_of(current_user)
    stored = store_instances(
        content_type,
        body,
        lambda instance: receive(current_user.store, instance, current_user.user.name, site),
        study_uid,
    )
    release(current_user.store, stored.results)
    return JSONResponse(stored.body, stored.status, media_type="application/dicom+json")


def _site_of(current_user: CurrentUser) -> str:
    """Return the token's site or, if it has several, the one whose settings name its user as a sender."""
    named, allowed = current_user.store.settings.site_of(current_user.user.name), current_user.sites
    if allowed is None or named in allowed:
        return named
    if len(allowed) != 1:
        raise HTTPException(403, "This token does not say which site its photographs belong to. Make one for one site.")
    return min(allowed)
