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

    def updated(self, newer: "Contact") -> "Contact":
        """Take what a newer source gives, and keep the rest. Another doctor does not inherit the last one's address."""
        same_doctor = newer.doctor in ("", self.doctor)
        doctor_address = newer.doctor_address or (self.doctor_address if same_doctor else ())
        return Contact(newer.address or self.address, newer.doctor or self.doctor, doctor_address)
