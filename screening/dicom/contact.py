"""Where letters about a patient go."""

from dataclasses import dataclass

# As much as the window of an envelope shows under a name.
ADDRESS_LINES, ADDRESS_LINE_LENGTH = 6, 64


@dataclass(frozen=True)
class Contact:
    """A patient's postal address, and their own doctor. An address is a tuple of lines. What is unknown is empty."""

    address: tuple[str, ...] = ()
    doctor: str = ""
    doctor_address: tuple[str, ...] = ()

    def as_update(self) -> "ContactUpdate":
        """Make an update that gives what is known here, and empties nothing."""
        return ContactUpdate(self.address or None, self.doctor or None, self.doctor_address or None)


@dataclass(frozen=True)
class ContactUpdate:
    """What a newer source says of a contact. None keeps a value, and an empty value removes it."""

    address: tuple[str, ...] | None = None
    doctor: str | None = None
    doctor_address: tuple[str, ...] | None = None

    def applied_to(self, known: Contact) -> Contact:
        """Give the contact after this update. Another doctor does not inherit the last one's address."""
        doctor = known.doctor if self.doctor is None else self.doctor
        kept = known.doctor_address if doctor == known.doctor else ()
        return Contact(
            known.address if self.address is None else self.address,
            doctor,
            kept if self.doctor_address is None else self.doctor_address,
        )
