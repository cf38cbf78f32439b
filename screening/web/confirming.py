"""Asking before an administrator's act: the page names all that it will touch, and afterwards says what it did."""

from collections.abc import Callable, Mapping
from typing import Annotated

from fastapi import Form, HTTPException, Response
from pydantic import BaseModel, Field
from sqlalchemy import event
from sqlalchemy.orm import Session

from screening.patients.acts import Act, acting
from screening.store.tables import Study
from screening.web.auth.visitor import Visitor
from screening.web.rendering import render

Shown = Annotated[str | None, Form()]
"""The digest of the effects that the page showed."""


class Effects(BaseModel):
    done: bool = Field(description="False in a dry run.")
    effects: list[str] = Field(description="The patients, photographs and signatures that it touches, in sentences.")


def _perform(visitor: Visitor, change: Callable[[Act], None], *, rehearse: bool, expected: str | None = None) -> Act:
    actor = visitor.actor._replace(full_name=visitor.user.full_name)
    with acting(visitor.store, actor, rehearse=rehearse, expected=expected) as act:
        _keep_to_own_sites(visitor, act.session)
        change(act)
    if rehearse:
        visitor.audit_list(act.study_ids)
    return act


def _keep_to_own_sites(visitor: Visitor, session: Session) -> None:
    """Refuse, and so roll back, an act as soon as it reads another site's study: it might change or name it."""

    @event.listens_for(session, "loaded_as_persistent")
    def check(_: Session, row: object) -> None:
        if isinstance(row, Study) and visitor.sites is not None and row.site not in visitor.sites:
            raise HTTPException(403, "This reaches another site's studies. Ask an administrator of every site.")


def confirm_then(
    visitor: Visitor,
    change: Callable[[Act], None],
    shown: str | None,
    verb: str,
    fields: Mapping[str, object],
    back: str,
) -> Response:
    """Rehearse a change and ask, or make it if the form brings back the digest of what was `shown`."""
    act = _perform(visitor, change, rehearse=shown is None, expected=shown)
    return render(visitor.request, "confirm.html", act=act, done=shown is not None, verb=verb, fields=fields, back=back)


def effects_of(visitor: Visitor, change: Callable[[Act], None], dry_run: bool) -> Effects:
    """Make a change for a program, or only rehearse it."""
    return Effects(done=not dry_run, effects=_perform(visitor, change, rehearse=dry_run).effects)
