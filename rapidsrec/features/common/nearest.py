"""The search for the items whose vectors are nearest to a query's."""

from rapidsrec.engines.estimators import Estimators
from rapidsrec.ops.backend import Array, backend_of


class NearestItems:
    """Among the `searched` rows of a table of unit vectors."""

    def __init__(self, unit: Array, searched: Array, estimators: Estimators) -> None:
        self._searched = searched
        self._search = estimators.nearest(unit[searched]) if len(searched) else None

    def __call__(self, queries: Array, count: int) -> Array:
        """A row of items for each query, nearest first: `count`, or as many as are searched."""
        if self._search is None or not len(queries):
            return backend_of(queries).xp.empty((len(queries), 0), dtype=self._searched.dtype)
        return self._searched[self._search(queries, min(count, len(self._searched)))]
