"""A model's folder: `model.json`, and the file of arrays that it names."""

import io
import json
from pathlib import Path

import xxhash

from rapidsrec.engines import Engine
from rapidsrec.errors import InputError
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.migrations import Manifest
from rapidsrec.model.saved_form import FORMAT, check_version, from_saved_form, to_saved_form
from rapidsrec.runtime.bundle import DamagedError, read_bundle, write_bundle
from rapidsrec.runtime.files import check_replaceable, file_digest, replacing, stream_digest

MANIFEST = "model.json"
_ARRAYS = "arrays-{}.npz"
_ALL_ARRAYS = _ARRAYS.format("[0-9a-f]" * 32)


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


def write_model(fitted: FittedModel, folder: Path, engine: Engine) -> None:
    """Into a folder that we own. The manifest goes last, which makes the change atomic."""
    check_destination(folder)
    manifest, bundle = to_saved_form(fitted, engine)
    earlier = next(folder.glob(_ALL_ARRAYS), None)
    with replacing(staged := folder / _ARRAYS.format("new"), like=earlier) as (draft,):
        write_bundle(draft, bundle)
        digest = file_digest(draft)
    arrays = staged.replace(folder / _ARRAYS.format(digest))
    manifest["arrays"] = digest
    with replacing(folder / MANIFEST) as (draft,):
        draft.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=2) + "\n")
    for stale in set(folder.glob(_ALL_ARRAYS)) - {arrays}:
        stale.unlink()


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


def read_model(folder: Path, engine: Engine, checked: bool = True) -> FittedModel:
    try:
        manifest, file = _open_arrays(folder)
        with file:
            if stream_digest(file) != manifest["arrays"]:
                raise DamagedError(f"{Path(file.name).name} does not match its checksum")
            arrays = read_bundle(file, engine.backend)
        return from_saved_form(manifest, arrays, engine, folder, checked)
    except (DamagedError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            folder, f"the model is damaged ({error}); restore it, or fit again"
        ) from None
