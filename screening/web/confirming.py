"""Asking before an administrator's act: the page names all that it will touch, and afterwards says what it did."""

from collections.abc import Callable, Mapping
from typing import Annotated

from fastapi import Form, HTTPException, Response
from pydantic import BaseModel, Field
from sqlalchemy import event
from sqlalchemy.orm import Session

from screening.patients.acts import Act, acting
from screening.store.tables import Study
from screening.web.auth.current_user import CurrentUser
from screening.web.rendering import render

Shown = Annotated[str | None, Form()]
"""The digest of the effects that the page showed."""


class Effects(BaseModel):
    done: bool = Field(description="False in a dry run.")
    effects: list[str] = Field(description="The patients, photographs and signatures that it touches, in sentences.")


def _perform(
    current_user: CurrentUser, change: Callable[[Act], None], *, rehearse: bool, expected: str | None = None
) -> Act:
    actor = current_user.actor._replace(full_name=current_user.user.full_name)
    with acting(current_user.store, actor, rehearse=rehearse, expected=expected) as act:
        _keep_to_own_sites(current_user, act.session)
        change(act)
    if rehearse:
        current_user.audit_list(act.study_ids)
    return act


def _keep_to_own_sites(current_user: CurrentUser, session: Session) -> None:
    """Refuse, and so roll back, an act as soon as it reads another site's study: it might change or name it."""

    @event.listens_for(session, "loaded_as_persistent")
    def check(_: Session, row: object) -> None:
        if isinstance(row, Study) and current_user.sites is not None and row.site not in current_user.sites:
            raise HTTPException(403, "This reaches another site's studies. Ask an administrator of every site.")


def confirm_then(
    current_user: CurrentUser,
    change: Callable[[Act], None],
    shown: str | None,
    verb: str,
    fields: Mapping[str, object],
    back: str,
) -> Response:
    """Rehearse a change and ask, or make it if the form brings back the digest of what was `shown`."""
    act = _perform(current_user, change, rehearse=shown is None, expected=shown)
    return render(
        current_user.request, "confirm.html", act=act, done=shown is not None, verb=verb, fields=fields, back=back
    )


def effects_of(current_user: CurrentUser, change: Callable[[Act], None], dry_run: bool) -> Effects:
    """Make a change for a program, or only rehearse it."""
    return Effects(done=not dry_run, effects=_perform(current_user, change, rehearse=dry_run).effects)
