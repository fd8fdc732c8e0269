"""The stage cache: bundles on disk, named by a hash of everything that they depend on."""

import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import xxhash

from rapidsrec.engines import Engine
from rapidsrec.ops.backend import Backend
from rapidsrec.ops.memory import block_bytes
from rapidsrec.runtime.bundle import Bundle, DamagedError, read_bundle, size_of, write_bundle
from rapidsrec.runtime.files import prepare_folder, replacing
from rapidsrec.runtime.progress import Progress
from rapidsrec.runtime.settings import Settings
from rapidsrec_kernels import SOURCE_DIGEST, source_digest

# GPU memory that entries may hold while they wait to be written.
WAITING_BYTES = 1 << 30


@cache
def code_digest() -> str:
    return source_digest(str(Path(__file__).parents[1] / "__init__.py")) + SOURCE_DIGEST


def _digest(key: object) -> str:
    text = json.dumps(key, default=Settings.model_dump)
    return xxhash.xxh3_128_hexdigest(text.encode())


def _write(path: Path, bundle: Bundle) -> None:
    with replacing(path) as drafts:
        write_bundle(drafts[0], bundle)


def _write_from_gpu(path: Path, bundle: Bundle, backend: Backend, device: int) -> None:
    """On a stream of its own, so that the copies hold up no kernel."""
    with backend.xp.cuda.Device(device), backend.xp.cuda.Stream(non_blocking=True):
        _write(path, bundle)


class StageCache:
    """The results of work on one data set. A key holds plain values and settings.

    From a GPU, entries are written by another thread while the job goes on. A stored bundle must
    not be changed, and `finish` must be called.
    """

    def __init__(self, folder: Path, data_digest: str, engine: Engine, progress: Progress) -> None:
        self.folder, self.backend, self.progress = folder, engine.backend, progress
        self._scope = _digest([data_digest, code_digest(), engine.backend.name, engine.name])[:16]
        self._writer = ThreadPoolExecutor(1, "rapidsrec-cache")
        self._waiting: deque[tuple[Path, int, Future[None]]] = deque()
        prepare_folder(folder)

    def _path(self, name: str, key: object) -> Path:
        return self.folder / f"{name}-{self._scope}-{_digest(key)}.entry"

    def load(self, name: str, key: object) -> Bundle | None:
        path = self._path(name, key)
        if any(path == waiting for waiting, *_ in self._waiting):
            self.finish()
        if not path.is_file():
            return None
        with self.progress.stage("cache read", path.stat().st_size, "B"):
            try:
                return read_bundle(path, self.backend)
            except DamagedError:
                self.progress.log(f"{path} is damaged, and will be computed again")
                return None

    def store(self, name: str, key: object, bundle: Bundle) -> None:
        path, backend, size = self._path(name, key), self.backend, size_of(bundle)
        with self.progress.stage("cache write", size, "B"):
            if not backend.on_gpu:
                _write(path, bundle)
                return
            backend.synchronize()
            self._wait(leaving=block_bytes(backend, WAITING_BYTES) - size)
            device = backend.xp.cuda.Device().id
            written = self._writer.submit(_write_from_gpu, path, bundle, backend, device)
            self._waiting.append((path, size, written))

    def drop_stale(self) -> None:
        """Delete the entries of other data, code, devices and engines."""
        for path in self.folder.glob(f"*-{'[0-9a-f]' * 16}-{'[0-9a-f]' * 32}.entry"):
            if self._scope not in path.name:
                path.unlink()

    def _wait(self, leaving: int) -> None:
        """Until at most this many bytes are waiting. A failed write raises its error here."""
        while self._waiting and sum(size for _, size, _ in self._waiting) > leaving:
            self._waiting.popleft()[2].result()

    def finish(self) -> None:
        if self._waiting:
            with self.progress.stage("cache write", 0, "B"):
                self._wait(leaving=-1)
