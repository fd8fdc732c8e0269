"""Features of items, users or nodes: a table keyed by id, or a matrix whose row i is for id i."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.encoders import (
    Encoder,
    EncoderKind,
    Encoding,
    Values,
    embedding_columns,
    learn_encoder,
)
from rapidsrec.data.entities import Attribute, AttributeTable, EntityName
from rapidsrec.data.facets import Facet, FacetKind
from rapidsrec.data.ids import TEXT, on_host
from rapidsrec.data.terms import split_terms
from rapidsrec.errors import InputError, SettingError, check_known, shorten
from rapidsrec.io.columns import ITEM, USER, Column, named_columns, row_labels, stem
from rapidsrec.io.feature_columns import as_numbers, as_words, kind_of
from rapidsrec.io.fields import Fields
from rapidsrec.io.layout import Layout
from rapidsrec.io.matrices import (
    MATRIX_SUFFIXES,
    MAX_CONTENT_BYTES,
    MAX_CONTENT_COLUMNS,
    checked_matrix,
    read_content,
)
from rapidsrec.io.sentences import embed_texts, model_name
from rapidsrec.io.tables import Table, has_suffix, open_table
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn

_KEYS = {
    "item": Column((*ITEM.names, "id")),
    "user": Column((*USER.names, "id")),
    "node": Column(("node", "id", "vertex")),
}


def from_matrix(label: str, values: Any) -> AttributeTable:
    """From a NumPy, CuPy, SciPy or PyTorch matrix."""
    if hasattr(values, "detach"):
        values = values.detach().float().cpu().numpy()
    values = values.toarray() if hasattr(values, "toarray") else values
    values = values.get() if hasattr(values, "__cuda_array_interface__") else values
    return AttributeTable.of_matrix(label, checked_matrix(label, np.asarray(values)))


@dataclass(eq=False)
class _Features:
    """The rows of a table. `fields` has the ids, and then a column for each of `names`."""

    fields: Fields
    names: list[str]
    is_named: bool
    date_order: str | None
    noun: str  # "item", "user" or "node"

    def __post_init__(self) -> None:
        self._numbers: dict[int, np.ndarray] = {}

    def _column(self, at: int) -> Fields:
        return replace(self.fields, columns=[self.fields.columns[at + 1]])

    def kind(self, at: int) -> str:
        return kind_of(on_host(self.fields.columns[at + 1]), self.names[at])

    def numbers(self, at: int) -> np.ndarray:
        if at not in self._numbers:
            self._numbers[at] = as_numbers(self._column(at), self.names[at], self.date_order)
        return self._numbers[at]

    def values(self, kind: EncoderKind, columns: Sequence[int]) -> Values:
        if kind == "number" and self.numbers(columns[0]).shape[1] == 1:
            return self.numbers(columns[0])
        if kind == "number":
            raise InputError(self.fields.source, f"{self.names[columns[0]]} holds lists")
        if kind not in ("vector", "counts"):
            return as_words(self._column(columns[0]), self.names[columns[0]])
        with np.errstate(over="ignore"):
            return np.hstack([self.numbers(at) for at in columns], dtype=np.float32)

    def facet(self, kind: FacetKind, at: int) -> Facet:
        if kind in ("category", "list"):
            rows, terms = split_terms(self.values(kind, [at]), kind)
            return Facet(kind, rows, terms.cast(TEXT))
        values = self.numbers(at)[:, 0].astype(np.float64)
        rows = np.flatnonzero(values > 0 if kind == "flag" else ~np.isnan(values))
        return Facet(kind, rows, pa.array(values[rows]))

    def named(self, given: str) -> str | None:
        """The column that is called so, if need be in another letter case."""
        spelt = {name.casefold(): name for name in self.names}
        return given if given in self.names else spelt.get(given.casefold())

    def title(self, columns: Sequence[int]) -> str:
        return self.names[columns[0]] + f" and {len(columns) - 1:,} more" * (len(columns) > 1)


def _read(table: Table, noun: str, layout: Layout, context: Context) -> _Features:
    width = max(table.width, len(table.header) if table.width else 0)
    key = named_columns(table, [_KEYS[noun]]).get(0, min(table.indices, default=0))
    if not (positions := sorted(set(range(width)) - row_labels(table) - {key})):
        raise InputError(table.source, f"expected rows of the {noun} id and one or more features")
    is_named = len(table.header) == width
    names = table.header if is_named else [f"column {n + 1}" for n in range(width)]
    context.log(f"{table.source}: {table.assumptions()}; {noun} is {shorten(names[key])}")
    if not (batches := list(table.batches([key, *positions], names, exact=True))):
        raise InputError(table.source, "the table is empty")
    fields = replace(Fields.joined(batches), decimal=layout.decimal)
    titles: dict[str, None] = {}
    for at in positions:
        titles[f"{names[at]} ({at + 1})" if names[at] in titles else names[at]] = None
    fields = fields.without(fields.lacks_id(0), f"no {noun} id")
    return _Features(fields, list(titles), is_named, layout.date_order, noun)


def _plan(features: _Features, asked: Mapping[str, str]) -> list[tuple[str, tuple[int, ...]]]:
    """The kind and the columns of each encoder. Flags go together, as an embedding's numbers do."""
    names = features.names
    asked = {name: kind for given, kind in asked.items() if (name := features.named(given))}
    kinds = [asked.get(name) or features.kind(at) for at, name in enumerate(names)]
    numbers = [at for at, kind in enumerate(kinds) if kind == "number" and names[at] not in asked]
    for at in embedding_columns({at: features.numbers(at) for at in numbers}):
        kinds[at] = "vector"
    groups: dict[tuple[str, int], list[int]] = {}
    for at, kind in enumerate(kinds):
        is_shared = kind in ("flag", "ignore")
        is_shared = is_shared or (kind == "vector" and features.numbers(at).shape[1] == 1)
        groups.setdefault((kind, -1 if is_shared else at), []).append(at)
    return [(kind, tuple(columns)) for (kind, _), columns in groups.items()]


def _learn(features: _Features, layout: Layout, context: Context) -> Encoding:
    encoders, taken, facets = list[Encoder](), [], dict[str, FacetKind]()
    for kind, columns in _plan(features, layout.feature_kind or {}):
        encoder, encoded_as = None, cast(EncoderKind, "vector" if kind == "flag" else kind)
        if kind in get_args(FacetKind.__value__) and features.noun != "user":
            facets |= {features.names[at]: cast(FacetKind, kind) for at in columns}
        text_model = kind == "text" and layout.text_model
        if kind != "ignore":
            values = features.values(encoded_as, columns)
            encoder = learn_encoder(encoded_as, columns, values, context.backend)
            kind += "" if encoder else ", but unused, since it groups no rows"
        encoders += [encoder] if encoder else []
        if text_model:
            encoders.append(Encoder("vector", columns, text_model=model_name(text_model)))
            kind = "text, and through the text model"
        taken.append(f"{shorten(features.title(columns))} as {kind}")
    context.log(f"{features.fields.source}: took {'; '.join(taken)}. --feature-kind changes that")
    if not encoders:
        warn(f"{features.fields.source}: no column can be used")
    return Encoding(encoders, features.names if features.is_named else None, facets)


def _matched(features: _Features, like: Encoding) -> list[Sequence[int]]:
    """The columns for each of a model's encoders: by name if both have names, else by position."""
    source, every = features.fields.source, range(len(features.names))
    wanted: list[Sequence[int]] = [encoder.columns or every for encoder in like.encoders]
    if like.names is None or not features.is_named:
        if (needed := max(max(columns) for columns in wanted) + 1) > len(every):
            raise InputError(source, f"expected {needed} features, found {len(every)}")
        return wanted
    places = {name.casefold(): at for at, name in enumerate(features.names)}
    places |= {name: at for at, name in enumerate(features.names)}
    own = [places.get(name, places.get(name.casefold(), -1)) for name in like.names]
    for name in (like.names[at] for columns in wanted for at in columns if own[at] < 0):
        cause = f"it lacks the column {shorten(name)}, which the model was fitted on"
        raise InputError(source, cause)
    if unused := [features.names[at] for at in every if at not in own]:
        warn(f"{source}: {len(unused):,} new columns are unused, such as {shorten(unused[0])}")
    return [[own[at] for at in columns] for columns in wanted]


def _values(
    features: _Features, encoder: Encoder, columns: Sequence[int], context: Context
) -> Values:
    if encoder.text_model:
        return embed_texts(features.values("text", columns), encoder.text_model, context)
    return features.values(encoder.kind, columns)


def _encoded(features: _Features, encoding: Encoding, context: Context) -> AttributeTable:
    fields, attributes, key = features.fields, {}, f"{features.noun} id"
    ids = fields.host_ids(0, key)
    facets = {
        name: features.facet(kind, features.names.index(own))
        for name, kind in encoding.facets.items()
        if (own := features.named(name))
    }
    if not encoding.encoders:
        return AttributeTable(fields.source, {}, ids, encoding, facets=facets)
    matched = list(zip(encoding.encoders, _matched(features, encoding), strict=True))
    values = [_values(features, *each, context) for each in matched]
    first_row = pc.index_in(ids, ids).to_numpy()
    again, differs = np.flatnonzero(first_row != np.arange(len(ids))), np.zeros(len(ids), bool)
    blocks, terms = encoding.blocks(values, context.backend)
    for (encoder, columns), block in zip(matched, blocks, strict=True):
        rows = checked_matrix(fields.source, to_host(block))
        differs[again] |= (rows[again] != rows[first_row[again]]).any(axis=1)
        title = features.title(columns) + " (text model)" * bool(encoder.text_model)
        attributes[title] = Attribute(encoder.kind, rows)
    fields.refuse(differs, 0, key, "is given twice, with other values")
    if (width := sum(block.shape[1] for block in blocks)) > MAX_CONTENT_COLUMNS:
        cause = f"its columns come to {width:,} numbers, and the limit is {MAX_CONTENT_COLUMNS:,}"
        raise InputError(fields.source, f"{cause}; pass --feature-kind COLUMN=ignore for some")
    return AttributeTable(fields.source, attributes, ids, encoding, terms=terms, facets=facets)


def _with_counts_as_terms(table: AttributeTable, context: Context) -> AttributeTable:
    """A matrix stays as it is, unless it is a bag of words."""
    matrix = table.attributes["features"].values
    encoder = learn_encoder("vector", tuple(range(matrix.shape[1])), matrix, context.backend)
    if encoder is None or encoder.kind == "vector":
        return table
    context.log(f"{table.source}: took the matrix as counts of terms, and weighed them by rarity")
    (rows,), terms = (encoding := Encoding([encoder])).blocks([matrix], context.backend)
    attributes = {"features": Attribute(encoder.kind, to_host(rows))}
    return replace(table, attributes=attributes, encoding=encoding, terms=terms)


def _opened(source: Any, noun: str, layout: Layout, context: Context) -> _Features | AttributeTable:
    """A matrix needs no more reading."""
    label, is_path = f"{noun}_features", isinstance(source, str | Path)
    is_table = isinstance(source, dict) or hasattr(source, "columns")
    if hasattr(source, "reset_index"):
        keyed_by_index = source.index.name is not None or "Range" not in type(source.index).__name__
        names = (stem(str(name)) for name in getattr(source, "columns", ()))
        has_key = any(name in _KEYS[noun].names for name in names)
        source = source.reset_index() if keyed_by_index and not has_key else source
    elif not is_table and (not is_path or has_suffix(Path(source), MATRIX_SUFFIXES)):
        if is_path:
            return AttributeTable.of_matrix(Path(source), read_content(Path(source)))
        return from_matrix(label, source)
    table = open_table(source, label, context.engine.tables, layout, limit=MAX_CONTENT_BYTES)
    return _read(table, noun, layout, context)


def read_features(
    sources: Mapping[EntityName, Any],
    layout: Layout,
    context: Context,
    like: Mapping[EntityName, Encoding],
    is_one_type: bool = False,
) -> dict[EntityName, AttributeTable]:
    """`like` has the encodings of a model that the rows are to join."""
    opened = {
        entity: _opened(source, "node" if is_one_type else entity, layout, context)
        for entity, source in sources.items()
    }
    tables = {entity: each for entity, each in opened.items() if isinstance(each, _Features)}
    if opened and not tables:
        layout.refuse(("feature_kind", "text_model"), "the features are a matrix")
    names = [name for table in tables.values() for name in table.names]
    asked = layout.feature_kind or {}
    unknown = [name for name in asked if not any(each.named(name) for each in tables.values())]
    check_known("feature column", unknown, names)
    encodings = {k: like.get(k) or _learn(table, layout, context) for k, table in tables.items()}
    if layout.text_model and not any(e.text_model for k in tables for e in encodings[k].encoders):
        raise SettingError("--text-model does not apply: no feature is taken as text")
    return {
        entity: _encoded(each, encodings[entity], context)
        if isinstance(each, _Features)
        else _with_counts_as_terms(each, context)
        for entity, each in opened.items()
    }
