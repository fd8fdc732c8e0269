"""A model's folder: `model.json`, and the file of arrays that it names."""

import json
from pathlib import Path

import xxhash

from rapidsrec.engines import Engine
from rapidsrec.errors import InputError
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.migrations import Manifest
from rapidsrec.model.saved_form import FORMAT, check_version, from_saved_form, to_saved_form
from rapidsrec.runtime.bundle import DamagedError, read_bundle, write_bundle
from rapidsrec.runtime.files import file_digest, replacing

MANIFEST = "model.json"
_ARRAYS = "arrays-{}.npz"


def _checksum(manifest: Manifest) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return xxhash.xxh3_128_hexdigest(json.dumps(rest).encode())


def check_destination(folder: Path) -> None:
    if (folder / MANIFEST).exists() and FORMAT.encode() not in (folder / MANIFEST).read_bytes():
        raise InputError(
            folder / MANIFEST, "this is not a rapidsrec model's, and would be replaced"
        )


def write_model(fitted: FittedModel, folder: Path, engine: Engine) -> None:
    """Into a folder that we own. The manifest goes last, which makes the change atomic."""
    check_destination(folder)
    manifest, bundle = to_saved_form(fitted, engine)
    with replacing(staged := folder / _ARRAYS.format("new")) as (draft,):
        write_bundle(draft, bundle)
        digest = file_digest(draft)
    arrays = staged.replace(folder / _ARRAYS.format(digest))
    manifest["arrays"] = digest
    with replacing(folder / MANIFEST) as (draft,):
        draft.write_text(json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=2) + "\n")
    for stale in set(folder.glob(_ARRAYS.format("[0-9a-f]" * len(digest)))) - {arrays}:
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


def read_model(folder: Path, engine: Engine) -> FittedModel:
    try:
        manifest = _read_manifest(folder)
        path = folder / _ARRAYS.format(manifest["arrays"])
        if not path.is_file() or file_digest(path) != manifest["arrays"]:
            raise DamagedError(f"{path.name} is missing, or does not match its checksum")
        return from_saved_form(manifest, read_bundle(path, engine.backend), engine, folder)
    except (DamagedError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            folder, f"the model is damaged ({error}); restore it, or fit again"
        ) from None
