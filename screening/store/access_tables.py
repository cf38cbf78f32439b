"""The tables of users, their credentials and the audit log. Secrets are stored only as hashes."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.store.columns import Flag, Json, Key, Stamp, Table, Words
from screening.store.terms import Role


class CredentialKind(StrEnum):
    SIGN_IN = "sign-in"  # a browser's cookie
    LINK = "link"  # chooses a password, once
    DEMO = "demo"  # a link that signs in with no password, made only for the demo's own database
    TOKEN = "token"  # the API, as its user
    SENDER = "sender"  # STOW-RS and nothing else


class User(Table):
    __tablename__ = "users"

    id: Mapped[Key]
    name: Mapped[str] = mapped_column(unique=True)
    full_name: Mapped[Words]
    role: Mapped[Role]
    password_hash: Mapped[str | None]
    disabled: Mapped[Flag]
    created_at: Mapped[Stamp]
    # The OpenID provider's issuer and its name for the user, or null for a local account.
    subject: Mapped[str | None] = mapped_column(index=True, unique=True)
    # The names of the user's sites, or null for every site.
    sites: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))


class Credential(Table):
    __tablename__ = "credentials"

    id: Mapped[Key]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[CredentialKind]
    label: Mapped[Words]
    created_at: Mapped[Stamp]
    expires_at: Mapped[datetime | None]
    # Narrows a token to some of its user's sites.
    sites: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class FailedSignIn(Table):
    __tablename__ = "failed_sign_ins"

    id: Mapped[Key]
    name_hash: Mapped[str]  # hashed because people type passwords into the wrong box
    address: Mapped[str]
    at: Mapped[Stamp]


class WebAddress(Table):
    """Where the worklist was last served, so that a command run elsewhere prints links that work."""

    __tablename__ = "web_address"

    url: Mapped[str] = mapped_column(primary_key=True)


class AuditEntry(Table):
    __tablename__ = "audit"
    __table_args__ = (Index(None, "user_name", "at"),)

    id: Mapped[Key]
    at: Mapped[Stamp] = mapped_column(index=True)
    user: Mapped[str] = mapped_column("user_name")
    address: Mapped[Words]
    action: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[Words]


class AuditedStudy(Table):
    """Links an audit entry to one of the studies that a list showed or an export held."""

    __tablename__ = "audited_studies"

    study_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(ForeignKey("audit.id"), primary_key=True)
