"""Making a JPEG of a photograph for a browser, in a process that can be ended if its decoder hangs."""

import faulthandler
import io
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

from PIL import Image

from screening.photographs.reading import read_photograph

Decoded = TypeVar("Decoded")


def within(timeout: float, decode: Callable[..., Decoded], *arguments: object) -> Decoded:
    """Call a decoder, and end the process if that takes longer than `timeout` seconds."""
    faulthandler.dump_traceback_later(timeout, exit=True)
    try:
        return decode(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()


def as_jpeg(content: bytes, frame: int) -> bytes:
    """Encode one frame of a file, at full size."""
    pixels = read_photograph(content, reduce=False, frame=frame).pixels
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=92, subsampling="4:4:4")
    return jpeg.getvalue()


def follow_parent() -> None:
    """Make this process end with its parent, even one that is killed, and leave Ctrl-C to the parent."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
