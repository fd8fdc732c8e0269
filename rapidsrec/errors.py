"""Errors that are the user's to fix. The command line prints them without a traceback."""

from pathlib import Path


class RapidsrecError(Exception):
    pass


class InputError(RapidsrecError):
    """A fault in a file, as `file:line: cause`."""

    def __init__(self, path: Path, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


class DeviceError(RapidsrecError):
    pass
