"""A model's folder: `model.json`, and the file of arrays that it names.

This imports little, so that a process can give its first quick list soon.
"""

import io
import json
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import xxhash

from rapidsrec.errors import InputError
from rapidsrec.model.migrations import Manifest
from rapidsrec.runtime.bundle import Bundle, DamagedError, map_bundle, write_bundle
from rapidsrec.runtime.files import check_replaceable, file_digest, replacing, stream_digest

FORMAT = "rapidsrec model"
VERSION = 6
MANIFEST = "model.json"
_ARRAYS = "arrays-{}.npz"
_ALL_ARRAYS = _ARRAYS.format("[0-9a-f]" * 32)


class Saved(NamedTuple):
    manifest: Manifest
    arrays: Bundle


def _checksum(manifest: Manifest) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return xxhash.xxh3_128_hexdigest(json.dumps(rest).encode())


def model_files(folder: Path) -> list[Path]:
    return [folder / MANIFEST, *folder.glob(_ALL_ARRAYS)]


def check_destination(folder: Path) -> None:
    """Beside our arrays, a manifest that cannot be read is ours too, and may be replaced."""
    path = folder / MANIFEST
    if not (any(folder.glob(_ALL_ARRAYS)) and _is_garbled(path)):
        check_replaceable(path, FORMAT, "a rapidsrec model's")


def _is_garbled(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (OSError, ValueError):
        return True
    return False


def write_saved(saved: Saved, folder: Path) -> None:
    """Into a folder that we own. The manifest goes last, which makes the change atomic."""
    check_destination(folder)
    earlier = next(folder.glob(_ALL_ARRAYS), None)
    with replacing(staged := folder / _ARRAYS.format("new"), like=earlier) as (draft,):
        write_bundle(draft, saved.arrays)
        digest = file_digest(draft)
    arrays = staged.replace(folder / _ARRAYS.format(digest))
    manifest = saved.manifest | {"arrays": digest}
    with replacing(folder / MANIFEST) as (draft,):
        draft.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=2) + "\n")
    for stale in set(folder.glob(_ALL_ARRAYS)) - {arrays}:
        stale.unlink()


def check_version(manifest: Manifest, source: Path | str) -> None:
    if (version := manifest["version"]) > VERSION:
        cause = f"its format is version {version}, and this release reads up to {VERSION}"
        raise InputError(source, f"the model is too new: {cause}. Upgrade rapidsrec")


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "no such folder"
        raise InputError(folder, f"this is not a saved model: {cause}")
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(
            folder, f"this is not a saved model: {MANIFEST} is another program's, or damaged"
        )
    check_version(manifest, folder)
    if manifest["checksum"] != _checksum(manifest):
        raise DamagedError(f"{MANIFEST} does not match its checksum")
    return manifest


def _open_arrays(folder: Path) -> tuple[Manifest, io.BufferedReader]:
    """A save may replace both files at any moment. Once open, the arrays stay readable."""
    manifest = _read_manifest(folder)
    while True:
        path = folder / _ARRAYS.format(manifest["arrays"])
        try:
            return manifest, path.open("rb")
        except FileNotFoundError:
            if manifest == (manifest := _read_manifest(folder)) and not path.exists():
                raise DamagedError(f"{path.name} is missing") from None


@contextmanager
def naming_damage(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except (DamagedError, KeyError, TypeError, ValueError, struct.error, zipfile.error) as error:
        cause = f"the model is damaged ({error}); restore it, or fit again"
        raise InputError(folder, cause) from None


def read_saved(folder: Path, copied: bool = False) -> Saved:
    """With the arrays on the host: mapped from their file, unless `copied`."""
    with naming_damage(folder):
        manifest, file = _open_arrays(folder)
        with file:
            if stream_digest(file) != manifest["arrays"]:
                raise DamagedError(f"{Path(file.name).name} does not match its checksum")
            return Saved(manifest, map_bundle(file, copied))
