"""Ranking metrics on held-out interactions, beside a popularity baseline."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.ids import NO_IDS
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.data.split import hold_out
from rapidsrec.errors import InputError
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.arrays import distinct, is_member
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.ops.metrics import list_metrics
from rapidsrec.runtime.context import Context
from rapidsrec.serving.lists import recommendations


def cut_test(sources: Sources, split: str, share: float, seed: int) -> tuple[Sources, Edges]:
    """What is left to fit on, and the interactions that are held out."""
    rows = sources.interactions
    if not (held := hold_out(rows, split, share, seed)).any():
        raise InputError(rows.source, f"the {split} split holds nothing out")
    return replace(sources, interactions=rows.where(~held)), rows.where(held)


class HeldOut:
    """Pairs that `dataset` has are left out. Users and items that it lacks count as misses."""

    def __init__(self, dataset: Dataset, test: Edges) -> None:
        is_known = dataset.graph.interactions.holds(*dataset.nodes(test.starts, test.ends))
        self.known_rows = int(is_known.sum())
        if not len(test := test.where(~to_host(is_known))):
            raise InputError(test.source, "no held-out interaction is new to the model")
        self.users, self._catalogue = NO_IDS.with_ids([test.starts]), len(dataset.items)
        items = dataset.items.vocabulary.with_ids([test.ends]).nodes(test.ends)
        self.keys = distinct(pair_keys(self.users.nodes(test.starts), items, ID_RANGE))
        self.unknown_items = len(np.unique(items[items >= len(dataset.items)]))
        self.nodes = dataset.users.vocabulary.nodes(self.users.ids)

    def measure(self, places: np.ndarray, items: np.ndarray, k: int) -> dict[str, float]:
        """Lists, as rows of a position in `users` and an item's node, best first."""
        hits = is_member(pair_keys(places, items, ID_RANGE), self.keys)
        relevant = np.bincount(self.keys // ID_RANGE)[places]
        coverage = len(np.unique(items)) / self._catalogue
        return list_metrics(places, hits, relevant, len(self.users), k) | {"coverage": coverage}


def evaluate_lists(fitted: FittedModel, test: Edges, k: int, context: Context) -> dict[str, Any]:
    dataset, held = fitted.dataset, HeldOut(fitted.dataset, test)
    batches = list(recommendations(fitted, held.users.ids, k, None, context))
    users, items = (pa.concat_arrays([b[side] for b in batches]) for side in ("user", "item"))
    nodes = context.backend.xp.asarray(held.nodes)
    places, popular = fitted.popular.top(nodes, min(k, len(dataset.items)))
    return {
        "k": k,
        "users": len(held.users),
        "unknown_users": int((held.nodes == len(dataset.users)).sum()),
        "unknown_items": held.unknown_items,
        "held_out": len(held.keys),
        "already_known": held.known_rows,
        "model": held.measure(held.users.nodes(users), dataset.items.vocabulary.nodes(items), k),
        "popularity": held.measure(to_host(places), to_host(popular), k),
    }
