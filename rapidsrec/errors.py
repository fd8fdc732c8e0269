"""Errors that are the user's to fix. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class RapidsrecError(Exception):
    pass


class InputError(RapidsrecError):
    """A fault in a file or an argument, as `file, line N: cause`."""

    def __init__(
        self, source: Path | str, cause: str = "", line: int | None = None, unit: str = "line"
    ) -> None:
        place = source if line is None else f"{source}, {unit} {line}"
        super().__init__(f"{place}: {cause}" if cause else str(place))


class DeviceError(RapidsrecError):
    pass


@contextmanager
def needs_extra(purpose: str, extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ImportError as error:
        mend = f'pip install ".[{extra}]"'
        raise RapidsrecError(
            f"{purpose} needs a package that is missing ({error}): {mend}"
        ) from None
