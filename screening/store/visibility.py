"""Which rows someone who belongs to some sites may see. Every query for a page, the API or an export passes here."""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, event, exists
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import LoaderCriteriaOption, ORMExecuteState, Session, with_loader_criteria
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from screening.store.access_tables import AuditedStudy, AuditEntry
from screening.store.columns import Table
from screening.store.order_tables import Order
from screening.store.patient_tables import Patient
from screening.store.tables import Study, StudyTerm


class Likely(FunctionElement[bool]):
    """A condition that many rows meet. SQLite keeps no statistics, and would prefer its index to a narrower one."""

    inherit_cache = True


@compiles(Likely)
def _compile_likely(condition: Likely, compiler: SQLCompiler, **options: Any) -> str:
    hint = "likely" if compiler.dialect.name == "sqlite" else ""
    return f"{hint}({compiler.process(condition.clauses, **options)})"


def limit_to(session: Session, sites: frozenset[str] | None) -> None:
    """Make each query of this session, with its joins and subqueries, find only the rows of these sites."""

    def add_criteria(query: ORMExecuteState) -> None:
        # Rows that are reached from a row take its query's criteria with them.
        if sites is not None and query.is_select and not (query.is_column_load or query.is_relationship_load):
            query.statement = query.statement.options(*visible_rows(sites))

    event.listen(session, "do_orm_execute", add_criteria)


@lru_cache(64)
def visible_rows(sites: frozenset[str]) -> tuple[LoaderCriteriaOption, ...]:
    """Return each table's filter. A row is visible if its site, or its study's site, is one of these.

    A patient is also visible at each site where they have a study or an order.
    """
    names, studies = sorted(sites), Study.__table__.alias()

    def has_study(*joined: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(studies.c.site.in_(names), *joined).correlate_except(studies, covered)

    covered = AuditedStudy.__table__.alias()
    rules: dict[type[Table], ColumnElement[bool]] = {}
    for table in (mapper.class_ for mapper in Table.registry.mappers):
        if hasattr(table, "site"):
            rules[table] = Likely(table.site.in_(names))
        elif hasattr(table, "study_id"):
            rules[table] = has_study(studies.c.id == table.study_id)
    rules[Patient] |= has_study(studies.c.person_id == Patient.id) | has_study(studies.c.filed_under_id == Patient.id)
    orders = Order.__table__.alias()
    ordered = exists().where(orders.c.person_id == Patient.id, Likely(orders.c.site.in_(names)))
    rules[Patient] |= ordered.correlate_except(orders)
    rules[AuditEntry] |= has_study(studies.c.id == covered.c.study_id, covered.c.entry_id == AuditEntry.id)
    # Terms only narrow a query for studies, and checking each would slow a search.
    del rules[StudyTerm]
    return tuple(with_loader_criteria(table, rule, include_aliases=True) for table, rule in rules.items())
