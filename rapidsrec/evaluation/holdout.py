"""Held-out interactions, and how well lists find them."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.ids import NO_IDS
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.data.split import hold_out
from rapidsrec.errors import InputError
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.arrays import distinct, is_member, places_in_runs
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.ops.metrics import metrics_by_list
from rapidsrec.recipes.tables import ValidationSettings
from rapidsrec.runtime.context import Context
from rapidsrec.serving.lists import Asked, recommendations


def usual_split(
    sources: Sources, settings: ValidationSettings
) -> Literal["random", "time", "last"]:
    """The one that holds out what a model of these sources predicts."""
    if "times" not in sources.interactions.values:
        return "random"
    return "last" if settings.predict == "next" else "time"


def cut_test(sources: Sources, split: str, share: float, seed: int) -> tuple[Sources, Edges]:
    """What is left to fit on, and the interactions that are held out.

    A random split leaves no times, or the model would learn what comes later instead.
    """
    rows = sources.interactions
    if not (held := hold_out(rows, split, share, seed, sources.kind == "undirected")).any():
        raise InputError(rows.source, f"the {split} split holds nothing out")
    if split == "random":
        rows = replace(rows, values={k: v for k, v in rows.values.items() if k != "times"})
    return replace(sources, interactions=rows.where(~held)), rows.where(held)


class Lists(NamedTuple):
    """Rows in order of user, and then best first."""

    places: np.ndarray  # among the users of a `HeldOut`
    items: np.ndarray  # nodes

    def top(self, k: int) -> "Lists":
        kept = places_in_runs(self.places) < k
        return Lists(self.places[kept], self.items[kept])


class HeldOut:
    """Dislikes are left out, as are pairs that `dataset` has, unless lists may hold `repeats`.

    Users and items that it lacks count as misses.
    """

    def __init__(self, dataset: Dataset, test: Edges, repeats: bool = False) -> None:
        test, graph, self.repeats = dataset.feedback.likes(test), dataset.graph, repeats
        test = test.both_ways() if dataset.kind == "undirected" else test
        ends = dataset.nodes(test.starts, test.ends)
        is_known = graph.barred.holds(*ends)
        if repeats:
            is_known &= ~graph.interactions.holds(*ends)
        self.known_rows = int(is_known.sum())
        if not len(test := test.where(~to_host(is_known))):
            raise InputError(test.source, "no held-out interaction is new to the model")
        self.users, self._catalogue = NO_IDS.with_ids([test.starts]), len(dataset.items)
        items = dataset.items.vocabulary.with_ids([test.ends]).nodes(test.ends)
        self.keys = distinct(pair_keys(self.users.nodes(test.starts), items, ID_RANGE))
        self.items = self.keys % ID_RANGE
        self.nodes = dataset.users.vocabulary.nodes(self.users.ids)

    def by_user(self, lists: Lists, k: int) -> dict[str, np.ndarray]:
        """Each user's recall, NDCG and MRR."""
        hits = is_member(pair_keys(*lists, ID_RANGE), self.keys)
        relevant = np.bincount(self.keys // ID_RANGE)[lists.places]
        return metrics_by_list(lists.places, hits, relevant, len(self.users), k)

    def is_listed(self, lists: Lists, k: int) -> np.ndarray:
        """For each held-out pair."""
        return is_member(self.keys, np.sort(pair_keys(*lists.top(k), ID_RANGE)))

    def coverage(self, lists: Lists, k: int) -> float:
        return len(np.unique(lists.top(k).items)) / self._catalogue


def model_lists(fitted: FittedModel, held: HeldOut, k: int, context: Context) -> Lists:
    batches = list(recommendations(fitted, held.users.ids, k, Asked(repeats=held.repeats), context))
    users, items = (pa.concat_arrays([b[side] for b in batches]) for side in ("user", "item"))
    return Lists(held.users.nodes(users), fitted.dataset.items.vocabulary.nodes(items))
