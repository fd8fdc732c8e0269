"""Items' plain values, such as a genre or a price, which a model keeps to filter lists by."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

type FacetKind = Literal["number", "flag", "category", "list"]


@dataclass(frozen=True, eq=False)
class Facet:
    """One column, on the host: an entry for each value that is given, or flag that is set."""

    kind: FacetKind
    rows: np.ndarray
    values: pa.Array  # float64 for a number or flag, and otherwise text in lower case

    def with_rows(self, nodes: np.ndarray, new: "Facet | None") -> "Facet":
        """These nodes lose their values, and take those of the rows of `new`."""
        kept = ~np.isin(self.rows, nodes)
        rows, values = [self.rows[kept]], [self.values.filter(kept)]
        if new is not None:
            rows.append(nodes[new.rows])
            values.append(new.values)
        return Facet(self.kind, np.concatenate(rows).astype(np.int32), pa.concat_arrays(values))

    def emptied(self) -> "Facet":
        return Facet(self.kind, self.rows[:0], self.values[:0])
