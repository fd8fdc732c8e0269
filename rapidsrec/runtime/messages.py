"""Messages go to the logger "rapidsrec". Until a program sets logging up, they reach stderr."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

LOGGER = logging.getLogger("rapidsrec")
if LOGGER.level == logging.NOTSET:
    LOGGER.setLevel(logging.INFO)


class StderrHandler(logging.Handler):
    """Writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr.isatty():
            tqdm.write(self.format(record), file=sys.stderr)
        else:  # tqdm would draw a bar that is not yet due
            sys.stderr.write(f"{self.format(record)}\n")


@contextmanager
def showing_on_stderr() -> Iterator[None]:
    LOGGER.addHandler(handler := StderrHandler())
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)


def log(message: str, *, quiet: bool = False) -> None:
    _emit(logging.DEBUG if quiet else logging.INFO, message)


def warn(message: str) -> None:
    """For input that is left out, or a result that is in doubt. It is shown even in a quiet job."""
    _emit(logging.WARNING, message)


def _emit(level: int, message: str) -> None:
    if LOGGER.hasHandlers():
        LOGGER.log(level, message)
    elif LOGGER.isEnabledFor(level):
        StderrHandler().emit(logging.makeLogRecord({"msg": message}))
