"""Named arrays and byte strings in one zip file, which `numpy.load` opens. Nothing is pickled."""

import json
import math
import mmap
import struct
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rapidsrec.ops.backend import CACHE_LINE, Backend, to_host

Bundle = dict[str, Any]  # each value is an array on the device, or bytes


# A member's header in a zip file: its fixed part, which ends with the lengths of the other two.
_HEADER = struct.Struct("<26xHH")
_ZIP64_FIELD = 20
_PADDING_FIELD = struct.Struct("<HH")
_PADDING_ID = 0xD935  # as zipalign has it


class DamagedError(Exception):
    pass


def _aligned_member(name: str, position: int) -> zipfile.ZipInfo:
    """Its header is padded to end on a cache line. NumPy pads its own likewise."""
    member, fields = zipfile.ZipInfo(name), _PADDING_FIELD.size + _ZIP64_FIELD
    padding = -(position + _HEADER.size + len(name.encode()) + fields) % CACHE_LINE
    member.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
    return member


def write_bundle(path: Path, bundle: Bundle) -> None:
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in bundle.items():
            if isinstance(value, bytes):
                archive.writestr(zipfile.ZipInfo(name), value)
                continue
            about = _aligned_member(f"{name}.npy", file.tell())
            with archive.open(about, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, to_host(value), allow_pickle=False)


def map_bundle(file: BinaryIO, copied: bool = False) -> Bundle:
    """On the host, and unchecked. Unless `copied`, the file must not be changed in place."""
    memory, members = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), Bundle()
    if copied:
        memory = mmap.mmap(-1, len(memory), mmap.MAP_PRIVATE)
        file.seek(0)
        file.readinto(memory)  # type: ignore[attr-defined]
    for member in zipfile.ZipFile(file).infolist():
        lengths = _HEADER.unpack_from(memory, member.header_offset)
        memory.seek(member.header_offset + _HEADER.size + sum(lengths))
        if not member.filename.endswith(".npy"):
            members[member.filename] = memory.read(member.file_size)
            continue
        np.lib.format.read_magic(memory)
        shape, is_by_column, kind = np.lib.format.read_array_header_1_0(memory)
        array = np.frombuffer(memory, kind, math.prod(shape), memory.tell())
        array = array.reshape(shape, order="F" if is_by_column else "C")
        members[member.filename.removesuffix(".npy")] = np.require(array, requirements=("A", "C"))
    return members


def read_bundle(path: Path, backend: Backend) -> Bundle:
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
        if isinstance(value, bytes):
            continue
        is_table = value.ndim > 1 and value.dtype == np.float32 and not backend.on_gpu
        if is_table and (value.ctypes.data % CACHE_LINE or not value.flags.c_contiguous):
            members[name] = backend.table(*value.shape, zeroed=False)
            members[name][...] = value
        else:
            members[name] = backend.xp.asarray(value)
    return members


def on_host(bundle: Bundle) -> Bundle:
    return {name: v if isinstance(v, bytes) else to_host(v) for name, v in bundle.items()}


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
