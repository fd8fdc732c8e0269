"""Probabilities for candidates whose false pairs are not uniform, learnt without their labels.

Trees learn to tell each fold's held-out edges from a sample of the candidates, with the columns of
both taken from that fold's graph. Their odds are the ratio of the two densities.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rapidsrec.competition.decision import Parts, even_sample
from rapidsrec.competition.nearness import WithNearness
from rapidsrec.competition.predict import Method, model_key, scored_parts
from rapidsrec.competition.uniformity import looks_uniform
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.io.course import Candidates, as_ids
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import HIGHEST_NEW_SCORE, score_with
from rapidsrec.ops.arrays import distinct, distinct_with_inverse
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import ID_RANGE, pair_keys, split_keys
from rapidsrec.ranking.calibration import estimate_share
from rapidsrec.ranking.mixture import STRATA, Rows, fit_mixture, mixture_probabilities
from rapidsrec.ranking.stacker import Stacker, fit_weighted
from rapidsrec.ranking.trees import Labelled, TreeSettings
from rapidsrec.runtime.bundle import Bundle, nested, under
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.spool import Spool
from rapidsrec.runtime.tasks import cached
from rapidsrec.training.first_stage import Split
from rapidsrec.training.folds import Fold
from rapidsrec_kernels.portable.hashing import RANGE, draw

SAMPLED_ROWS = 300_000
FEWEST_PAIRS = 100  # with fewer new candidates than this, nothing can be learnt from them
CANDIDATES_PER_EDGE = 2
# Users are divided into groups, and each group is judged by trees that trained on the others.
GROUPS = 3
TREES = TreeSettings(trees=200, learning_rate=0.08, max_depth=6, colsample_bytree=0.3)
CANDIDATES_PER_LEAF = 40
# A shortlist looks true to the scorer, yet lacks whole kinds of edge. Its share then seems to be
# under this part of what the scorer takes it for.
SHORTLIST = 0.025
# Both estimates of the share err upwards. If ours is this much higher, its trees learnt too little.
TOO_WEAK = 0.1


class _Sample(NamedTuple):
    """New candidate rows, chosen by a hash of the pair so that their order does not matter."""

    pairs: Pairs  # of nodes, with any repeats
    scores: Array
    luck: Array  # from 0 to 1, and the same for equal pairs


def _sample(fitted: FittedModel, parts: Parts) -> _Sample:
    rows = even_sample(parts)
    keys, scores = rows.keys[~rows.positive], rows.scores[~rows.positive]
    luck = draw(draw(1, keys // ID_RANGE), keys) * (max(len(keys) / SAMPLED_ROWS, 1) / RANGE)
    kept = backend_of(keys).xp.flatnonzero(luck < 1)
    kept = kept[backend_of(keys).xp.argsort(keys[kept])]
    nodes = fitted.dataset.nodes(*as_ids(split_keys(keys[kept], ID_RANGE)))
    return _Sample(Pairs(*nodes), scores[kept], luck[kept])


def _count_with_edges(pairs: Pairs, graph: Graph) -> int:
    """Of the distinct pairs."""
    edges = graph.interactions
    pairs = pairs[(edges.degrees[pairs.users] > 0) & (edges.T.degrees[pairs.items] > 0)]
    return len(distinct(pair_keys(pairs.users, pairs.items, graph.item_count)))


def _group(users: Array) -> Array:
    return draw(2, users.astype(np.int64)) % GROUPS


def _strata(graph: Graph, users: Array) -> Array:
    """Two for each doubling of the degree."""
    return (2 * graph.backend.xp.log2(graph.interactions.degrees[users] + 1.0)).astype(np.int32)


def _fold_rows(fold: Fold, features: WithNearness, drawn: Pairs, context: Context) -> Bundle:
    """The fold's edges, then the `drawn` candidates, weighted as the fold's non-edges are."""
    xp, edges, items = context.backend.xp, fold.pairs[fold.labels], fold.graph.item_count
    users = xp.concatenate([edges.users, drawn.users])
    ends = xp.concatenate([edges.items, drawn.items])
    keys, pair_of_row = distinct_with_inverse(pair_keys(users, ends, items))
    columns = features.matrix(Pairs.from_keys(keys, items), context).columns
    is_edge = xp.arange(len(users)) < len(edges)
    assert fold.weights is not None
    weights = xp.where(is_edge, 1, fold.weights[0][users] * fold.weights[1][ends] + 1e-9)
    rows = {"is_edge": is_edge, "weights": weights, "group": _group(users)}
    rows["strata"] = _strata(fold.graph, users)
    return nested(columns={name: each[pair_of_row] for name, each in columns.items()}) | rows


def _examples(fitted: FittedModel, sample: _Sample, context: Context) -> Bundle:
    recipe, parts = fitted.recipe, []
    folds = (split := Split(fitted.dataset, recipe, context)).folds
    for number, fold in enumerate(folds):
        share = CANDIDATES_PER_EDGE * int(fold.labels.sum()) / len(sample.luck)
        drawn = sample.pairs[(sample.luck + number / len(folds)) % 1 < share]
        trained = split.first_stages[number].trained()
        features = WithNearness(
            Features(recipe.features, trained, fold.graph), fitted.dataset.graph
        )
        with context.progress.about(f"candidates in fold {number + 1}"):
            parts.append(_fold_rows(fold, features, drawn, context))
    return FeatureMatrix.joined(parts).columns


def _learn(fitted: FittedModel, sample: _Sample, pair_count: int, context: Context) -> Bundle:
    """Each group's trees, and the mixture that turns their log-odds into probabilities."""
    xp, rows = context.backend.xp, _examples(fitted, sample, context)
    matrix, is_edge, strata = FeatureMatrix(under("columns", rows)), rows["is_edge"], rows["strata"]
    edge_count = int(is_edge.sum())
    weights = rows["weights"] * xp.where(is_edge, 1, edge_count / rows["weights"][~is_edge].sum())
    edges, others = (xp.bincount(strata, weights * kind, STRATA) for kind in (is_edge, ~is_edge))
    weights *= xp.where(is_edge, (others / xp.maximum(edges, 1))[strata], 1)
    least = min(CANDIDATES_PER_LEAF / 4 * max(edge_count / pair_count, 2), edge_count / 60)
    settings = TREES.replace(library=fitted.recipe.stacker.library, min_child_weight=least)
    learnt, log_odds = {}, xp.zeros(len(strata))
    for group in range(GROUPS):
        own, rest = (xp.flatnonzero((rows["group"] == group) == side) for side in (True, False))
        rest = rest if len(rest) else own  # with very few users
        training = Labelled(matrix.rows(rest), is_edge[rest], None, weights[rest] + 1e-9)
        stacker = fit_weighted(list(matrix.columns), training, settings, context)
        learnt[str(group)] = stacker.parts
        if len(own):
            log_odds[own] = stacker.log_odds(matrix.rows(own))[0]
    return nested(
        **learnt, mixture=fit_mixture(Rows(log_odds, is_edge, weights, strata), pair_count)
    )


def _probabilities(fitted: FittedModel, learnt: Bundle, pairs: Array, context: Context) -> Array:
    """From the columns on the whole graph, which tell more than a fold's."""
    xp, (users, items) = context.backend.xp, fitted.dataset.nodes(*as_ids(pairs))
    features = WithNearness(fitted.features, fitted.dataset.graph)
    chances = xp.empty(len(users), dtype=np.float32)
    for group in range(GROUPS):
        if len(own := xp.flatnonzero(_group(users) == group)):
            stacker = Stacker(under(str(group), learnt))
            chances[own] = score_with(features, stacker, users[own], items[own], context)
    bounded = xp.clip(chances, 1e-9, HIGHEST_NEW_SCORE)
    log_odds, strata = xp.log(bounded / (1 - bounded)), _strata(fitted.dataset.graph, users)
    found = mixture_probabilities(under("mixture", learnt), log_odds, strata)
    return xp.where(chances == 1, chances, xp.minimum(found, HIGHEST_NEW_SCORE))


def with_probabilities(
    fitted: FittedModel,
    candidates: Candidates,
    scores: Spool,
    digest: str,
    context: Context,
    scratch: Path | None,
) -> tuple[Parts, Method | None]:
    """The scored rows, and how they got probabilities, if they did. `digest` is the file's."""
    dataset, graph = fitted.dataset, fitted.dataset.graph
    parts = scored_parts(dataset, candidates, scores)
    if not fitted.recipe.is_pairwise:
        return parts, None
    with context.stage("decide", 0, "rows"):
        sample = _sample(fitted, parts)
        pair_count = _count_with_edges(sample.pairs, graph)
        if pair_count < FEWEST_PAIRS or looks_uniform(sample.pairs, sample.scores, graph):
            return parts, "uniform"
    context, key = replace(context, seed=fitted.recipe.validation.seed), model_key(fitted, digest)
    learnt = cached(context, "adaptation", key, lambda: _learn(fitted, sample, pair_count, context))
    share, share_if_uniform = float(learnt["mixture/share"][0]), estimate_share(sample.scores)
    if share < SHORTLIST * share_if_uniform:
        return parts, None
    if share > share_if_uniform + TOO_WEAK:
        return parts, "uniform"
    adapted = Spool(scratch)
    for pairs in candidates.partitions:
        with context.progress.about("candidates"):
            adapted.append(_probabilities(fitted, learnt, pairs, context))
    return scored_parts(dataset, candidates, scores, adapted), "adapted"
