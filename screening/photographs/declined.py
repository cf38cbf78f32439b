"""Why a file is not graded."""

from screening.errors import ScreeningError


class DeclinedError(ScreeningError):
    """A file that is not graded.

    If it was `meant_as_photograph`, an eye is left unscreened. An angiogram, for example, was not.
    """

    def __init__(self, reason: str, meant_as_photograph: bool = True) -> None:
        super().__init__(reason)
        self.meant_as_photograph = meant_as_photograph


def damaged() -> DeclinedError:
    return DeclinedError("The picture's data is damaged. Send or export the photograph again.")


def cut_short() -> DeclinedError:
    return DeclinedError("The picture's data is cut short. Send or export the photograph again.")


def wrong_size() -> DeclinedError:
    return DeclinedError("The pixels are not of the size that the header gives. Send or export the photograph again.")


def grey() -> DeclinedError:
    return DeclinedError("This is a grey picture, not a colour fundus photograph.", meant_as_photograph=False)


def no_such_frame(frame: int) -> DeclinedError:
    return DeclinedError(f"The file has no frame {frame + 1}.")
