"""Ranking metrics on held-out interactions, beside a popularity baseline."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rapidsrec.backend import choose_backend, to_host
from rapidsrec.data.dataset import Dataset
from rapidsrec.data.ids import NO_IDS
from rapidsrec.data.sources import Edges, Layout, read_interactions, read_sources
from rapidsrec.errors import InputError
from rapidsrec.metrics import list_metrics
from rapidsrec.ops.arrays import distinct, distinct_with_inverse, permutation
from rapidsrec.ops.csr import pair_keys, split_keys
from rapidsrec.pipeline.fit import fit_sources, model_recipe
from rapidsrec.runtime import Runtime, open_runtime, open_stages
from rapidsrec.serving.fitted import Fitted
from rapidsrec.serving.lists import recommendations
from rapidsrec.serving.store import read_model
from rapidsrec.settings import SettingError, check_known, check_range
from rapidsrec.stack.retrieval import first_unread, most_read


def hold_out(edges: Edges, split: str, share: float, seed: int) -> np.ndarray:
    """A mask of rows: a random share of the distinct pairs, or the latest rows."""
    if split == "time":
        if "time" not in edges.details:
            raise SettingError("a split by time needs --time-column")
        return edges.details["time"] > np.quantile(edges.details["time"], 1 - share, method="lower")
    users, items = (NO_IDS.with_ids([ids]).nodes(ids) for ids in (edges.starts, edges.ends))
    keys, pair_of_row = distinct_with_inverse(pair_keys(users, items, int(items.max()) + 1))
    return (permutation(choose_backend("cpu")[0], len(keys), seed) < share * len(keys))[pair_of_row]


class HeldOut:
    """Pairs that `data` has are left out. Users and items that it lacks count as misses."""

    def __init__(self, data: Dataset, test: Edges) -> None:
        upload = data.graph.backend.xp.asarray
        ends = data.users.nodes(test.starts), data.items.nodes(test.ends)
        test = test.where(~to_host(data.graph.reads.holds(*map(upload, ends))))
        if not len(test):
            raise InputError(test.source, "no held-out interaction is new to the model")
        self.users, items = NO_IDS.with_ids([test.starts]), data.items.with_ids([test.ends])
        keys = pair_keys(self.users.nodes(test.starts), items.nodes(test.ends), len(items))
        self.truth, self._catalogue = split_keys(distinct(keys), len(items)), len(data.items)
        self.nodes = data.users.nodes(self.users.ids)

    def judge(self, places: np.ndarray, items: np.ndarray, k: int) -> dict[str, float]:
        """Lists, as rows of a position in `users` and an item's node."""
        return list_metrics((places, items), self.truth, k, self._catalogue)


def judge_lists(fitted: Fitted, test: Edges, k: int, runtime: Runtime) -> dict[str, Any]:
    data, graph, held = fitted.data, fitted.data.graph, HeldOut(fitted.data, test)
    batches = list(recommendations(fitted, held.users.ids, k, None, runtime))
    users, items = (pa.concat_arrays([b[side] for b in batches]) for side in ("user", "item"))
    nodes = graph.backend.xp.asarray(held.nodes)
    places, popular = first_unread(graph, nodes, most_read(graph), min(k, len(data.items)))
    return {
        "k": k,
        "users": len(held.users),
        "unknown_users": int((held.nodes == len(data.users)).sum()),
        "held_out": len(held.truth[0]),
        "model": held.judge(held.users.nodes(users), data.items.nodes(items), k),
        "popularity": held.judge(to_host(places), to_host(popular), k),
    }


def evaluate_lists(
    model: str | Path | None = None,
    *,
    interactions: Any = None,
    test: Any = None,
    split: str | None = None,
    held_out: float | None = None,
    k: int = 20,
    recipe: str | Path = "default",
    settings: Mapping[str, object] | None = None,
    item_links: Any = None,
    user_links: Any = None,
    item_features: Any = None,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    quiet: bool = False,
    **layout: Any,
) -> dict[str, Any]:
    """Without `test`, the share `held_out` (0.2) of `interactions` is cut by `split` ("random")."""
    if (model is None) == (interactions is None) or (model is not None and test is None):
        raise SettingError("give OUT and --labels, or MODEL and --test, or --interactions")
    if test is not None and (split is not None or held_out is not None):
        raise SettingError("a test file needs no split")
    check_known("option", layout, [field.name for field in fields(Layout)])
    check_known("split", [split := split or "random"], ("random", "time"))
    check_range("held_out", held_out := 0.2 if held_out is None else held_out, 0.001, 0.9)
    check_range("k", k, 1, 10**9)
    chosen, stages, how = (
        model_recipe(recipe, settings, seed),
        open_stages(device, engine, quiet),
        Layout(**layout),
    )
    if test is not None:
        test = read_interactions(test, "test", replace(how, time_column=None), stages)
    if model is None:
        sources = read_sources(interactions, item_links, user_links, item_features, how, stages)
    if test is None:
        held = hold_out(sources.interactions, split, held_out, chosen.validation.seed)
        test, sources = (
            sources.interactions.where(held),
            replace(sources, interactions=sources.interactions.where(~held)),
        )
        if not len(test):
            raise InputError(test.source, f"the {split} split holds nothing out")
    with open_runtime(stages, None, workers, scheduler) as runtime:
        fitted = (
            read_model(Path(model), stages.backend)
            if model
            else fit_sources(sources, chosen, runtime)
        )
        return judge_lists(fitted, test, k, runtime)
