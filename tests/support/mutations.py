"""Seeded damage to valid input, and a way to read it in a process whose memory and time are capped.

`python -m tests.support.mutations SEED COUNT` reads that many damaged files, and `... FILE...` reads those files.
Either prints what came of each; a crash, a hang or an unexpected exception ends it with a failure.
"""

import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

MEMORY_CAP = 2**30
SECONDS_CAP = 5
EXTREMES = (b"\0\0", b"\xff\xff", b"\x7f\xff", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xfe\xff\0\xe0", b"SQ", b"UN", b"\\")


def mutated(data, rng):
    """Half the changes fall among the headers, where they do most."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4, 16))):
        at = rng.randrange(min(len(data), rng.choice((1600, len(data)))) + 1)
        span = rng.choice((1, 2, 4, 64))
        match rng.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + span]
            case 2:
                data[at:at] = data[at : at + span]
            case 3 | 4 | 5:
                extreme = rng.choice(EXTREMES)
                data[at : at + len(extreme)] = extreme
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def under_caps(*arguments):
    """What this module prints when run with these arguments, as lines."""
    command = [sys.executable, "-X", "faulthandler", "-m", __name__, *map(str, arguments)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=3000)
    assert run.returncode == 0, run.stdout[-300:] + run.stderr[-3000:]
    return run.stdout.splitlines()


def _mutants(seed, count):
    from unittest.mock import patch

    from tests.support.dicom import picture_bytes, sample_pixels
    from tests.support.encodings import ENCODINGS, in_encoding

    pixels, rng = sample_pixels(48), random.Random(seed)
    with patch("pydicom.uid.generate_uid", lambda: f"2.25.{rng.getrandbits(120)}"):
        originals = [in_encoding(name, pixels) for name in ENCODINGS]
    pictures = [picture_bytes(pixels, form) for form in ("JPEG", "PNG", "TIFF")]
    pictures += [picture_bytes(pixels, "TIFF", compression=way) for way in ("tiff_lzw", "jpeg")]
    return (mutated(rng.choice(originals + 4 * pictures), rng) for _ in range(count))


def _read(source):
    from contextlib import suppress

    from screening.dicom.bounds import UnreadableError
    from screening.dicom.files import read_dataset
    from screening.dicom.instance import read_instance
    from screening.photographs import DeclinedError, read_photograph

    with suppress(UnreadableError):
        header = read_instance(source).header
        assert all(
            "\0" not in value and value.encode() is not None for value in vars(header).values() if type(value) is str
        )
        str(read_dataset(source))
    try:
        photograph = read_photograph(source)
    except DeclinedError as error:
        return str(error)
    assert photograph.pixels.shape == (photograph.height, photograph.width, 3) or photograph.reduction > 1
    return "read"


def _main(arguments):
    sources = _mutants(*map(int, arguments)) if arguments[0].isdigit() else map(Path, arguments)
    _read(b"\xff\xd8\xff")
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY_CAP, -1))
    for source in sources:
        signal.setitimer(signal.ITIMER_PROF, SECONDS_CAP)
        print(_read(source), flush=True)


if __name__ == "__main__":
    _main(sys.argv[1:])
