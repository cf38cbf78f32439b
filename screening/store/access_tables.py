"""Who may use the worklist, and what they did there. Secrets are stored as hashes only."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from screening.store.columns import Flag, Key, Stamp, Table, Words
from screening.store.terms import Role


class CredentialKind(StrEnum):
    SIGN_IN = "sign-in"  # a browser's cookie
    LINK = "link"  # signs in once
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


class Credential(Table):
    __tablename__ = "credentials"

    id: Mapped[Key]
    digest: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[CredentialKind]
    label: Mapped[Words]
    created_at: Mapped[Stamp]
    used_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class Attempt(Table):
    """A try at signing in, counted against `key`."""

    __tablename__ = "attempts"
    __table_args__ = (Index(None, "key", "at"),)

    id: Mapped[Key]
    key: Mapped[str]
    at: Mapped[Stamp]


class AuditEntry(Table):
    __tablename__ = "audit"
    __table_args__ = (Index(None, "user_name", "at"),)
    __table_args__ = (Index(None, "user_name", "id"),)

    id: Mapped[Key]
    at: Mapped[Stamp] = mapped_column(index=True)
    user_name: Mapped[str]
    address: Mapped[Words]
    verb: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[Words]
