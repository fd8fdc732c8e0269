"""The stage cache: bundles on disk, named by a hash of everything that they depend on."""

import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from functools import cache
from pathlib import Path

import xxhash

import rapidsrec
from rapidsrec.backend import Backend
from rapidsrec.bundle import Bundle, DamagedError, read_bundle, size_of, write_bundle
from rapidsrec.files import prepare_folder, replacing
from rapidsrec.memory import block_bytes
from rapidsrec.progress import Stages
from rapidsrec_kernels import SOURCE_DIGEST, source_digest

# GPU memory that entries may hold while they wait to be written.
WAITING_BYTES = 1 << 30


@cache
def code_digest() -> str:
    return source_digest(rapidsrec.__file__) + SOURCE_DIGEST


def _write(path: Path, bundle: Bundle) -> None:
    with replacing(path) as drafts:
        write_bundle(drafts[0], bundle)


def _write_from_gpu(path: Path, bundle: Bundle, backend: Backend, device: int) -> None:
    """On a stream of its own, so that the copies hold up no kernel."""
    with backend.xp.cuda.Device(device), backend.xp.cuda.Stream(non_blocking=True):
        _write(path, bundle)


class StageCache:
    """With no folder, nothing is kept. `depends_on` holds plain values and dataclasses.

    From a GPU, entries are written by another thread while the job goes on. A stored bundle must
    not be changed, and `finish` must be called.
    """

    def __init__(self, folder: Path | None, stages: Stages) -> None:
        self.folder, self.stages = folder, stages
        self._writer = ThreadPoolExecutor(1, "rapidsrec-cache")
        self._waiting: deque[tuple[Path, int, Future[None]]] = deque()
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
        if any(path == waiting for waiting, *_ in self._waiting):
            self.finish()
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
            backend, size = self.stages.backend, size_of(bundle)
            with self.stages.stage("cache write", size, "B"):
                if not backend.on_gpu:
                    _write(path, bundle)
                    return bundle
                backend.synchronize()
                self._wait(leaving=block_bytes(backend, WAITING_BYTES) - size)
                device = backend.xp.cuda.Device().id
                written = self._writer.submit(_write_from_gpu, path, bundle, backend, device)
                self._waiting.append((path, size, written))
        return bundle

    def _wait(self, leaving: int) -> None:
        """Until at most this many bytes are waiting. A failed write raises its error here."""
        while self._waiting and sum(size for _, size, _ in self._waiting) > leaving:
            self._waiting.popleft()[2].result()

    def finish(self) -> None:
        if self._waiting:
            with self.stages.stage("cache write", 0, "B"):
                self._wait(leaving=-1)
