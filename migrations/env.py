"""Alembic's entry point. The service passes its connection; the `alembic` command uses the settings' database."""

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from screening.settings import load_settings
from screening.store.database import open_engine
from screening.store.schema import metadata


def render_item(kind: str, item: object, _: object) -> str | bool:
    """Write a column of one of our types as the plain type that stores it, so that no script imports the tables."""
    return f"sa.{item.impl_instance!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


def migrate(connection: Connection) -> None:
    def check_constraints(**_: object) -> None:
        """Run the checks that a script deferred. PostgreSQL will not let the next one alter a table until then."""
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")

    options = {"render_item": render_item, "render_as_batch": True, "on_version_apply": check_constraints}
    context.configure(connection, target_metadata=metadata, **options)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with open_engine(load_settings()).begin() as own:
        migrate(own)
