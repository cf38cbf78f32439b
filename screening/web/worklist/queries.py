"""The worklist's queries. Each reads a page's worth of an index, however many studies there are."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, time
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

from pydantic import Field, ModelWrapValidatorHandler, model_validator
from sqlalchemy import ColumnElement, Select, exists, func, literal, select, tuple_, union
from sqlalchemy.orm import Session, selectinload

from screening.eye.terms import READERS_GRADES, Grade
from screening.pathway.triage import places_of
from screening.patients.matching import has_id
from screening.reading.second_reading import left_to_a_third
from screening.settings import ResultKind, Settings
from screening.store.patient_tables import Camera, Patient
from screening.store.search import prefixes_of
from screening.store.tables import Delivery, Photograph, Revision, Study, StudyTerm
from screening.store.terms import DeliveryState, StudyState
from screening.store.visibility import Likely
from screening.web.auth.current_user import CurrentUser
from screening.web.fields import FormModel, Id, Line

PAGE_SIZE = 50
MOST_COUNTED = 1000
MOST_PREFIXES = 8
# If this many studies match a prefix, it is quicker to go through the studies in the list's order than to use its
# index.
COMMON = 3000
# A large programme has this many studies in a few weeks.
FEW_WEEKS = 8000
LAST_CHARACTER = "\U0010ffff"

Exact = Line | None
# The filters that name a patient or a study, and their columns.
EXACT = {
    "patient_id": Study.patient_id,
    "issuer": Study.issuer,
    "accession_number": Study.accession_number,
    "study_uid": Study.uid,
    "person_id": Study.person_id,
}


class Selection(FormModel):
    """Which studies to list. Those to read come by urgency and then by age. Others, and searches, come newest first."""

    search: Line = Field("", description="The start of each word of a name, patient ID or accession number.")
    patient_id: Exact = Field(None, description="The whole patient ID, in upper or lower case.")
    issuer: Exact = Field(None, description="With `patient_id`: its issuer.")
    accession_number: Exact = Field(None, description="The whole accession number.")
    study_uid: Exact = Field(None, description="The Study Instance UID.")
    person_id: Id | None = Field(None, description="The number of the patient's record.")
    state: StudyState | Literal["all"] | None = Field(
        None,
        description="Unread if left out, or all with a search or one of the filters above. "
        "Unread includes a signed study that a reader must look at again.",
    )
    grade: Grade | None = None
    camera: Line = ""
    site: Line = ""
    since: date | None = Field(None, description="The first day on which the photographs were taken.")
    until: date | None = Field(None, description="The last such day.")
    old: bool = Field(False, description="List the studies fetched from the archive instead. A search covers both.")
    after: Annotated[str, Field(pattern=r"^(\d{1,2}-\d{1,18})?$", description="From the previous page's `next`.")] = ""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_blank_identifiers(cls, values: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Refuse a blank identifier, which would otherwise be ignored, so that everyone's studies were listed."""
        for name in EXACT.keys() & values.keys():
            if not str(values[name]).strip():
                raise ValueError(f"{name} is blank, and so names no one")
        return validate(values)

    @property
    def looks_up(self) -> bool:
        """Whether it asks for certain patients, whose every study is then wanted."""
        return bool(self.search or any(getattr(self, name) for name in EXACT))

    @property
    def shown_state(self) -> StudyState | Literal["all"]:
        return self.state or ("all" if self.looks_up else StudyState.UNREAD)

    @property
    def by_urgency(self) -> bool:
        return self.shown_state is StudyState.UNREAD and not self.looks_up

    @property
    def is_filtered(self) -> bool:
        return any((self.looks_up, self.grade, self.camera, self.site, self.since, self.until))

    @property
    def to_read(self) -> "Selection":
        """The unread studies within its filters, apart from any search."""
        return Selection(**self.model_dump(include={"grade", "camera", "site", "since", "until", "old"}))

    def query(self, **changes: Any) -> str:
        """Write it as a URL's query, from the first page unless `after` is given."""
        values = self.model_dump(mode="json", exclude={"after"}) | changes
        return urlencode({name: value for name, value in values.items() if value})


class Sent(StrEnum):
    """Whether the PACS has a study's newest result."""

    YES = "sent"
    WAITING = "waiting"
    REFUSED = "refused"
    NO = "not sent"


def page(session: Session, selection: Selection, size: int = PAGE_SIZE) -> tuple[Sequence[Study], str | None]:
    """List a page of studies, and give the `after` of the next page if there is one."""
    studies = session.scalars(_studies(session, selection).options(selectinload(Study.patient)).limit(size + 1)).all()
    return studies[:size], f"{studies[size - 1].place or 0}-{studies[size - 1].id}" if len(studies) > size else None


def all_pages(current_user: CurrentUser, selection: Selection) -> Iterator[tuple[Sequence[Study], dict[int, Sent]]]:
    after: str | None = ""
    while after is not None:
        with current_user.read() as session:
            studies, after = page(session, selection.model_copy(update={"after": after}), 1000)
            sent = sent_to_pacs(session, current_user.store.settings, studies)
        yield studies, sent


def next_unread(session: Session, selection: Selection, passed: Collection[int], user_id: int) -> int | None:
    """Find the most urgent study within the filters, leaving out those `passed` and any left to a third reader."""
    unread = _studies(session, selection.to_read).with_only_columns(Study.id)
    return session.scalar(unread.where(Study.id.not_in(passed), ~left_to_a_third(user_id)).limit(1))


def unread_counts(session: Session, old: bool) -> dict[Grade, int]:
    """Count the unread studies of each grade, up to MOST_COUNTED."""
    return dict(zip(READERS_GRADES, session.execute(_unread_counts(old)).one(), strict=True))


@cache
def _unread_counts(old: bool) -> Select[*tuple[Any, ...]]:
    listed = select(Study.place).filter_by(backfill=old)
    of_each = (listed.where(Study.place.in_(places_of(grade))) for grade in READERS_GRADES)
    return select(*(count_up_to(each, MOST_COUNTED) for each in of_each))


def cameras(session: Session) -> Sequence[str]:
    return session.scalars(select(Camera.name).where(Camera.name != "").distinct().order_by(Camera.name)).all()


def sent_to_pacs(session: Session, settings: Settings, studies: Sequence[Study]) -> dict[int, Sent]:
    archives = {destination.name for destination in settings.all_destinations if destination.takes(ResultKind.SR)}
    rows = session.execute(
        select(Revision.study_id, Revision.number, Revision.built, Delivery.destination, Delivery.state)
        .outerjoin(Delivery, (Delivery.study_id == Revision.study_id) & (Delivery.revision_id == Revision.id))
        .where(Revision.study_id.in_([study.id for study in studies]))
    )
    states = defaultdict(set)
    for study_id, number, built, destination, state in rows:
        if destination in archives or (archives and not built):
            states[study_id, number].add(state if built else DeliveryState.WAITING)
    gravest_first = {
        DeliveryState.REFUSED: Sent.REFUSED,
        DeliveryState.WAITING: Sent.WAITING,
        DeliveryState.SENT: Sent.YES,
    }
    return {
        study.id: next(
            (sent for state, sent in gravest_first.items() if state in states[study.id, study.revision]), Sent.NO
        )
        for study in studies
    }


def count_up_to(query: Select[*tuple[Any, ...]], most: int) -> ColumnElement[int]:
    return select(func.count()).select_from(query.limit(most).subquery()).scalar_subquery()


def _studies(session: Session, selection: Selection) -> Select[Study]:
    query = select(Study).where(*_filters(selection))
    if selection.search:
        query = query.where(*matches(session, selection.search))
    if selection.since or selection.until:
        query = query.where(*_dates(session, selection))
    place, _, last = selection.after.partition("-")
    if selection.by_urgency:
        query = query.order_by(Study.place, Study.id)
        return query.where(tuple_(Study.place, Study.id) > (int(place), int(last))) if last else query
    query = query.order_by(Study.id.desc())
    return query.where(Study.id < int(last)) if last else query


def _filters(selection: Selection) -> Iterator[ColumnElement[bool]]:
    exact = {name: value for name in EXACT if (value := getattr(selection, name))}
    if "patient_id" in exact:
        # After a merge, a study is also found under the ID that its patient has now.
        patient_id, issuer = exact.pop("patient_id"), {"issuer": exact.pop("issuer")} if "issuer" in exact else {}
        records = select(Patient.id).where(has_id(patient_id)).filter_by(**issuer)
        spellings = union(select(literal(patient_id)), records.with_only_columns(Patient.patient_id))
        sent_so = select(Study.id).where(Study.patient_id.in_(spellings)).filter_by(**issuer)
        theirs = select(Study.id).where(Study.person_id.in_(records))
        yield Study.id.in_(sent_so.correlate(None).union(theirs.correlate(None)))
    if study_uid := exact.pop("study_uid", None):
        retakes = select(Photograph.study_id).filter_by(study_uid=study_uid)
        yield Study.id.in_(select(Study.id).filter_by(uid=study_uid).correlate(None).union(retakes))
    yield from (EXACT[name] == value for name, value in exact.items())
    if not selection.looks_up:
        yield Study.backfill == selection.old
    if selection.site:
        yield Study.site == selection.site
    if selection.shown_state is StudyState.UNREAD:
        grades = [selection.grade] if selection.grade else Grade
        yield Study.place.in_(sorted(place for grade in grades for place in places_of(grade)))
    else:
        if selection.shown_state != "all":
            yield Study.state == selection.shown_state
        if selection.grade:
            yield Study.rank == selection.grade.rank
    if selection.camera:
        yield Study.camera == selection.camera


def _dates(session: Session, selection: Selection) -> Iterator[ColumnElement[bool]]:
    """Filter by day. Studies are numbered as they come, so bounds on the number lead the list's own index to them."""
    start = datetime.combine(selection.since or date.min, time.min)
    end = datetime.combine(selection.until or date.max, time.max)
    yield Likely(taken := Study.taken_at.between(start, end))
    # The bounds are found over every site, so that the query needs only the index of days.
    ask = session.connection().execute
    ids = select(Study.id).where(taken).order_by(Study.taken_at).limit(FEW_WEEKS).subquery()
    count, first, last = ask(select(func.count(), func.min(ids.c.id), func.max(ids.c.id))).one()
    if count < FEW_WEEKS:
        yield Study.id.between(first or 0, last or 0)
    # Many studies soon fill a page, so only the list's start needs a bound. `+ 0` keeps a planner on the index of days.
    elif selection.by_urgency and selection.since:
        yield Study.id >= ask(select(func.min(Study.id + 0)).where(Study.taken_at >= start)).scalar_one()
    elif not selection.by_urgency and selection.until:
        yield Study.id <= ask(select(func.max(Study.id + 0)).where(Study.taken_at <= end)).scalar_one()


def matches(session: Session, search: str) -> Iterator[ColumnElement[bool]]:
    """Filter by search. The rarest prefix picks the candidates, and each of them is checked for the others."""
    prefixes = sorted(prefixes_of(search), key=len)[-MOST_PREFIXES:]
    if not prefixes:
        yield literal(False)
        return
    found = [
        select(StudyTerm.study_id).where(StudyTerm.term >= p, StudyTerm.term < p + LAST_CHARACTER) for p in prefixes
    ]
    counts = list(session.execute(select(*(count_up_to(studies, COMMON) for studies in found))).one())
    if min(counts) < COMMON:
        yield Study.id.in_(found.pop(counts.index(min(counts))))
    for studies in found:
        yield exists(studies.where(StudyTerm.study_id == Study.id))
