"""The stage cache: arrays on disk, named by a hash of everything that they depend on."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import xxhash

import rapidsrec
from rapidsrec.backend import Array, to_host
from rapidsrec.files import prepare_folder, replacing
from rapidsrec.ops.tables import copy_table
from rapidsrec.progress import Stages
from rapidsrec_kernels import SOURCE_DIGEST, source_digest

_CHECKSUM_BYTES = 16


class StageCache:
    """An entry is one float32 Arrow tensor, then its checksum. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None, stages: Stages) -> None:
        self.folder, self.stages = folder, stages
        self._code = [source_digest(rapidsrec.__file__), SOURCE_DIGEST, stages.backend.name]
        if folder is not None:
            prepare_folder(folder)

    def fetch(self, name: str, depends_on: object, compute: Callable[[], Array]) -> Array:
        """The stored result for `depends_on` (plain values and dataclasses), or a new one."""
        if self.folder is None:
            return compute()
        key = json.dumps([self._code, depends_on], default=asdict)
        path = self.folder / f"{name}-{xxhash.xxh3_128_hexdigest(key.encode())}.entry"
        array = self._load(path)
        if array is None:
            array = compute()
            self._store(path, array)
        return array

    def _load(self, path: Path) -> Array | None:
        if not path.is_file():
            return None
        with self.stages.stage("cache read", path.stat().st_size, "B"):
            stored = memoryview(path.read_bytes())
            body, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
            if xxhash.xxh3_128_digest(body) != checksum:
                self.stages.say(f"{path} is damaged, and will be computed again")
                return None
            values = pa.ipc.read_tensor(pa.BufferReader(body)).to_numpy()
            return copy_table(self.stages.backend.xp.asarray(values))

    def _store(self, path: Path, array: Array) -> None:
        with self.stages.stage("cache write", array.nbytes, "B"), replacing(path) as (draft,):
            tensor = pa.Tensor.from_numpy(to_host(array))
            body = pa.allocate_buffer(pa.ipc.get_tensor_size(tensor))
            pa.ipc.write_tensor(tensor, pa.FixedSizeBufferWriter(body))
            with draft.open("wb") as file:
                file.writelines([body, xxhash.xxh3_128_digest(body)])
