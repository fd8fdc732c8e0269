"""Times as people write them. A date that could be read two ways is refused."""

import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import Integers
from rapidsrec.io.fields import Fields, flags, is_text, matches
from rapidsrec.io.header import NUMBER
from rapidsrec.io.layout import DATE_ORDERS

_YEAR_NOT_FIRST = r"^(?P<a>\d\d?)[./-](?P<b>\d\d?)[./-](?P<c>\d{4}|\d\d?)(?P<clock>$|[ T,].*)"
_VALID = r"^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_WITH_A_YEAR = r"\d{4}|\d+[ -][A-Za-z]{3,}[ -]\d\d"
_NOT_A_DATE = "is not a date like 2026-12-31 or 2026-12-31 23:59:00"


def _in_order(texts: pa.Array, order: str) -> pa.Array:
    """Dates such as 31/12/2026 as 2026-12-31, or null if `order` cannot be theirs."""
    parts = pc.extract_regex(texts, _YEAR_NOT_FIRST)
    year, month, day = (pc.struct_field(parts, order.index(letter)) for letter in "ymd")
    year = pc.replace_substring_regex(year, r"^([0-6]\d)$", r"20\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"19\1")
    date = pc.binary_join_element_wise(year, *(pc.utf8_lpad(p, 2, "0") for p in (month, day)), "-")
    is_valid = pc.match_substring_regex(date, _VALID + "$")
    whole = pc.binary_join_element_wise(date, pc.struct_field(parts, "clock"), "")
    return pc.if_else(pc.is_null(parts), texts, pc.if_else(is_valid, whole, None))


def _from_text(fields: Fields, at: int, name: str, order: str | None) -> np.ndarray:
    import pandas

    encoded = pc.dictionary_encode(fields.columns[at])
    texts, rows = encoded.dictionary.cast(pa.string()), encoded.indices.to_numpy()
    readings = {each: _in_order(texts, each) for each in ([order] if order else DATE_ORDERS)}
    best, *others = sorted(readings, key=lambda each: readings[each].null_count)
    fields.refuse(
        flags(pc.is_null(readings[best]))[rows], at, name, f"is not a date in {best} order"
    )
    for other in (other for other in others if not readings[other].null_count):
        differs = flags(pc.not_equal(readings[best], readings[other]))
        cause = f"could be read two ways: pass --date-order {best} or --date-order {other}"
        fields.refuse(differs[rows], at, name, cause)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = pandas.to_datetime(readings[best].to_pandas(), "coerce", utc=True, format="mixed")
    is_faulty = found.isna().to_numpy() | ~matches(readings[best], _WITH_A_YEAR)
    fields.refuse(is_faulty[rows], at, name, _NOT_A_DATE)
    return found.dt.tz_localize(None).to_numpy()[rows]


def read_times(fields: Fields, at: int, name: str, order: str | None = None) -> np.ndarray:
    """Numbers as they are, and dates as seconds. A time with no zone is taken for UTC."""
    column = fields.columns[at]
    if isinstance(column, Integers):
        return fields.numbers(at, name)
    fields.refuse(flags(pc.is_null(column)), at, name, "is empty")
    if is_text(column) and len(column) and not NUMBER.fullmatch(column[0].as_py()):
        for zone in (None, "UTC"):  # Arrow reads ISO dates many times as fast as pandas
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.timestamp("us", zone)) if is_text(column) else column
    elif not pa.types.is_temporal(column.type):
        return fields.numbers(at, name)
    is_read = not is_text(column)
    dates = (
        column.to_numpy(zero_copy_only=False) if is_read else _from_text(fields, at, name, order)
    )
    return dates.astype("datetime64[ms]").astype(float) / 1000
