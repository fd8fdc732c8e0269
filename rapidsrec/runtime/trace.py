"""Spans of work: NVTX ranges for Nsight and, on request, a trace that Perfetto opens."""

import importlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from typing import Any

Event = dict[str, Any]  # in Chrome's trace event format

_recordings: list[list[Event]] = []


@cache
def _nvtx() -> Any:
    return importlib.import_module("nvtx") if find_spec("nvtx") else None


def is_recording() -> bool:
    return bool(_recordings)


def add_events(*events: Event) -> None:
    for recorded in _recordings:
        recorded.extend(events)


def _now(name: str, phase: str, values: dict[str, Any]) -> Event:
    where = {"pid": os.getpid(), "tid": os.getpid()}
    return {"name": name, "ph": phase, "ts": time.time_ns() // 1000, "args": values} | where


def count(name: str, **values: float) -> None:
    add_events(_now(name, "C", values))


@contextmanager
def span(name: str, **details: object) -> Iterator[None]:
    event = _now(name, "X", details)
    try:
        with _nvtx().annotate(name, domain="rapidsrec") if _nvtx() else nullcontext():
            yield
    finally:
        add_events(event | {"dur": time.time_ns() // 1000 - event["ts"]})


@contextmanager
def recording() -> Iterator[list[Event]]:
    events: list[Event] = []
    _recordings.append(events)
    try:
        yield events
    finally:
        _recordings.pop()
