"""A log's columns of ratings and of event types."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.feedback import NO_TYPE, middle_of_scale
from rapidsrec.data.ids import on_host
from rapidsrec.errors import InputError, shorten
from rapidsrec.io.columns import Column, Top, free_names
from rapidsrec.io.feature_columns import as_numbers, as_words
from rapidsrec.io.fields import Fields
from rapidsrec.runtime.messages import warn

_NAMES = {
    "rating": re.compile(r"(user|review|book|movie|my)?(ratings?|stars?|starrating|overall)"),
    "event": re.compile(r"(event|action|behaviou?r|interaction|activity)(type|name|kind)?"),
}
MOST_TYPES = 12
HIGHEST_PLAIN_RATING = 10
# With a larger share of its values in the lower half, a column of many grades holds counts.
MOST_DISLIKES = 0.7


def plain_column(table: Top, wanted: Sequence[Column], role: str) -> str | None:
    """The name of the one column, besides `wanted`, that is called as a "rating" or "event" is."""
    found = [at for at, name in free_names(table, wanted).items() if _NAMES[role].fullmatch(name)]
    if len(found) > 1:
        titles = " and ".join(shorten(table.header[at]) for at in found)
        warn(f"{table.source}: no {role}s are used, since {titles} could be. Pass --{role}-column")
    return table.header[found[0]] if len(found) == 1 else None


def _only(fields: Fields, at: int) -> Fields:
    return replace(fields, columns=[fields.columns[at]])


def read_ratings(fields: Fields, at: int) -> np.ndarray:
    """NaN where there is none. So is a 0 that is far commoner than a scale's lowest grade."""
    ratings = as_numbers(_only(fields, at), "rating", None)[:, 0]
    grades, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    if len(grades) > 2 and grades[0] == 0 and grades[-1] > 1 and counts[0] > 2 * counts[1]:
        warn(f"{fields.source}: {counts[0]:,} ratings of 0 are taken as no rating")
        return np.where(ratings == 0, np.nan, ratings)
    return ratings


def check_plain_ratings(fields: Fields, ratings: np.ndarray) -> None:
    """Refuse a whole log's column whose values are not plainly its users' ratings."""
    given, cause = ratings[~np.isnan(ratings)], None
    if len(grades := np.unique(given)) < 2:
        cause = "all are the same"
    elif abs(grades).max() > HIGHEST_PLAIN_RATING:
        cause = f"they reach {abs(grades).max():g}"
    elif len(grades) > 2 and (given < middle_of_scale(given)).mean() > MOST_DISLIKES:
        cause = "they look like counts"
    elif (grades % 0.5).any():
        pairs = pa.table({"item": on_host(fields.columns[1]), "rating": ratings})
        of_items = len(pairs.group_by(["item", "rating"]).aggregate([]))
        if of_items == pc.count_distinct(pairs["item"]).as_py() < len(pairs):
            cause = "they look like each item's average"
    if cause:
        raise InputError(fields.source, f"{cause}. Pass --rating-column to use them")


def read_types(fields: Fields, at: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's code, and the names in order. Letter case and `_` for a space do not matter."""
    coded = pc.dictionary_encode(as_words(_only(fields, at), "event"))
    if pa.types.is_nested(coded.dictionary.type):
        raise InputError(fields.source, "the event types are lists")
    spelt = pc.replace_substring_regex(pc.utf8_lower(coded.dictionary), "[ _-]+", " ")
    if len(names := pc.unique(spelt).sort()) > MOST_TYPES:
        cause = f"there are {len(names):,} event types, and the limit is {MOST_TYPES}"
        raise InputError(fields.source, cause)
    codes = pc.fill_null(pc.index_in(spelt, names).take(coded.indices), NO_TYPE)
    return codes.to_numpy(), tuple(names.to_pylist())
