"""The second stacker, which orders lists. It learns which retrieved items were held out."""

import json
from dataclasses import replace
from typing import Any

from rapidsrec.data.graph import Pairs
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation, random_words
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.metrics import list_metrics
from rapidsrec.ops.ranks import best_first
from rapidsrec.ranking.stacker import Examples, Stacker, fit_calibrated, fit_list_network
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.recipes.tables import RankingSettings
from rapidsrec.retrieval.index import ListIndex
from rapidsrec.retrieval.retriever import RetrievalSettings
from rapidsrec.runtime.bundle import Bundle, as_json, nested, under
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import cached, start_task
from rapidsrec.training.first_stage import Split, columns_key
from rapidsrec.training.neighbours import NeighbourFinder
from rapidsrec.training.pruner import fit_pruner
from rapidsrec.training.scorer import scorer_key
from rapidsrec_kernels.portable.hashing import RANGE

VALIDATION_SHARE = 0.12
MOST_VALIDATION_LISTS = 2400
LIST_LENGTH = 20
# With fewer retrieved edges or non-edges than this to learn from, the scorer orders lists too.
MIN_CLASS = 20
# With fewer lists than this that hold an edge, trees do better than a network.
FEWEST_FOR_NETWORK = 1000
WIDTH = 64  # of its first layer


def list_examples(
    features: Features,
    finder: NeighbourFinder,
    held_out: Pairs,
    item_weights: Array,
    settings: RankingSettings,
    is_dated: bool,
    lists: int,
    context: Context,
) -> Bundle:
    """Some users' lists. Those for validation are whole, and `is_sampled` marks the rows to fit.

    The sample follows `item_weights`, for the reason that `training.weights` gives. A list with no
    held-out edge tells nothing about order, and is kept only for validation.
    """
    features = replace(features)  # a copy, so that what it prepares is freed on return
    graph, backend, seed = features.graph, context.backend, context.seed
    users = distinct(held_out.users)
    users = users[graph.interactions.degrees[users] > 0]
    users = users[permutation(backend, len(users), seed)[:lists]]
    if not len(users):
        return {}
    most = lists * MOST_VALIDATION_LISTS // settings.list_count(graph.user_count)
    validation_users = backend.xp.sort(users[: min(int(len(users) * VALIDATION_SHARE), most) + 1])
    families = [name for name in features.configs if name not in settings.without]
    given = features, families, finder(graph, context), settings
    with context.stage("list index", graph.item_count, "items"):
        index = ListIndex(*given, context.engine.estimators, is_dated)
    with context.stage("retrieval", len(users), "users"):
        histories = index.histories(backend.xp.sort(users))
        pairs = index.candidates(histories, settings.candidates)
    labels = is_member(*(pair_keys(p.users, p.items, graph.item_count) for p in (pairs, held_out)))
    is_validation = is_member(pairs.users, validation_users)
    typical = backend.xp.sort(item_weights[held_out.items])[len(held_out) // 2]
    chances = item_weights[pairs.items] / typical
    chances *= backend.xp.where(is_validation, 1, settings.kept_negatives)
    luck = random_words(backend, len(pairs), seed) / RANGE
    # Where more non-edges are due than there are, edges are left out instead.
    is_sampled = backend.xp.where(labels, luck * chances < 1, luck < chances)
    kept = is_validation | (is_sampled & is_member(pairs.users, pairs.users[labels & is_sampled]))
    rows = {"labels": labels, "is_validation": is_validation, "is_sampled": is_sampled}
    rows["users"] = pairs.users
    rows["relevant"] = backend.xp.bincount(held_out.users, minlength=graph.user_count)[pairs.users]
    cheap = index.for_pruner(histories, pairs := pairs[kept], context)
    columns = index.for_ranker(histories, pairs, context, cheap).columns
    parts = nested(columns=columns) | {"for_pruner": as_json(list(cheap.columns))}
    return parts | {name: values[kept] for name, values in rows.items()}


def _all_lists(split: Split) -> list[Bundle]:
    folds, recipe, context = split.folds, split.recipe, split.context
    settings, pending = recipe.ranking, []
    lists = -(-settings.list_count(split.dataset.graph.user_count) // len(folds))
    retrieval = settings.model_dump(
        include={*RetrievalSettings.model_fields, "kept_negatives", "lists", "without"}
    )
    for number, (fold, first_stage) in enumerate(zip(folds, split.first_stages, strict=True)):
        columns = [columns_key(recipe, number, name) for name in recipe.features]
        key = [columns, recipe.validation, recipe.content, retrieval, lists]
        features = Features(recipe.features, first_stage.trained(), fold.graph)
        seeded = replace(context, seed=derive_seed(context.seed, number))
        assert fold.weights is not None
        held_out, is_dated = fold.pairs[fold.labels], recipe.is_dated(fold.graph.has_times)
        task = (
            features,
            split.neighbour_finder,
            held_out,
            fold.weights[1],
            settings,
            is_dated,
            lists,
        )
        with context.progress.about(f"lists of fold {number + 1}"):
            pending.append(start_task(seeded, "lists", key, list_examples, *task))
    return [part for wait in pending if (part := wait())]


def fit_ranker(split: Split, scorer: Stacker) -> tuple[Stacker, Stacker | None, dict[str, Any]]:
    """The ranker, any pruner, and their recall on the validation lists."""
    recipe, context = split.recipe, split.context

    def fit() -> Bundle:
        if parts := _all_lists(split):
            return _fit(parts, recipe, split.dataset.graph.user_count, context)
        return {"metrics": as_json({})}

    result = cached(context, "ranker", [scorer_key(recipe), recipe.ranking], fit)
    ranker, pruner = (Stacker(p) if (p := under(k, result)) else None for k in ("ranker", "pruner"))
    return ranker or scorer, pruner, json.loads(result["metrics"])


def _fit(parts: list[Bundle], recipe: Recipe, user_count: int, context: Context) -> Bundle:
    """Only "metrics", with nothing in them, if there is too little to learn from."""
    xp, for_pruner = context.backend.xp, json.loads(parts[0]["for_pruner"])
    labels, is_validation, is_sampled, relevant = (
        xp.concatenate([part[name] for part in parts])
        for name in ("labels", "is_validation", "is_sampled", "relevant")
    )
    lists = xp.concatenate([part["users"] + n * user_count for n, part in enumerate(parts)])
    columns = FeatureMatrix.joined([under("columns", part) for part in parts])
    parts.clear()  # to free them
    fitted_on = ~is_validation, is_validation & is_sampled
    training, validation = (
        min(int((rows & labels).sum()), int((rows & ~labels).sum())) for rows in fitted_on
    )
    if training < MIN_CLASS or not validation:
        return {"metrics": as_json({})}
    examples, steps = Examples(columns, labels, lists), recipe.ranking.network_steps
    if is_network := steps and len(distinct(lists[fitted_on[0]])) >= FEWEST_FOR_NETWORK:
        ranker = fit_list_network(examples, *fitted_on, steps, WIDTH, context, "ranker fit")
    else:
        ranker = fit_calibrated(examples, *fitted_on, recipe.ranking, context, "ranker fit")
        if not any(ranker.importance().values()):  # no tree found a split
            return {"metrics": as_json({})}
    rows, found = xp.flatnonzero(is_validation), nested(ranker=ranker.parts)
    scores = ranker.predict(columns, context, rows)
    if is_network:
        cheap = replace(
            examples, features=FeatureMatrix({k: columns.columns[k] for k in for_pruner})
        )
        pruner, is_kept = fit_pruner(cheap, *fitted_on, rows, scores, context)
        found, scores = found | nested(pruner=pruner.parts if pruner else {}), scores * is_kept
    order, places = best_first(scores, lists[rows])
    top, count = rows[order[places < LIST_LENGTH]], int((places == 0).sum())
    listed = to_host(lists[top]), to_host(labels[top]), to_host(relevant[top])
    recall = list_metrics(*listed, max(count, 1), LIST_LENGTH)["recall"]
    return found | {"metrics": as_json({f"recall_at_{LIST_LENGTH}": recall, "lists": count})}
