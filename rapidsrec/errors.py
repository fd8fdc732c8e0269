"""Errors that are the user's to fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class RapidsrecError(Exception):
    """Bad input, a bad setting, or a machine that cannot run the job. The message says which."""


class InputError(RapidsrecError):
    """A fault in a file or an argument, as `file, line N: cause`."""

    def __init__(
        self, source: Path | str, cause: str = "", line: int | None = None, unit: str = "line"
    ) -> None:
        place = source if line is None else f"{source}, {unit} {line}"
        super().__init__(f"{place}: {cause}" if cause else str(place))


class DeviceError(RapidsrecError):
    pass


class SettingError(RapidsrecError):
    pass


def shorten(value: object) -> str:
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise SettingError(f"{name} must be from {low:,} to {high:,}, not {value}")


def suggestion(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def check_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            raise SettingError(f"unknown {kind} {name!r}; {suggestion(name, known)}")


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
