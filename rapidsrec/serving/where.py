"""Which items pass conditions on their features."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.entities import Entity
from rapidsrec.data.facets import Facet
from rapidsrec.data.ids import TEXT
from rapidsrec.data.terms import split_terms
from rapidsrec.errors import InputError, SettingError, check_known, shorten
from rapidsrec.io.columns import untyped
from rapidsrec.io.feature_columns import as_numbers
from rapidsrec.io.fields import Fields, flags
from rapidsrec.runtime.messages import warn


def _number(text: str, name: str) -> float:
    """As a cell of that column is read."""
    number = as_numbers(
        Fields("where", np.ones(1, int), [pa.array([text], TEXT)], "value"), name, None
    )
    if np.isnan(number[0, 0]):
        raise InputError("where", f"{name} needs a value, and not {shorten(text)}")
    return float(number[0, 0])


def _in_range(facet: Facet, text: str, name: str) -> np.ndarray:
    low, dots, high = (part.strip() for part in text.partition(".."))
    least = _number(low, name) if low or not dots else -np.inf
    most = _number(high, name) if high else np.inf if dots else least
    values = facet.values.to_numpy()
    return (least <= values) & (values <= most)


def _passing(facet: Facet, name: str, wanted: list[str], size: int) -> np.ndarray:
    mask = np.zeros(size, dtype=bool)
    if facet.kind == "flag":
        mask[facet.rows] = True
        if not (truths := {_number(text, name) for text in wanted}) <= {0, 1}:
            raise InputError("where", f"{name} is either true or false")
        return (mask & (1 in truths)) | (~mask & (0 in truths))
    if facet.kind == "number":
        for text in wanted:
            mask[facet.rows[_in_range(facet, text, name)]] = True
        return mask
    terms = split_terms(pa.array(wanted, TEXT), facet.kind)[1].cast(TEXT)
    is_wanted = flags(pc.is_in(facet.values, terms))
    for term in terms.filter(pc.invert(pc.is_in(terms, facet.values.filter(is_wanted))))[:1]:
        warn(f"where: no item has {shorten(term.as_py())} as its {name}")
    mask[facet.rows[is_wanted]] = True
    return mask


def passing_items(items: Entity, where: Mapping[str, Any]) -> np.ndarray:
    """A mask of the nodes. An item needs one of the values given for each column."""
    if not isinstance(where, Mapping):
        raise SettingError('where must be a dict, such as {"genre": "comedy"}')
    if where and not items.facets:
        raise SettingError(
            "--where needs a model that was fitted, by release 0.6 or later, on a table of item "
            "features with a category, list, flag or number"
        )
    names = {spelt: name for name in items.facets for spelt in (untyped(name), name.casefold())}
    mask = np.append(np.ones(len(items), dtype=bool), False)
    for given, values in where.items():
        name = given if given in items.facets else names.get(str(given).casefold(), str(given))
        check_known("column to filter by", [name], items.facets)
        is_several = isinstance(values, Iterable) and not isinstance(values, str)
        wanted = [str(each) for each in (values if is_several else [values])]
        mask &= _passing(items.facets[name], name, wanted, len(mask))
    return mask
