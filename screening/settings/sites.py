"""The settings of a programme's sites, and those that each site can set for itself."""

import re
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from screening.eye.terms import ReadersGrade
from screening.settings.checks import Probability, require
from screening.settings.peers import Destination, PeerSettings

MAIN_SITE = "main"
"""A sender belongs to this site unless another names it."""

Days = Annotated[int, Meta(ge=0, le=3660)]
Grades = tuple[ReadersGrade, ...]


class Site(Struct, frozen=True, kw_only=True):
    """One practice. A field that is None takes the service's setting of the same name."""

    name: str
    senders: tuple[str, ...] = ()
    issuer: str = ""
    sends_to: tuple[str, ...] = ()

    institution: str | None = None
    letterhead: tuple[str, ...] | None = None
    referral_address: tuple[str, ...] | None = None
    emergency_referral_days: Days | None = None
    urgent_referral_days: Days | None = None
    referral_days: Days | None = None
    urgent_retake_days: Days | None = None
    retake_days: Days | None = None
    rescreen_days: Days | None = None
    second_read_share: Probability | None = None
    second_read_grades: Grades | None = None
    order_modalities: tuple[str, ...] | None = None
    order_codes: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        require(bool(re.fullmatch(r"[\w-]{1,40}", self.name)), "a site's name is one word of up to 40 letters")


class SiteSettings(PeerSettings, frozen=True, kw_only=True):
    sites: tuple[Site, ...] = ()

    institution: str = ""
    letterhead: tuple[str, ...] = ()
    referral_address: tuple[str, ...] = ()
    emergency_referral_days: Days = 1
    urgent_referral_days: Days = 14
    referral_days: Days = 91
    urgent_retake_days: Days = 7
    retake_days: Days = 14
    rescreen_days: Days = 730
    second_read_share: Probability = 0
    second_read_grades: Grades = ()
    order_modalities: tuple[str, ...] = ("OP",)
    order_codes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [site.name for site in self.sites]
        senders = [sender for site in self.sites for sender in site.senders]
        destinations = [destination.name for destination in self.all_destinations]
        for site in self.sites:
            require(names.count(site.name) == 1, f"two sites are named {site.name}")
            for sender in site.senders:
                require(senders.count(sender) == 1, f"the sender {sender} is listed twice under sites")
            for name in site.sends_to:
                require(name in destinations, f"site {site.name} sends to {name}, and no destination has that name")

    @property
    def site_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((MAIN_SITE, *(site.name for site in self.sites))))

    @property
    def reads_twice(self) -> bool:
        """Whether any site sends studies to a second reader."""
        anywhere = any(site.second_read_share or site.second_read_grades for site in self.sites)
        return anywhere or bool(self.second_read_share or self.second_read_grades)

    def site(self, name: str) -> Site:
        return next((site for site in self.sites if site.name == name), None) or Site(name=name)

    def site_of(self, sender: str) -> str:
        return next((site.name for site in self.sites if sender in site.senders), MAIN_SITE)

    def at(self, site: str) -> Self:
        """Give the settings as they hold at one site."""
        own = msgspec.structs.asdict(self.site(site))
        changes = {name: value for name, value in own.items() if value is not None and name in self.__struct_fields__}
        return msgspec.structs.replace(self, **changes) if changes else self

    def destinations_of(self, site: str) -> tuple[Destination, ...]:
        """List where a site's results go: the destinations that it names, and those that no site names."""
        elsewhere = {name for each in self.sites for name in each.sends_to} - set(self.site(site).sends_to)
        return tuple(destination for destination in self.all_destinations if destination.name not in elsewhere)
