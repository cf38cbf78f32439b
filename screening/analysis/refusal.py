"""Why the analysis gives no grade."""

from screening.eye.reasons import SENTENCES, Code
from screening.eye.terms import Grade

NO_COLOUR_FUNDUS = {Code.GREY, Code.TINTED, Code.SWAPPED_COLOURS, Code.NOT_A_FUNDUS, Code.SEVERAL_EYES, Code.PAGE}


class NotGradedError(Exception):
    """A photograph cannot be judged.

    `right_eye` is the logit that it shows a right eye, if a disc was seen. `inverted` means that it is upside down.
    """

    def __init__(self, code: Code, right_eye: float = 0, inverted: bool = False) -> None:
        super().__init__(SENTENCES[code])
        self.code, self.right_eye, self.inverted = code, right_eye, inverted

    @property
    def grade(self) -> Grade:
        return Grade.DECLINED if self.code in NO_COLOUR_FUNDUS else Grade.UNGRADABLE
