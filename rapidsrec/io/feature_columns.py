"""What kind of thing a column of a feature table holds, and its values as that kind."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import TEXT, on_host
from rapidsrec.data.terms import LIST_SEPARATORS, split_terms
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.columns import SAMPLE_ROWS, untyped
from rapidsrec.io.dates import read_times
from rapidsrec.io.fields import MISSING, Fields, flags, is_text, matches
from rapidsrec.runtime.messages import warn

_TRUE, _FALSE = ["true", "yes", "y", "t"], ["false", "no", "n", "f"]
_NUMBER = r"^[+-]?[.,]?\d[\d.,' \xa0\x{202f}]*([eE][+-]?\d+)?$"
_UNIT = r"^(?:(?:[A-Z]{1,2})?\p{Sc}) ?(.*\d)$|^(.*\d)[ \xa0]?[\p{Sc}%]$"  # as in $5, 5 € or 5%
_BEFORE_THE_YEAR = r"\d\d?[./-]\d\d?[./-]|\d\d?[ -]\pL{3,9}[ -]|\pL{3,9} \d\d?, "
_DATE = rf"^(\d{{4}}[./-]\d\d?[./-]\d\d?|({_BEFORE_THE_YEAR})\d{{4}}\b)"
_CODE = re.compile(r"(.*[ _])?(id|code|zip)")
# A column with this share of numbers is one of numbers, and its other cells are errors.
MOSTLY = 0.8
# Up to this share of such cells may be words, such as `unknown`, that stand for no value.
STRAY_WORDS = 0.01


def _is_list(column: pa.Array) -> bool:
    return hasattr(column, "flatten") and hasattr(column.type, "value_type")


def _is_missing(column: pa.Array) -> np.ndarray:
    if is_text(column):
        return flags(pc.is_null(column)) | flags(pc.is_in(column, pa.array(MISSING, column.type)))
    return flags(pc.is_null(column, nan_is_null=True))


def _truths(column: pa.Array) -> np.ndarray:
    """1 for a word for true, 0 for one for false, and otherwise NaN."""
    found = pc.index_in(pc.utf8_lower(column), pa.array(_FALSE + _TRUE, column.type))
    return found.to_numpy(zero_copy_only=False) // len(_FALSE)


def _without_units(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, _UNIT, r"\1\2") if is_text(column) else column


def _kind_of_words(sample: pa.Array) -> str:
    def distinct_share(values: pa.Array) -> float:
        return len(pc.unique(values)) / max(len(values), 1)

    def spaces(values: pa.Array) -> float:
        return pc.mean(pc.count_substring(values, " ")).as_py() or 0

    pieces = split_terms(sample, "list")[1]
    if matches(sample, r"\|").mean() >= 0.1 and spaces(pieces) < 3:
        return "list"
    is_like_names = distinct_share(pieces) <= 0.5 and spaces(pieces) < 2
    if matches(sample, LIST_SEPARATORS).mean() >= 0.1 and is_like_names:
        return "list"
    is_prose = spaces(sample) >= 3 or (spaces(sample) >= 0.5 and distinct_share(sample) > 0.95)
    is_mix = len(pc.unique(split_terms(sample, "text")[1])) < len(pc.unique(sample)) / 2
    return "text" if is_prose or (is_mix and spaces(sample) >= 0.3) else "category"


def kind_of(column: pa.Array, name: str) -> str:
    """Told from a sample of the values that are given."""
    given = np.flatnonzero(~_is_missing(column))
    sample = column.take(given[:: len(given) // SAMPLE_ROWS + 1])
    if not len(sample):
        return "ignore"
    if _is_list(sample):
        is_ragged = len(pc.unique(pc.list_value_length(sample))) > 1
        is_codes = is_ragged and pa.types.is_integer(sample.type.value_type)
        return "list" if is_codes or is_text(sample.flatten()) else "vector"
    if pa.types.is_nested(sample.type) or "binary" in str(sample.type):
        return "ignore"
    if pa.types.is_temporal(sample.type):
        return "ignore" if pa.types.is_time(sample.type) else "number"
    sample = sample.cast(TEXT)
    if (matches(sample, r"^[01]([.,]0)?$") | ~np.isnan(_truths(sample))).all():
        return "flag"
    if _CODE.fullmatch(untyped(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))):
        return "category"
    is_number = matches(_without_units(sample), _NUMBER) | matches(sample, _DATE)
    return "number" if is_number.mean() >= MOSTLY else _kind_of_words(sample)


def _given_numbers(fields: Fields, name: str, date_order: str | None) -> np.ndarray:
    """Dates count in seconds, and flags as 0 and 1."""
    column = on_host(fields.columns[0])
    if pa.types.is_temporal(column.type) or (is_text(column) and matches(column[:1], _DATE)[0]):
        return read_times(fields, 0, name, date_order)[:, None]
    if _is_list(column):
        sizes = pc.list_value_length(column).to_numpy()
        fields.refuse(sizes != sizes[0], 0, name, f"is not {sizes[0]} long, as the first is")
        flat = replace(fields, lines=np.repeat(fields.lines, sizes), columns=[column.flatten()])
        return flat.numbers(0, name).reshape(len(fields), -1)
    if is_text(column) and not np.isnan(_truths(column[:1])[0]):
        fields.refuse(np.isnan(truths := _truths(column)), 0, name, "is neither true nor false")
        return truths[:, None]
    if is_text(column) and matches(column[:SAMPLE_ROWS], _UNIT).any():
        fields = replace(fields, columns=[_without_units(column)])
    return fields.numbers(0, name)[:, None]


def _stray_words(fields: Fields, name: str, is_given: np.ndarray) -> np.ndarray:
    """A mask of the cells with no digit, if they are few."""
    if is_text(column := on_host(fields.columns[0])):
        is_word = is_given & ~matches(column, r"\d")
        if 0 < (count := is_word.sum()) <= STRAY_WORDS * is_given.sum():
            first = int(is_word.argmax())
            example = f"{shorten(column[first].as_py())} on {fields.unit} {fields.lines[first]}"
            warn(f"{fields.source}: {count:,} words in {name} are taken as missing, as {example}")
            return is_word
    return np.zeros(len(fields), dtype=bool)


def as_numbers(fields: Fields, name: str, date_order: str | None) -> np.ndarray:
    """Its one column as a matrix, with NaN for what is missing."""
    if (is_missing := _is_missing(on_host(fields.columns[0]))).all():
        return np.full((len(fields), 1), np.nan)
    is_missing |= _stray_words(fields, name, ~is_missing)
    given = _given_numbers(fields.where(~is_missing), name, date_order)
    if not is_missing.any():
        return given
    values = np.full((len(fields), given.shape[1]), np.nan)
    values[~is_missing] = given
    return values


def as_words(fields: Fields, name: str) -> pa.Array:
    """Its one column as text or lists, with nulls for what is missing."""
    if _is_list(column := on_host(fields.columns[0])):
        return column
    try:
        return pc.if_else(_is_missing(column), None, column.cast(TEXT))
    except pa.ArrowException:
        raise InputError(fields.source, f"{name} holds {column.type}, not text") from None
