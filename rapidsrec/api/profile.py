"""Traces of where a job's time and memory go."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rapidsrec.api.keywords import PathLike, public
from rapidsrec.errors import InputError
from rapidsrec.runtime import trace
from rapidsrec.runtime.files import check_replaceable, prepare_folder, replacing


@public
@contextmanager
def profile(path: PathLike, name: str = "rapidsrec") -> Iterator[None]:
    """Write a trace of the stages that run inside a `with` block, even if they fail.

    Args:
        path: The `.json` file to write. Open it at https://ui.perfetto.dev.
        name: The label of the span that covers the whole block.

    Example:
        >>> with rapidsrec.profile("trace.json"):
        ...     lists = model.recommend(k=3)
    """
    path = Path(path)
    if path.suffix.lower() != ".json" or path.is_dir():
        raise InputError(path, "a trace must be a file ending in .json")
    if path.name.lower() in ("model.json", "metrics.json"):
        raise InputError(path, "a model or a run has a file of this name; give the trace another")
    check_replaceable(path, '"traceEvents"', "a trace")
    prepare_folder(path.parent)
    with trace.recording() as events:
        try:
            with trace.span(name):
                yield
        finally:
            check_replaceable(path, '"traceEvents"', "a trace")
            with replacing(path) as (draft,):
                draft.write_text(json.dumps({"traceEvents": events}))
