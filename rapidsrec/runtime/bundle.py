"""Named arrays and byte strings in one zip file, which `numpy.load` opens. Nothing is pickled."""

import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rapidsrec.ops.backend import Backend, to_host
from rapidsrec.ops.tables import copy_table

Bundle = dict[str, Any]  # each value is an array on the device, or bytes


class DamagedError(Exception):
    pass


def write_bundle(path: Path, bundle: Bundle) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in bundle.items():
            if isinstance(value, bytes):
                archive.writestr(zipfile.ZipInfo(name), value)
                continue
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, to_host(value), allow_pickle=False)


def read_bundle(path: Path | BinaryIO, backend: Backend) -> Bundle:
    """Every member is checked against its CRC."""
    members: Bundle = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    if name.endswith(".npy"):
                        members[name[:-4]] = np.lib.format.read_array(member, allow_pickle=False)
                    rest = member.read()  # the CRC is checked at the end
                    members.setdefault(name.removesuffix(".npy"), rest)
    except Exception as error:  # a damaged header can raise nearly anything
        raise DamagedError(str(error) or type(error).__name__) from None
    return on_device(members, backend)


def on_device(members: Bundle, backend: Backend) -> Bundle:
    """Moves each array of a bundle on the host, and returns that same bundle."""
    for name, value in members.items():
        if not isinstance(value, bytes):
            is_table = value.ndim > 1 and value.dtype == np.float32 and not backend.on_gpu
            members[name] = copy_table(value) if is_table else backend.xp.asarray(value)
    return members


def nested(**bundles: Bundle) -> Bundle:
    return {f"{top}/{name}": v for top, bundle in bundles.items() for name, v in bundle.items()}


def under(top: str, bundle: Bundle) -> Bundle:
    """Undo `nested`."""
    prefix = f"{top}/"
    return {name[len(prefix) :]: v for name, v in bundle.items() if name.startswith(prefix)}


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def size_of(bundle: Bundle) -> int:
    return sum(len(v) if isinstance(v, bytes) else v.nbytes for v in bundle.values())
