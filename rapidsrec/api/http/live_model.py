"""A model that follows its folder."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rapidsrec.api.model import Model
from rapidsrec.model.folder import model_files
from rapidsrec.runtime.messages import log, warn

POLL_SECONDS = 0.5


class LiveModel:
    """A request takes `model` once, so it is answered by one model whatever happens meanwhile."""

    def __init__(self, folder: Path, load: Callable[[Path], Model], quiet: bool) -> None:
        self._folder, self._load, self._quiet = folder, load, quiet
        self._seen = self._stamps()
        self.model, self.loads, self.failures = load(folder), 1, 0
        self.is_stale = False  # whether the folder now holds something that does not load

    def _stamps(self) -> set[tuple[str, int, int, int]]:
        stamps = set()
        for path in model_files(self._folder):
            with suppress(OSError):
                status = path.stat()
                stamps.add((path.name, status.st_ino, status.st_size, status.st_mtime_ns))
        return stamps

    def _reload(self) -> None:
        try:
            self.model = self._load(self._folder)
        except Exception as error:  # whatever it is, the old model must go on
            self.is_stale, self.failures = True, self.failures + 1
            warn(f"the earlier model stays in use: {error}")
        else:
            self.is_stale, self.loads = False, self.loads + 1
            log(f"took up the new model in {self._folder}", quiet=self._quiet)
        gc.collect()

    @contextmanager
    def following(self) -> Iterator[None]:
        """Files are loaded once they have stayed the same for a whole poll."""
        stop = threading.Event()

        def follow() -> None:
            last = self._seen
            while not stop.wait(POLL_SECONDS):
                if last == (last := self._stamps()) and last != self._seen:
                    self._seen = last
                    self._reload()

        (thread := threading.Thread(target=follow, name="rapidsrec-reload")).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
