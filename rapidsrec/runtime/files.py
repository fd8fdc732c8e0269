"""Writing files so that a reader finds the old one or the whole new one."""

import errno
import fcntl
import hashlib
import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from rapidsrec.errors import InputError


def stream_digest(file: io.BufferedReader) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return stream_digest(file)


def digests_of(paths: Iterable[Path]) -> dict[Path, str]:
    """Of those that can be read again, as a pipe cannot."""
    return {path: file_digest(path) for path in paths if path.is_file()}


def prepare_folder(folder: Path) -> None:
    """Create `folder`, and refuse now what would otherwise fail after the work is done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "this is a file, and a folder is needed for output")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(folder, "this folder is not writable")
    for draft in folder.glob(".*.rapidsrec-draft"):
        import psutil

        writer = draft.name.split(".")[1]
        if writer.isdigit() and not psutil.pid_exists(int(writer)):
            draft.unlink(missing_ok=True)


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Prepare `folder`, and keep other commands from writing to it. The lock dies with us."""
    prepare_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = "another command is writing to this folder; wait for it, or choose another"
            raise InputError(folder, cause) from None
        except OSError:  # NFS cannot lock a folder; each file is still replaced whole
            pass
        yield
    finally:
        os.close(descriptor)


def prepare_file(out: Path, suffixes: Iterable[str], *inputs: object) -> None:
    """Refuse an output of another kind, or one that would replace an input."""
    if out.suffix.lower() not in suffixes or out.is_dir():
        raise InputError(out, f"the output must be a file ending in one of {', '.join(suffixes)}")
    for given in (each for v in inputs for each in (v.values() if isinstance(v, dict) else [v])):
        is_file = isinstance(given, str | Path) and Path(given).exists()
        if is_file and out.exists() and out.samefile(str(given)):
            raise InputError(out, f"the output would replace the input {given}")
    prepare_folder(out.parent)


def check_replaceable(path: Path, mark: str, ours: str) -> None:
    """Refuse to replace a file that holds something, unless `mark` shows that we wrote it."""
    if path.is_file():
        with path.open("rb") as file:
            top = file.read(1 << 16)
        if top.strip() and mark.encode() not in top:
            raise InputError(path, f"this is not {ours}, and would be replaced. Move it away")


def _take_permissions(draft: Path, old: Path) -> None:
    status = old.stat()
    with suppress(PermissionError):
        os.chown(draft, -1, status.st_gid)
    has_same_group = draft.stat().st_gid == status.st_gid
    draft.chmod(status.st_mode & (0o777 if has_same_group else 0o707))


@contextmanager
def replacing(*paths: Path, like: Path | None = None) -> Iterator[list[Path]]:
    """Yield a draft for each path. They replace the paths only once all are on disk.

    Each keeps the permissions of the file that it replaces, or else takes those of `like`.
    """
    drafts = [
        path.with_name(f".{os.getpid()}.{secrets.token_hex(4)}.rapidsrec-draft") for path in paths
    ]
    olds = [path if path.is_file() else like for path in paths]
    try:
        for draft, old in zip(drafts, olds, strict=True):
            draft.touch(0o600 if old else 0o666)
        yield drafts
        for draft, old in zip(drafts, olds, strict=True):
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if old and old.exists():
                _take_permissions(draft, old)
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cause = f"{os.strerror(error.errno)}. No file was replaced; make room and run again"
            raise InputError(paths[0].parent, cause) from None
        raise
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
