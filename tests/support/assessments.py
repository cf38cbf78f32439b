"""Assessments of the sample photograph (a left eye) and its mirror image (a right eye), made without the networks."""

from screening.eye.assessment import Assessment, Interval, Intervals
from screening.eye.grades import grade_photograph
from screening.eye.measures import measure
from screening.eye.outline import NerveHead, Outline
from screening.eye.reasons import Code, because
from screening.eye.terms import Eye, Floors, Grade, Thresholds

SAMPLE_SIZE = (1411, 1411)
MODEL_VERSION = "test-1"
THRESHOLDS = Thresholds(suspect_probability=0.2, high_probability=0.6, disagreement=0.15)
CDR_AND_PROBABILITY = {Grade.LOW: (0.38, 0.02), Grade.SUSPECT: (0.64, 0.3), Grade.HIGH: (0.82, 0.9)}


def nerve_head(cdr=0.38, eye="L", size=SAMPLE_SIZE):
    """The sample's disc, scaled to `size`, with a cup of that vertical CDR. A CDR of 0 gives no cup."""
    disc = Outline.ellipse((215, 650), 190, 210)
    cup = Outline.ellipse((215 + 22 * (1 - cdr), 650 - 6 * (1 - cdr)), 190 * cdr, 210 * cdr)

    def placed(outline):
        points = (SAMPLE_SIZE[0], 0) + outline.array * (-1, 1) if eye == "R" else outline.array
        return Outline.from_array(points * size / SAMPLE_SIZE)

    return NerveHead(placed(disc), placed(cup) if cdr else None)


def assessment(grade="low", eye="L", cdr=None, size=SAMPLE_SIZE, *, spacing=None, in_doubt=False, unreadable=False):
    """Graded by the real rules, so a `cdr` past a floor raises `grade`."""
    grade, eye = Grade(grade), eye and Eye(eye)
    if grade is Grade.UNGRADABLE:
        return Assessment(grade, (because(Code.BLURRED),), MODEL_VERSION, eye)
    if grade is Grade.DECLINED:
        reason = "The file is cut short." if unreadable else "This is an angiogram, not a colour photograph."
        return Assessment.declined(reason, eye, unreadable=unreadable, model_version=MODEL_VERSION)

    usual_cdr, probability = CDR_AND_PROBABILITY[grade]
    head = nerve_head(usual_cdr if cdr is None else cdr, eye, size)
    measures = measure(head, None if in_doubt else eye, spacing)
    verdict = grade_photograph(measures, probability, THRESHOLDS, Floors())
    ratios = measures.vertical_cdr, measures.horizontal_cdr, measures.cup_area_ratio
    return Assessment(
        grade=verdict.grade,
        reason_codes=verdict.reason_codes + (because(Code.EYE_IN_DOUBT),) * in_doubt,
        model_version=MODEL_VERSION,
        eye=eye,
        eye_in_doubt=in_doubt,
        nerve_head=head,
        measures=measures,
        intervals=Intervals(*(Interval(max(ratio - 0.06, 0), min(ratio + 0.06, 1)) for ratio in ratios)),
        glaucoma_probability=probability,
        prevalence=0.1,
    )


def assess_as(grade="low"):
    """A stand-in for `Analyzer.assess`. `grade` is one for all, or one for each eye: {"R": "high", ...}."""

    def assess(photograph):
        chosen = grade[photograph.eye] if isinstance(grade, dict) else grade
        size = photograph.width, photograph.height
        return assessment(chosen, photograph.eye, size=size, spacing=photograph.spacing)

    return assess
