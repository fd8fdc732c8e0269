"""How the columns of a feature table become rows of numbers whose dot products mean likeness.

A model keeps its encoders, so that new items are encoded as the first ones were.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from rapidsrec.data.facets import FacetKind
from rapidsrec.data.ids import TEXT
from rapidsrec.data.terms import TermKind, holds_counts, learn_terms, occurrences, term_rows
from rapidsrec.ops.backend import Array, Backend
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import unit_rows

type EncoderKind = Literal["vector", "number"] | TermKind
# A matrix with NaN for what is missing, or for the kinds that have terms, text or lists of it.
type Values = np.ndarray | pa.Array

QUANTILES = 9
# This many number columns on one scale are the dimensions of an embedding, and stay together.
FEWEST_DIMENSIONS = 8
SAME_SCALE = 10  # the factor by which a dimension's size may exceed the typical spread


@dataclass(frozen=True, eq=False)
class Encoder:
    """A "vector" is its columns side by side. A "number" is placed among its column's quantiles."""

    kind: EncoderKind
    columns: tuple[int, ...] = ()  # among the table's feature columns; none means all
    width: int = 0  # of a vector, if known
    table: np.ndarray = field(default_factory=lambda: np.zeros(0))  # quantiles, or terms' vectors
    terms: pa.Array = field(default_factory=lambda: pa.array([], TEXT))
    text_model: str = ""  # which gives a vector for the text of its column

    def encode(self, values: Values | Csr, backend: Backend) -> Array:
        """From numbers, or from each row's terms. A row of zeros stands for a missing value."""
        if isinstance(values, Csr):
            return term_rows(values, self.table)
        if self.kind == "vector" and self.width and np.isnan(values).all():
            return backend.xp.zeros((len(values), self.width), dtype=np.float32)
        if self.kind == "vector":
            return backend.xp.asarray(np.where(np.isnan(values), np.float32(0), values))
        steps = np.arange(len(self.table))
        distances = abs(np.interp(values, self.table, steps) - steps)
        return backend.xp.asarray(np.nan_to_num(np.maximum(2 - distances, 0)), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Encoding:
    """By default, all columns are numbers, and are used as they are."""

    encoders: Sequence[Encoder] = (Encoder("vector"),)
    names: Sequence[str] | None = None  # of the feature columns, if the user named them
    facets: Mapping[str, FacetKind] = field(default_factory=dict)  # the columns to filter by

    def blocks(
        self, values: Sequence[Values], backend: Backend
    ) -> tuple[list[Array], dict[int, Csr]]:
        """From each encoder's values. Several blocks get unit rows, so that none drowns another.

        Also gives the rows' terms, by the number of each encoder that has some.
        """
        terms = {
            number: occurrences(values[number], each.kind, each.terms, backend)
            for number, each in enumerate(self.encoders)
            if each.kind != "vector" and each.kind != "number"
        }
        found = [e.encode(terms.get(n, values[n]), backend) for n, e in enumerate(self.encoders)]
        return found if len(found) < 2 else [unit_rows(b)[:, : b.shape[1]] for b in found], terms


AS_GIVEN = Encoding()


def learn_encoder(
    kind: EncoderKind, columns: tuple[int, ...], values: Values, backend: Backend
) -> Encoder | None:
    """None if the values cannot show two items to be alike or unlike."""
    if kind == "vector" and holds_counts(values):
        kind = "counts"
    if kind == "vector":
        return Encoder(kind, columns, values.shape[1])
    if kind == "number":
        if len(distinct := np.unique(given := values[~np.isnan(values)])) < 2:
            return None
        knots = np.unique(np.quantile(given, np.linspace(0, 1, QUANTILES)))
        return Encoder(kind, columns, table=distinct if len(distinct) <= QUANTILES else knots)
    terms, vectors = learn_terms(values, kind, backend)
    return Encoder(kind, columns, table=vectors, terms=terms) if len(terms) else None


def embedding_columns(numbers: dict[int, np.ndarray]) -> list[int]:
    """Those of the number columns that are the dimensions of one embedding, if any are."""
    given = {at: values[~np.isnan(values)] for at, values in numbers.items()}
    given = {at: values for at, values in given.items() if len(values)}
    if len(given) < FEWEST_DIMENSIONS:
        return []
    limit = SAME_SCALE * np.median([values.std() for values in given.values()])
    found = [at for at, values in given.items() if max(abs(values.mean()), values.std()) <= limit]
    return found if len(found) >= FEWEST_DIMENSIONS else []
