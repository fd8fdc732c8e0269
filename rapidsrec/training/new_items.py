"""The stacker that orders new items. Folds hold few of them, so it hides whole items to learn."""

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.new_items import NewItemColumns
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation, random_words
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ranking.stacker import Examples, Stacker, fit_calibrated
from rapidsrec.ranking.trees import TreeSettings
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import cached

TREES = TreeSettings(trees=150, learning_rate=0.12, max_depth=4, colsample_bytree=0.4)
HIDDEN_SHARE, MOST_HIDDEN = 0.15, 3000
MOST_EDGES, NON_EDGES_PER_EDGE = 12_000, 15
# With fewer hidden edges than this to learn from, the ranker orders new items too.
FEWEST_EDGES = 500
VALIDATION_EVERY = 8  # users


def _fit(graph: Graph, seed: int, context: Context) -> Bundle:
    assert graph.content is not None
    backend, xp, edges = graph.backend, graph.backend.xp, graph.interactions
    items = xp.flatnonzero((edges.T.degrees > 0) & graph.content.any(axis=1))
    count = min(int(len(items) * HIDDEN_SHARE), MOST_HIDDEN)
    items = items[permutation(backend, len(items), seed)[:count]]
    is_hidden = xp.zeros(graph.item_count, dtype=bool)
    is_hidden[items] = True
    rest = graph.with_edges(~is_hidden[edges.indices])
    hidden = edges.where(is_hidden[edges.indices] & (rest.interactions.degrees[edges.rows] > 0))
    users = distinct(hidden.rows)
    users = users[permutation(backend, len(users), seed)]
    users = users[xp.cumsum(hidden.degrees[users]) <= MOST_EDGES]
    true = xp.sort(hidden.keys[hidden.entries(users)[1]])
    if len(true) < FEWEST_EDGES:
        return {}
    drawn = random_words(backend, len(true) * NON_EDGES_PER_EDGE, derive_seed(seed, 0)) % count
    others = (true // graph.item_count).repeat(NON_EDGES_PER_EDGE), items[drawn]
    keys = distinct(xp.concatenate([true, pair_keys(*others, graph.item_count)]))
    pairs, labels = Pairs.from_keys(keys, graph.item_count), is_member(keys, true)
    is_validation = is_member(pairs.users, xp.sort(users[::VALIDATION_EVERY]))
    if labels[is_validation].all() or labels[~is_validation].all() or is_validation.all():
        return {}
    matrix = NewItemColumns(rest, is_hidden, context.engine.estimators).matrix(pairs, context)
    examples, parts = Examples(matrix, labels, pairs.users), (~is_validation, is_validation)
    return fit_calibrated(examples, *parts, TREES, context, "new items fit").parts


def fit_new_item_ranker(graph: Graph, recipe: Recipe, context: Context) -> Stacker | None:
    if graph.content is None or graph.is_one_type:
        return None
    seed = recipe.validation.seed
    parts = cached(context, "new items", [seed, recipe.content], lambda: _fit(graph, seed, context))
    return Stacker(parts) if parts else None
