"""Finding the earlier photograph that each eye is compared with, and laying its disc over the new one."""

import math
from dataclasses import dataclass
from datetime import date

from sqlalchemy.orm import Session

from screening.eye.assessment import Assessment
from screening.eye.progression import CHANGES
from screening.eye.study import Circumstances, StudyVerdict
from screening.eye.terms import Eye
from screening.store.tables import Photograph


@dataclass(frozen=True)
class Earlier:
    photograph: Photograph
    found: Assessment
    day: date

    def placed_over(self, found: Assessment) -> dict[str, object]:
        """Give the SVG attributes that lay it over another photograph, with the discs' centres and areas the same."""
        assert found.nerve_head and self.found.nerve_head and self.photograph.width and self.photograph.height
        own, other = self.found.nerve_head.disc, found.nerve_head.disc
        scale = math.sqrt(other.area / own.area)
        x, y = (there - scale * here for here, there in zip(own.centroid, other.centroid, strict=True))
        rectangle = {"x": x, "y": y, "width": scale * self.photograph.width, "height": scale * self.photograph.height}
        turn = "rotate(180 {:.2f} {:.2f})".format(*other.centroid) if found.inverted != self.found.inverted else None
        return {"transform": turn, **{name: round(value, 2) for name, value in rectangle.items()}}


def earlier_photographs(session: Session, known: Circumstances, verdict: StudyVerdict) -> dict[Eye, Earlier]:
    """Find each eye's earlier photograph: from the visit since which its cup changed, or else the last one kept."""
    grown = {(each.eye, each.values.get("day")) for each in verdict.reason_codes if each.code in CHANGES}
    chosen: dict[Eye, Earlier] = {}
    for each in sorted(known.earlier, key=lambda each: (each.eye, str(each.day)) not in grown):
        photograph = None if each.eye in chosen else session.get(Photograph, each.photograph)
        finding = photograph.finding if photograph and photograph.counts and photograph.has_pixels else None
        if photograph and finding and finding.assessment.nerve_head:
            chosen[each.eye] = Earlier(photograph, finding.assessment, each.day)
    return chosen
