"""`screening analyze` for each photograph, and how long commands take to start."""

import json
import statistics
import subprocess
import sys
import time
from itertools import cycle, islice

from benchmarks.figures import Figure
from benchmarks.processes import cpu_seconds
from screening.errors import ScreeningError
from tests.support.dicom import encode, photograph, picture_bytes
from tests.support.encodings import in_encoding
from tests.support.service import environment_of

SCREENING = [sys.executable, "-m", "screening"]
WARM_UP, TIMED, AHEAD = 6, 30, 4
GOAL = 100
ENCODINGS = {"JPEG-LS": "JPEG-LS", "lossless JPEG 2000": "JPEG 2000"}


def analyze_figures(photographs, baseline, folder):
    def milliseconds(files, timed=TIMED):
        return 1000 * _cpu_for_each(files, folder, timed)

    usual = photographs.at(4)
    for label, files in (("a file as it is", photographs.own_files), ("a 4-megapixel JPEG", _jpegs(usual))):
        if files:
            cost = milliseconds(files)
            yield Figure(f"CPU for {label}", cost, "ms", at_most=1000 * baseline / GOAL)
            yield Figure("The baseline over that", 1000 * baseline / cost, "times", at_least=GOAL)
    yield Figure("CPU for a 12-megapixel JPEG", milliseconds(_jpegs(photographs.at(12))), "ms")
    uncompressed = [encode(photograph(pixels, ImageLaterality=None)) for pixels in usual]
    yield Figure("CPU for 4 megapixels of uncompressed DICOM", milliseconds(uncompressed), "ms")
    for label, name in ENCODINGS.items():
        files = [in_encoding(name, pixels) for pixels in usual[:2]]
        yield Figure(f"CPU for 4 megapixels of {label}", milliseconds(files, timed=TIMED // 3), "ms")


def start_figures(photographs, folder):
    (path := folder / "one.jpg").write_bytes(_jpegs(photographs.at(4))[0])
    environment = environment_of(data_dir=folder / "status")
    subprocess.run([*SCREENING, "migrate"], env=environment, capture_output=True, check=True)
    for argument, target in (("--help", 0.3), ("status", 1)):
        seconds = statistics.median(_seconds([*SCREENING, argument], environment) for _ in range(9))
        yield Figure(f"screening {argument}", seconds, "s", at_most=target)
    seconds = statistics.median(_seconds([*SCREENING, "analyze", "--json", path], environment) for _ in range(5))
    yield Figure("One photograph from a cold start", seconds, "s", at_most=1.5)


def _jpegs(pictures):
    return [picture_bytes(pixels, quality=95, subsampling="4:2:2") for pixels in pictures]


def _cpu_for_each(files, folder, timed):
    """CPU time for each file, read between two lines of output, which leaves out starting and stopping."""
    paths = [folder / f"{index}.photograph" for index in range(WARM_UP + timed + AHEAD)]
    for path, content in zip(paths, cycle(files)):
        path.write_bytes(content)
    command = [*SCREENING, "analyze", "--json", "--jobs", "1", *paths]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        list(islice(process.stdout, WARM_UP))
        start = cpu_seconds(process.pid)
        results = [json.loads(line) for line in islice(process.stdout, timed)]
        seconds = cpu_seconds(process.pid) - start
        process.kill()
    if sum(result["vertical_cdr"] is not None for result in results) < timed * 3 / 4:
        raise ScreeningError("Too few of these photographs were graded for their time to mean anything.")
    return seconds / timed


def _seconds(command, environment):
    start = time.perf_counter()
    finished = subprocess.run(command, env=environment, capture_output=True, check=False)
    # `status` prints, but exits with 1, when no service is running.
    if not finished.stdout and finished.returncode:
        raise ScreeningError(finished.stderr.decode())
    return time.perf_counter() - start
