"""Let one site's searches and cameras' lists pass over other sites' studies without reading their rows."""

from alembic import op

revision = "0010"
down_revision = "0009"

BY_CAMERA = ("camera", "backfill", "state", "rank", "id"), ("camera", "backfill", "id")


def upgrade() -> None:
    op.create_index("ix_studies_site_id", "studies", ["site", "id"])
    for columns in BY_CAMERA:
        op.drop_index(name := f"ix_studies_{'_'.join(columns)}", "studies")
        op.create_index(f"{name}_site", "studies", [*columns, "site"])
