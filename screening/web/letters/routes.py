"""The routes that print letters as one PDF, and the page and API with which a site changes their wording."""

import base64
import json
from collections.abc import Iterator, Mapping
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse, StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import delete

from screening.errors import ScreeningError, StaleError
from screening.pathway.letters.printing import MOST_LETTERS, Choice, Printing, posting_for, templates_of, why_none
from screening.pathway.letters.rules import Letter, Recipient
from screening.pathway.letters.wording import LONGEST_TEMPLATE, PLACEHOLDERS, checked, shipped_template
from screening.pipeline.building import study_result
from screening.reports.filing import with_demographics
from screening.reports.result import StudyResult
from screening.store.database import lock_names
from screening.store.programme_tables import LetterTemplate
from screening.store.tables import FollowUp, Revision
from screening.web.api.routes import Pdf
from screening.web.auth.current_user import Administrator, CurrentUser, FrontDesk
from screening.web.decoding import decoder_of
from screening.web.fields import Id, Line
from screening.web.front_desk import queries
from screening.web.front_desk.queries import Listing
from screening.web.rendering import render
from screening.web.rows import find
from screening.web.versions import Version, version_of

router = APIRouter(prefix="/letters")
api = APIRouter(prefix="/api/letters")
CAUSES_NAMED = 3


class LetterBatch(BaseModel, extra="forbid"):
    follow_ups: list[Id] = Field([], max_length=MOST_LETTERS, description="Their numbers.")
    listing: Listing | None = Field(
        None, description="Instead, the first 200 on this list that have a letter to print."
    )
    recipient: Recipient | None = Field(None, description="Only the letters to patients, or only those to doctors.")


class Wording(BaseModel, extra="forbid"):
    text: str | None = Field(max_length=2 * LONGEST_TEMPLATE, description="Null goes back to the shipped wording.")


@api.post("", response_class=Pdf)
def print_letters(current_user: FrontDesk, batch: LetterBatch) -> Response:
    """Gives one PDF with a letter to each follow-up's patient and, for a referral, one to the hospital.

    A rescreen that is due within eight weeks gets a recall. A referral that was closed unseen gets a letter to the
    patient and one to their doctor.
    """
    printing, _ = _printing(current_user, batch)
    list(printing)
    return Pdf(printing.finish(current_user.user.full_name, current_user.actor))


@router.post("")
def print_with_progress(current_user: FrontDesk, batch: LetterBatch) -> Response:
    """Answer with a line of JSON for each follow-up that is done, and a last one that holds the PDF or a problem."""
    printing, waiting = _printing(current_user, batch)

    def lines() -> Iterator[Mapping[str, object]]:
        try:
            yield from ({"done": done, "of": len(printing.follow_up_ids)} for done in printing)
            pdf = base64.b64encode(printing.finish(current_user.user.full_name, current_user.actor)).decode()
            yield {"pdf": pdf, "detail": _remark(len(printing.follow_up_ids), waiting)}
        except ScreeningError as error:
            yield {"detail": str(error)}

    # The second header asks a reverse proxy to pass each line on as it comes.
    headers = {"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}
    return StreamingResponse((json.dumps(line) + "\n" for line in lines()), headers=headers)


@router.get("")
def templates_page(current_user: Administrator, site: Line = "", saved: Letter | None = None) -> Response:
    return _templates_page(
        current_user, current_user.site_named(site or "".join(current_user.own_sites[:1])), saved=saved
    )


@router.post("/templates/{letter}")
def word_from_the_page(
    current_user: Administrator,
    letter: Letter,
    site: Annotated[Line, Form()],
    text: Annotated[str, Form()] = "",
    reset: Annotated[bool, Form()] = False,
    version: Version = "",
) -> Response:
    site = current_user.site_named(site)
    try:
        _word(current_user, site, letter, None if reset else text, version)
    except ScreeningError as error:
        return _templates_page(
            current_user, site, 409 if isinstance(error, StaleError) else 422, refused=(letter, text, str(error))
        )
    return RedirectResponse(f"/letters?site={site}&saved={letter}#{letter}", 303)


@api.get("/templates")
def list_templates(current_user: Administrator, site: Line = "") -> dict[Letter, str]:
    """Gives an administrator the wording of each of a site's letters."""
    with current_user.read() as session:
        return templates_of(session, current_user.site_named(site))


@api.put("/templates/{letter}")
def word_a_letter(current_user: Administrator, letter: Letter, wording: Wording, site: Line = "") -> dict[Letter, str]:
    """Lets an administrator change the wording of one of a site's letters."""
    _word(current_user, current_user.site_named(site), letter, wording.text)
    return list_templates(current_user, site)


def _printing(current_user: CurrentUser, batch: LetterBatch) -> tuple[Printing, list[str]]:
    """Choose the follow-ups to print, and say why any letter is withheld. A named one with no letter is refused."""
    if bool(batch.follow_ups) == bool(batch.listing):
        raise HTTPException(422, "Give either follow_ups or a listing.")
    choice, store = Choice(batch.recipient, only_pending=batch.listing is not None), current_user.store
    ready: dict[int, None] = {}
    causes = []
    # The rules count the patient's visits at every site.
    with current_user.read() as own, store.read() as session:
        named = [find(own, FollowUp, each).id for each in batch.follow_ups]
        for each in queries.with_letters_to_print(own, batch.listing) if batch.listing else named:
            posting = posting_for(session, store.settings, find(session, FollowUp, each), choice)
            if posting.letters.printable:
                ready[posting.follow_up.id] = None
            elif named:
                raise StaleError(why_none(posting))
            if posting.letters.withheld:
                causes.append(posting.letters.withheld)
            if len(ready) == MOST_LETTERS:
                break
    if not ready:
        raise StaleError(next(iter(causes), "Everyone on this list has had their letter."))

    def report_of(revision: Revision) -> StudyResult:
        """Give the report that goes with a referral, under the same demographics as its letter."""
        result = study_result(store, revision, decoder_of(current_user.request).run)
        with_demographics(result.header, revision.study.current_demographics)
        return result

    return Printing(store, list(ready), choice, report_of), causes


def _remark(printed: int, waiting: list[str]) -> str:
    """Say who on the list is still without a letter."""
    more = [f"A batch holds {MOST_LETTERS}, so print again for the rest."] * (printed == MOST_LETTERS)
    return " ".join(more + ([f"Held back: {len(waiting):,}.", *waiting[:CAUSES_NAMED]] if waiting else []))


def _word(current_user: CurrentUser, site: str, letter: Letter, text: str | None, version: str | None = None) -> None:
    with current_user.store.write() as session:
        lock_names(session, "letter templates")
        if version not in (None, version_of(templates_of(session, site)[letter])):
            raise StaleError(
                "Someone else changed this wording after the page was opened, so yours was not saved. "
                "Open the page in another tab to read theirs. Saving again replaces it."
            )
        text = None if text is None else checked(text)
        session.execute(delete(LetterTemplate).filter_by(site=site, letter=letter.value))
        if text not in (None, shipped_template(letter).strip()):
            session.add(LetterTemplate(site=site, letter=letter.value, text=text))
        current_user.did(session, "changed a letter's wording", detail=f"{letter}, for site {site}")


def _templates_page(
    current_user: CurrentUser,
    site: str,
    status: int = 200,
    saved: Letter | None = None,
    refused: tuple[Letter, str, str] | None = None,
) -> Response:
    with current_user.read() as session:
        templates = templates_of(session, site)
    return render(
        current_user.request,
        "letters.html",
        status,
        site=site,
        templates=templates,
        versions={letter: version_of(text) for letter, text in templates.items()},
        shipped={letter: shipped_template(letter) for letter in Letter},
        placeholders=PLACEHOLDERS,
        saved=saved,
        refused=refused,
    )
