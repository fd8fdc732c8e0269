"""Which libraries did a stage's work, for the closing table and metrics.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_credited: ContextVar[dict[str, None]] = ContextVar("credited")


def credit(library: str) -> None:
    _credited.get({})[library] = None


@contextmanager
def crediting() -> Iterator[dict[str, None]]:
    """Yields a dict whose keys become the libraries that are credited inside, in order."""
    libraries: dict[str, None] = {}
    token = _credited.set(libraries)
    try:
        yield libraries
    finally:
        _credited.reset(token)
