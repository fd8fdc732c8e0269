"""The stage cache: bundles on disk, named by a hash of everything that they depend on."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import xxhash

import rapidsrec
from rapidsrec.bundle import Bundle, DamagedError, read_bundle, size_of, write_bundle
from rapidsrec.files import prepare_folder, replacing
from rapidsrec.progress import Stages
from rapidsrec_kernels import SOURCE_DIGEST, source_digest


@cache
def code_digest() -> str:
    return source_digest(rapidsrec.__file__) + SOURCE_DIGEST


class StageCache:
    """With no folder, nothing is kept. `depends_on` holds plain values and dataclasses."""

    def __init__(self, folder: Path | None, stages: Stages) -> None:
        self.folder, self.stages = folder, stages
        if folder is not None:
            prepare_folder(folder)

    def _path(self, name: str, depends_on: object) -> Path | None:
        if self.folder is None:
            return None
        runs_on = [code_digest(), self.stages.backend.name, self.stages.engine.name]
        key = json.dumps([runs_on, depends_on], default=asdict)
        return self.folder / f"{name}-{xxhash.xxh3_128_hexdigest(key.encode())}.entry"

    def load(self, name: str, depends_on: object) -> Bundle | None:
        path = self._path(name, depends_on)
        if path is None or not path.is_file():
            return None
        with self.stages.stage("cache read", path.stat().st_size, "B"):
            try:
                return read_bundle(path, self.stages.backend)
            except DamagedError:
                self.stages.say(f"{path} is damaged, and will be computed again")
                return None

    def store(self, name: str, depends_on: object, bundle: Bundle) -> Bundle:
        if path := self._path(name, depends_on):
            with self.stages.stage("cache write", size_of(bundle), "B"), replacing(path) as drafts:
                write_bundle(drafts[0], bundle)
        return bundle
