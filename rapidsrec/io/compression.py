"""The bytes of an input file, decompressed if its name says so, up to a limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from rapidsrec.errors import InputError

MAX_FILE_BYTES = 4 << 30
_BLOCK_BYTES = 1 << 24


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(names) != 1:
            raise InputError(path, f"the archive holds {len(names)} files, and must hold one")
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _only_member,
}


def check_file(path: Path, limit: float = MAX_FILE_BYTES) -> None:
    if not path.exists():
        raise InputError(path, "no such file")
    if path.is_dir():
        raise InputError(path, "this is a folder, and a file is needed")
    check_size(path, path.stat().st_size, limit)


def check_size(path: Path, size: int, limit: float) -> None:
    if size > limit:
        raise InputError(path, f"the file is over the limit of {limit / 2**30:g} GiB")


@contextmanager
def opened(path: Path, limit: float) -> Iterator[Any]:
    check_file(path, limit)
    try:
        with DECOMPRESSORS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(path, f"the file cannot be read: {error}") from None


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The whole file, decompressed if its name says so."""
    check_file(path, limit)
    if path.suffix.lower() not in DECOMPRESSORS:
        return path.read_bytes()
    content = io.BytesIO()
    with opened(path, limit) as file:
        while content.write(file.read(_BLOCK_BYTES)):
            check_size(path, content.tell(), limit)
    return content.getvalue()
