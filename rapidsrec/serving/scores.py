"""Scores for a table of pairs, which streams through in batches."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.data.ids import on_host
from rapidsrec.data.matching import MANY
from rapidsrec.engines.tables import Batch
from rapidsrec.io.layout import Layout
from rapidsrec.io.tables import open_table, read_columns
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import score_rows
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.context import Context

PAIR_SOURCES = pa.array(
    ["model", "known", "unknown user", "unknown item", "unknown user and item", "ruled out"]
)


def count_unknown(batch: Batch) -> int:
    """The rows with an unknown id."""
    return pc.starts_with(batch["source"], "unknown").true_count


def score_batches(
    fitted: FittedModel, pairs: Any, layout: Layout, context: Context
) -> Iterator[Batch]:
    """Rows of user, item, score and source, in the table's order."""
    dataset, wanted = fitted.dataset, layout.columns(fitted.dataset.graph.is_one_type)
    table = open_table(pairs, "pairs", context.engine.tables, layout, wanted, np.inf)
    batches = read_columns(table, wanted, context.log)
    for number in itertools.count():
        with context.stage("read", 0, "rows", ends_early=True) as advance:
            if (fields := next(batches, None)) is None:
                return
            advance(len(fields))
        ids = fields.ids(0, "user id"), fields.ids(1, "item id")
        if not number:
            dataset.check_pairs(
                table.source, *ids, MANY if isinstance(table.source, Path) else np.inf
            )
        users, items = dataset.nodes(*ids)
        scores = to_host(score_rows(fitted, users, items, context))
        unknown = to_host((users == len(dataset.users)) + 2 * (items == len(dataset.items)))
        is_ruled_out = to_host(dataset.graph.barred.holds(users, items)) & (scores == 0)
        source = PAIR_SOURCES.take(
            np.select([unknown > 0, is_ruled_out], [unknown + 1, 5], scores == 1)
        )
        yield {"user": on_host(ids[0]), "item": on_host(ids[1]), "score": scores, "source": source}
