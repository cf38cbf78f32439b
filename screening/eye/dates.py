"""Which dates of a visit or a birth are possible, given that cameras lose their clocks and people mistype."""

from datetime import date, datetime, timedelta

from screening.errors import ScreeningError

EARLIEST_BIRTH = date(1880, 1, 1)
# A camera that has lost its clock starts again in 1970, 1980 or 2000.
EARLIEST_PHOTOGRAPH = datetime.fromisoformat("2001-01-01")
# A camera in another time zone is ahead of the server by less than this.
TIME_ZONES = timedelta(days=1)


def is_impossible(camera_time: datetime, arrival: datetime, born: date | None) -> bool:
    """Return whether a camera's time is after the arrival, before the birth, or too early for a digital photograph.

    Any other old date may be that of an old study. Both times are local, with no time zone.
    """
    before_birth = born is not None and camera_time.date() < born <= arrival.date()
    return before_birth or not EARLIEST_PHOTOGRAPH <= camera_time <= arrival + TIME_ZONES


def check_birth_date(born: date | None, today: date) -> None:
    if born and not EARLIEST_BIRTH <= born <= today:
        raise ScreeningError(f"The birth date is in the future, or before {EARLIEST_BIRTH.year}.")


def age_on(day: date, born: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))
