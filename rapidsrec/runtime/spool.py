"""A list of arrays that may outgrow memory."""

import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from rapidsrec.ops.backend import Array, backend_of, to_host


class Spool:
    """Holds the first array, and writes the others to a nameless file that dies with the spool."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._first: Array | None = None
        self._offsets: list[int] = []
        self._file: IO[bytes] | None = None

    def append(self, array: Array) -> None:
        if self._first is None:
            self._first = array
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._offsets.append(self._file.seek(0, 2))
        np.save(self._file, to_host(array), allow_pickle=False)

    def __len__(self) -> int:
        return (self._first is not None) + len(self._offsets)

    def __getitem__(self, index: int) -> Array:
        if (index := range(len(self))[index]) == 0 or self._file is None:
            return self._first
        self._file.seek(self._offsets[index - 1])
        return backend_of(self._first).xp.asarray(np.load(self._file))

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))
