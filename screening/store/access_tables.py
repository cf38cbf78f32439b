"""Who may use the worklist, and what they did there. Secrets are stored as hashes only."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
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
    secret_hash: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[CredentialKind]
    label: Mapped[Words]
    created_at: Mapped[Stamp]
    expires_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class FailedSignIn(Table):
    __tablename__ = "failed_sign_ins"

    id: Mapped[Key]
    name_hash: Mapped[str]  # hashed because people type passwords into the wrong box
    address: Mapped[str]
    at: Mapped[Stamp]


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
