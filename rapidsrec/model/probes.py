"""Probes: a few pairs that are saved with their columns and scores, and checked on loading.

A model works its columns out with whatever code is installed. The probes show if that code has
changed what a column or a stacker means.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.engines import Engine
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.features.common.paths import PathSettings, may_sample
from rapidsrec.model.fitted import FittedModel
from rapidsrec.ops.arrays import distinct, random_words, stable_order
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import pair_keys
from rapidsrec.retrieval.histories import Histories, Views
from rapidsrec.retrieval.retriever import Retriever
from rapidsrec.retrieval.sources import PathSource
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context, silent_context

USERS = 4
NEAR_ITEMS, RANDOM_ITEMS = 18, 6  # per user
SCORE_TOLERANCE = 1e-4
# Of a column's value. Rounding differs between devices, and stays well inside this.
COLUMN_TOLERANCE = 1e-3


def _probe_pairs(graph: Graph, budget: int) -> Pairs:
    """Users of several degrees, each with items that paths reach and some that they may not."""
    backend, xp = graph.backend, graph.backend.xp
    active = stable_order(graph.interactions.degrees)[
        int((graph.interactions.degrees == 0).sum()) :
    ]
    places = (2 * xp.arange(USERS) + 1) * len(active) // (2 * USERS)
    users = distinct(active[places]).astype(np.int32)
    histories = Histories.of_users(graph, Views.of_graph(graph, None), users)
    near = Retriever(graph, [PathSource(graph, budget)]).candidates(histories, NEAR_ITEMS)
    drawn = random_words(backend, len(users) * RANDOM_ITEMS, 0) % graph.item_count
    ends = (near.users, near.items), (xp.repeat(users, RANDOM_ITEMS), drawn)
    keys = distinct(xp.concatenate([pair_keys(*each, graph.item_count) for each in ends]))
    return Pairs.from_keys(keys, graph.item_count)


def _names(fitted: FittedModel) -> list[str]:
    """The scorer's columns, and then the ranker's others."""
    return list(dict.fromkeys(fitted.scorer.columns + fitted.ranker.columns))


def _columns(fitted: FittedModel, pairs: Pairs, context: Context) -> FeatureMatrix:
    """Preparing is most of the work, and much of that uses one core. So the two kinds overlap."""
    features = fitted.features
    if fitted.ranks_by_history and not context.backend.on_gpu:
        with ThreadPoolExecutor(1) as pool:
            prepared = pool.submit(features.matrix, pairs, context)
            fitted.list_index(context)
            prepared.result()
    return fitted.every_column(pairs, context)


def make_probes(fitted: FittedModel, engine: Engine) -> Bundle:
    context = silent_context(engine)
    pairs = _probe_pairs(fitted.dataset.graph, fitted.recipe.ranking.budget)
    matrix, stack = _columns(fitted, pairs, context), engine.backend.xp.stack
    return {
        "users": pairs.users,
        "items": pairs.items,
        "columns": stack([matrix.columns[name] for name in _names(fitted)]),
        "scores": stack([each.predict(matrix, context) for each in (fitted.scorer, fitted.ranker)]),
    }


def _has_changed(saved: np.ndarray, found: np.ndarray, is_sampled: bool) -> bool:
    gaps, sizes = np.abs(found - saved), np.maximum(np.abs(found), np.abs(saved))
    if is_sampled:  # another processor may draw another sample, so only a gross change shows
        return not (gaps <= sizes / 2).mean() >= 0.5
    return not (gaps <= COLUMN_TOLERANCE * (sizes + np.abs(saved).mean())).all()


def what_changed(
    fitted: FittedModel, probes: Bundle, engine: Engine, is_same_code: bool = False
) -> str | None:
    """Why the model would not give the scores that it gave when it was saved, if that is so.

    Columns that agree keep their saved values, since rounding could tip a tree's split. With the
    code that saved it, only the stackers' libraries can differ.
    """
    context, graph = silent_context(engine), fitted.dataset.graph
    saved, changed = dict(zip(_names(fitted), probes["columns"], strict=True)), {}
    pairs = Pairs(probes["users"], probes["items"])
    found = saved if is_same_code else _columns(fitted, pairs, context).columns
    for name, column in saved.items():
        if name not in found:
            return f"its column {name} is no longer computed"
        config = fitted.recipe.features.get(name.partition(".")[0])
        is_sampled = isinstance(config, PathSettings) and may_sample(config, graph)
        if _has_changed(to_host(column), to_host(found[name]), is_sampled):
            changed[name] = found[name]
    gap, matrix = 0.0, FeatureMatrix(saved | changed)
    for stacker, scores in zip((fitted.scorer, fitted.ranker), probes["scores"], strict=True):
        gap = np.maximum(gap, float(abs(stacker.predict(matrix, context) - scores).max()))
    if gap <= SCORE_TOLERANCE:
        return None
    cause = f"columns such as {', '.join(list(changed)[:3])}" if changed else "the stackers"
    return f"the scores of its probe pairs have moved by up to {gap:.2g}, because of {cause}"
