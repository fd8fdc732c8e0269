"""A log's column of times that nobody named. It is taken only where there is no doubt."""

import re
from collections.abc import Sequence

import numpy as np

from rapidsrec.errors import InputError, shorten
from rapidsrec.io.columns import Column, Top, free_names
from rapidsrec.io.dates import read_times
from rapidsrec.io.fields import Fields
from rapidsrec.io.header import NUMBER
from rapidsrec.runtime.messages import warn

# Of the event itself, unlike a release date or a watch time.
_NAMES = re.compile(
    r"(unix)?(event|created|order|invoice|review|purchased?|click|rated|transaction|visit|local)?"
    r"(timestamp|datetime|date|time|ts|at|day|when)(utc|ms)?"
)
_STAMPS = ("timestamp", "ts")  # under these names, any numbers are times
EARLIEST = 10**7  # a smaller number is no date, as 20260131 is, nor a count of seconds since 1970
EARLIEST_DAY = 20_000  # a spreadsheet counts days from 1900


def _holds_times(table: Top, at: int, name: str) -> bool:
    values = [row[at] for row in table.sample if at < len(row) and row[at]]
    numbers = [float(value.replace(",", ".")) for value in values if NUMBER.fullmatch(value)]
    earliest = EARLIEST_DAY if "date" in name else EARLIEST
    return bool(values) and (name in _STAMPS or min(numbers, default=earliest) >= earliest)


def plain_time_column(table: Top, wanted: Sequence[Column]) -> str | None:
    """The name of the one column, besides `wanted`, whose name and values say that it is a time."""
    names = free_names(table, wanted)
    found = [
        at for at, name in names.items() if _NAMES.fullmatch(name) and _holds_times(table, at, name)
    ]
    found = [at for at in found if names[at] in _STAMPS] or found
    if len(found) > 1:
        titles = " and ".join(shorten(table.header[at]) for at in found)
        warn(f"{table.source}: no times are used, since {titles} could be. Pass --time-column")
    return table.header[found[0]] if len(found) == 1 else None


def times_if_certain(fields: Fields, at: int, order: str | None) -> np.ndarray | None:
    """None, with a message, if they cannot be read or tell no order."""
    try:
        times = read_times(fields, at, "time", order)
    except InputError as error:
        if order is not None:
            raise
        warn(f"no times are used: {error}")
        return None
    if times.min() == times.max() and len(times) > 1:
        warn(f"{fields.source}: no times are used, since all are the same")
        return None
    return times
