"""Counts of rows by state. The database's own triggers keep them, so reading them costs the same at any size.

A trigger adds a row of +1 or -1 and never updates one, because a shared row would make every transaction wait for every
other. `fold` replaces those rows by their sums from time to time.
"""

from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from screening.store.work_tables import Count

# Each counted table, and the column that divides its states further.
DETAIL_OF = {"studies": "grade", "photographs": None, "deliveries": "destination"}
MOST_UNFOLDED = 200
FOLDING_LOCK = 0x666F6C64

_INTO = "INSERT INTO counts (subject, state, detail, change)"
_SUMS = "SELECT subject, state, detail, sum(change) FROM {} GROUP BY 1, 2, 3 HAVING sum(change) <> 0"


def start_counting(connection: Connection) -> None:
    """Make the triggers, and count from scratch. It follows every migration, since rebuilding a table drops them."""
    triggers = _postgresql_triggers if connection.dialect.name == "postgresql" else _sqlite_triggers
    statements = [statement for table in DETAIL_OF for statement in triggers(table)]
    statements.append("DELETE FROM counts")
    statements += [f"{_INTO} SELECT {_key(table, table)}, count(*) FROM {table} GROUP BY 2, 3" for table in DETAIL_OF]
    for statement in statements:
        connection.exec_driver_sql(statement)


def fold(connection: Connection) -> None:
    """Replace many rows by their sums, which changes no count."""
    if connection.execute(select(func.count()).select_from(Count)).scalar_one() <= MOST_UNFOLDED:
        return
    if connection.dialect.name == "sqlite":
        last = connection.scalar(select(func.max(Count.id)))
        connection.exec_driver_sql(f"{_INTO} {_SUMS.format('counts')}")
        connection.exec_driver_sql("DELETE FROM counts WHERE id <= ?", (last,))
    elif connection.scalar(select(func.pg_try_advisory_xact_lock(FOLDING_LOCK))):
        # One statement, since other transactions may commit rows between two.
        connection.exec_driver_sql(f"WITH gone AS (DELETE FROM counts RETURNING *) {_INTO} {_SUMS.format('gone')}")


def _key(table: str, row: str) -> str:
    detail = DETAIL_OF[table]
    return f"'{table}', {row}.state, " + (f"coalesce({row}.{detail}, '')" if detail else "CAST('' AS text)")


def _events(table: str) -> Iterator[tuple[str, str, str]]:
    """Yield each event on the table, with the condition for counting it and the statement that counts it."""
    old, new = _key(table, "OLD"), _key(table, "NEW")
    yield "INSERT", "true", f"{_INTO} VALUES ({new}, 1)"
    yield "DELETE", "true", f"{_INTO} VALUES ({old}, -1)"
    yield "UPDATE", f"({old}) <> ({new})", f"{_INTO} VALUES ({old}, -1), ({new}, 1)"


def _sqlite_triggers(table: str) -> Iterator[str]:
    for event, condition, statement in _events(table):
        name = f"count_{table}_{event.lower()}"
        yield f"DROP TRIGGER IF EXISTS {name}"
        yield f"CREATE TRIGGER {name} AFTER {event} ON {table} WHEN {condition} BEGIN {statement}; END"


def _postgresql_triggers(table: str) -> Iterator[str]:
    for event, condition, statement in _events(table):
        name = f"count_{table}_{event.lower()}"
        body = f"BEGIN IF {condition} THEN {statement}; END IF; RETURN NULL; END"
        yield f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $${body}$$"
        yield f"DROP TRIGGER IF EXISTS {name} ON {table}"
        yield f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()"
