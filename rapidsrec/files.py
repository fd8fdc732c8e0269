"""Writing files so that a reader finds the old one or the whole new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from rapidsrec.errors import InputError


def prepare_folder(folder: Path) -> None:
    """Create `folder`, and refuse now what would otherwise fail after the work is done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "this is a file, and a folder is needed for output")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(folder, "this folder is not writable")
    for draft in folder.glob(".*.rapidsrec-draft"):
        writer = draft.name.split(".")[1]
        if writer.isdigit() and not psutil.pid_exists(int(writer)):
            draft.unlink(missing_ok=True)


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Yield a draft for each path. They replace the paths only once all are on disk."""
    drafts = [
        path.with_name(f".{os.getpid()}.{secrets.token_hex(4)}.rapidsrec-draft") for path in paths
    ]
    try:
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
