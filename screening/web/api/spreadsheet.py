"""The worklist as a workbook, for people, and as CSV, for programs."""

import csv
import io
from collections.abc import Iterable, Iterator

from screening.store import audit
from screening.web.api.records import StudySummary
from screening.web.auth.current_user import CurrentUser
from screening.web.workbook import Workbook, workbook
from screening.web.worklist.queries import Selection, all_pages

COLUMNS = tuple(StudySummary.model_fields)


def worklist_workbook(current_user: CurrentUser, selection: Selection) -> Workbook:
    pages = _exported(current_user, selection, "exported a spreadsheet")
    rows = (study.model_dump().values() for page in pages for study in page)
    return workbook("studies", COLUMNS, rows)


def worklist_csv(current_user: CurrentUser, selection: Selection) -> Iterator[str]:
    # Without a byte order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _lines([COLUMNS])
    for page in _exported(current_user, selection, "exported CSV"):
        yield _lines(study.model_dump(mode="json").values() for study in page)


def _exported(current_user: CurrentUser, selection: Selection, action: str) -> Iterator[list[StudySummary]]:
    """Yield every page of the list, after adding its studies to the audit log. The entry quotes no name or ID."""
    filters = selection.to_read.query(state=selection.shown_state)
    with current_user.store.write() as session:
        entry = current_user.actor.did(
            session, action, detail=f"A search, {filters}" if selection.looks_up else filters
        )
    for studies, sent in all_pages(current_user, selection):
        with current_user.store.write() as session:
            audit.cover(session, entry, [study.id for study in studies])
        yield [StudySummary.of(study, sent[study.id]) for study in studies]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    """Quote a cell that starts like a formula, which a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
