"""Probabilities for candidates whose false pairs are not uniform, learnt without their labels.

Trees learn to tell each fold's held-out edges from a sample of the candidates, with the columns of
both taken from that fold's graph. Their odds are the ratio of the two densities.
"""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from rapidsrec.competition.decision import Parts, even_sample
from rapidsrec.competition.nearness import WithNearness
from rapidsrec.competition.predict import Method, model_key, scored_parts
from rapidsrec.competition.shuffling import HarderPairs, related_share, shuffled_scores
from rapidsrec.competition.uniformity import has_enough_high_scores, has_uniform_degrees
from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.io.course import Candidates, as_ids
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import HIGHEST_NEW_SCORE, score_with
from rapidsrec.ops.arrays import distinct, distinct_with_inverse
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import ID_RANGE, pair_keys, split_keys
from rapidsrec.ranking.calibration import estimate_share
from rapidsrec.ranking.mixture import (
    STRATA,
    Rows,
    fit_mixture,
    item_bands,
    mixture_probabilities,
    user_strata,
)
from rapidsrec.ranking.stacker import Stacker, fit_weighted
from rapidsrec.ranking.trees import Labelled, TreeSettings
from rapidsrec.runtime.bundle import Bundle, nested, under
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.spool import Spool
from rapidsrec.runtime.tasks import cached
from rapidsrec.training.first_stage import Split
from rapidsrec.training.folds import Fold
from rapidsrec.training.validation import Validation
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
SHORTLIST = 0.03
DIFFERENT = 0.08  # the least gap between two estimates of the share that counts
# True pairs are unlike edges if this many times our share are related to their users, unless most
# candidates are: then the false ones are related too.
FAR_MORE, MOST_RELATED = 1.4, 0.5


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


def _strata_and_bands(graph: Graph, users: Array, items: Array) -> tuple[Array, Array]:
    edges = graph.interactions
    return user_strata(edges.degrees[users]), item_bands(edges.T.degrees[items])


def _fold_rows(fold: Fold, features: WithNearness, drawn: Pairs, context: Context) -> Bundle:
    """The fold's edges, then the `drawn` candidates, weighted as the fold's non-edges are."""
    xp, edges, items = context.backend.xp, fold.pairs[fold.labels], fold.graph.item_count
    users = xp.concatenate([edges.users, drawn.users])
    ends = xp.concatenate([edges.items, drawn.items])
    keys, pair_of_row = distinct_with_inverse(pair_keys(users, ends, items))
    columns = features.matrix(Pairs.from_keys(keys, items), context).columns
    is_edge = xp.arange(len(users)) < len(edges)
    assert fold.weights is not None
    strata, bands = _strata_and_bands(fold.graph, users, ends)
    # The fold leaves out items that never had an edge, but true candidates may well have them.
    weights = fold.weights[0][users] * xp.where(bands == 0, 1, fold.weights[1][ends]) + 1e-9
    rows = {"is_edge": is_edge, "weights": xp.where(is_edge, 1, weights), "group": _group(users)}
    rows |= {"strata": strata, "bands": bands}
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
        stacker = fit_weighted(list(matrix.columns), training, settings, context, "adaptation fit")
        learnt[str(group)] = stacker.parts
        if len(own):
            log_odds[own] = stacker.log_odds(matrix.rows(own))[0]
    mixture = fit_mixture(Rows(log_odds, is_edge, weights, strata, rows["bands"]), pair_count)
    with context.progress.about("shuffled candidates"):
        shuffled = shuffled_scores(fitted, sample.pairs, context)
    return nested(**learnt, mixture=mixture) | {"shuffled": shuffled}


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
    strata, bands = _strata_and_bands(fitted.dataset.graph, users, items)
    log_odds = xp.log(bounded / (1 - bounded))
    found = mixture_probabilities(under("mixture", learnt), log_odds, strata, bands)
    return xp.where(chances == 1, chances, xp.minimum(found, HIGHEST_NEW_SCORE))


def _method(
    learnt: Bundle, scores: Array, is_likely_uniform: bool
) -> Method | Literal["harder"] | None:
    """Which estimate to believe. None if there is none."""
    share, pooled = (float(learnt[f"mixture/{name}"][0]) for name in ("share", "pooled"))
    share_if_uniform, related = estimate_share(scores), related_share(scores, learnt["shuffled"])
    if pooled < SHORTLIST * share_if_uniform:
        return None
    if max(FAR_MORE * share, share + DIFFERENT) < related <= MOST_RELATED:
        return "harder"
    if share > share_if_uniform + DIFFERENT:  # both err upwards, so our trees learnt too little
        return "uniform"
    return "uniform" if is_likely_uniform and share > share_if_uniform - DIFFERENT else "adapted"


def with_probabilities(
    fitted: FittedModel,
    validation: Validation,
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
        if pair_count < FEWEST_PAIRS:
            return parts, "uniform"
        is_likely_uniform = has_uniform_degrees(sample.pairs, sample.scores, graph)
        if is_likely_uniform and has_enough_high_scores(sample.scores, validation):
            return parts, "uniform"
    context, key = replace(context, seed=fitted.recipe.validation.seed), model_key(fitted, digest)
    learnt = cached(context, "adaptation", key, lambda: _learn(fitted, sample, pair_count, context))
    method, adapted = _method(learnt, sample.scores, is_likely_uniform), Spool(scratch)
    if method == "harder":
        context.log("the true candidates seem harder to predict than held-out edges")
        harder = HarderPairs(sample.scores, learnt["shuffled"])
        for part in scores:
            adapted.append(harder.probabilities(part))
    elif method == "adapted":
        for pairs in candidates.partitions:
            with context.progress.about("candidates"):
                adapted.append(_probabilities(fitted, learnt, pairs, context))
    else:
        return parts, method
    return scored_parts(dataset, candidates, scores, adapted), "adapted"
