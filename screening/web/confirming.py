"""Asking before an administrative change: the page names all that it will touch, and afterwards says what it did."""

from collections.abc import Callable, Mapping
from typing import Annotated

from fastapi import Form, HTTPException, Response
from pydantic import BaseModel, Field
from sqlalchemy import event
from sqlalchemy.orm import Session

from screening.patients.administration import AdministrativeChange, administrative_change
from screening.store.tables import Study
from screening.web.auth.current_user import CurrentUser
from screening.web.rendering import render

Shown = Annotated[str | None, Form()]
"""The digest of the effects that the page showed."""


class Effects(BaseModel):
    done: bool = Field(description="False in a dry run.")
    effects: list[str] = Field(description="The patients, photographs and signatures that it touches, in sentences.")


def _perform(
    current_user: CurrentUser,
    operation: Callable[[AdministrativeChange], None],
    *,
    dry_run: bool,
    expected: str | None = None,
) -> AdministrativeChange:
    actor = current_user.actor._replace(full_name=current_user.user.full_name)
    with administrative_change(current_user.store, actor, dry_run=dry_run, expected=expected) as change:
        _keep_to_own_sites(current_user, change.session)
        operation(change)
    if dry_run:
        current_user.audit_list(change.study_ids)
    return change


def _keep_to_own_sites(current_user: CurrentUser, session: Session) -> None:
    """Refuse, and so roll back, a change as soon as it reads another site's study: it might change or name it."""

    @event.listens_for(session, "loaded_as_persistent")
    def check(_: Session, row: object) -> None:
        if isinstance(row, Study) and current_user.sites is not None and row.site not in current_user.sites:
            raise HTTPException(403, "This reaches another site's studies. Ask an administrator of every site.")


def confirm_then(
    current_user: CurrentUser,
    operation: Callable[[AdministrativeChange], None],
    shown: str | None,
    verb: str,
    fields: Mapping[str, object],
    back: str,
) -> Response:
    """Try a change as a dry run and ask, or make it if the form brings back the digest of what was `shown`."""
    change = _perform(current_user, operation, dry_run=shown is None, expected=shown)
    return render(
        current_user.request, "confirm.html", change=change, done=shown is not None, verb=verb, fields=fields, back=back
    )


def effects_of(current_user: CurrentUser, operation: Callable[[AdministrativeChange], None], dry_run: bool) -> Effects:
    """Make a change for a program, or only list its effects."""
    return Effects(done=not dry_run, effects=_perform(current_user, operation, dry_run=dry_run).effects)
