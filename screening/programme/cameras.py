"""Telling a site's cameras apart, so that each has its own figures, charts and threshold."""

from sqlalchemy import bindparam, select, text, update
from sqlalchemy.orm import Session

from screening.dicom.header import Header
from screening.store.patient_tables import Camera

# The sender waits on these, so they are built once.
_ADD_SITE = text("INSERT INTO sites (name) VALUES (:site) ON CONFLICT DO NOTHING")
_ADD_CAMERA = text("INSERT INTO cameras (site, name, device) VALUES (:site, :name, :device) ON CONFLICT DO NOTHING")
_DEVICE = select(Camera.device).where(Camera.site == bindparam("site"), Camera.name == bindparam("name"))


def device_of(header: Header, sender: str, uploaded: bool) -> str:
    """Return what tells a camera from others of the same name: its serial number or, failing all else, its sender."""
    if header.serial_number:
        return f"serial {header.serial_number}"
    return "" if header.has_station_name or uploaded else f"from {sender}"


def enrol_camera(session: Session, site: str, name: str, device: str) -> str:
    """Add a camera if it is new, and return its name in the record.

    The first device to send under a name keeps that name, and with it any setting that names it.
    """
    connection, camera = session.connection(), {"site": site, "name": name, "device": device}
    known = connection.scalar(_DEVICE, camera)
    if known is None:
        connection.execute(_ADD_SITE, camera)
        connection.execute(_ADD_CAMERA, camera)
    elif device and not known:
        connection.execute(update(Camera).filter_by(site=site, name=name, device="").values(device=device))
    if not device or device == (known or connection.scalar(_DEVICE, camera)):
        return name
    return enrol_camera(session, site, f"{name} ({device})".strip(), device)
