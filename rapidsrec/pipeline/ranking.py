"""The second stacker. It learns, on the same folds, which retrieved items were held out."""

from typing import Any

import numpy as np

from rapidsrec.bundle import Bundle, nested, under
from rapidsrec.data.graph import Pairs
from rapidsrec.ops.arrays import derive_seed, distinct, is_member, permutation, random_words
from rapidsrec.ops.csr import pair_keys
from rapidsrec.ops.ranks import best_first
from rapidsrec.pipeline.training import Training
from rapidsrec.progress import Stages
from rapidsrec.stack.matrix import FeatureMatrix, Features
from rapidsrec.stack.retrieval import RankingSettings, Retriever
from rapidsrec.stack.stacker import Examples, Stacker, fit_calibrated
from rapidsrec_kernels.portable.hashing import RANGE

WATCHED_SHARE = 0.12
JUDGED_LENGTH = 20
# With fewer retrieved edges or non-edges than this to learn from, the first stacker ranks too.
MIN_CLASS = 20


def retrieved_examples(
    features: Features,
    held: Pairs,
    settings: RankingSettings,
    lists: int,
    seed: int,
    stages: Stages,
) -> Bundle:
    """Some users' lists. The watched ones are whole; the others keep a share of their negatives."""
    graph, backend = features.graph, features.graph.backend
    users = distinct(held.users)
    users = users[graph.reads.degrees[users] > 0]
    users = users[permutation(backend, len(users), seed)[:lists]]
    if not len(users):
        return {}
    watched_users = backend.xp.sort(users[: int(len(users) * WATCHED_SHARE) + 1])
    with stages.stage("retrieval", len(users), "users"):
        pairs = Retriever(features, settings, stages.engine).candidates(backend.xp.sort(users))
    labels = is_member(*(pair_keys(p.users, p.items, graph.item_count) for p in (pairs, held)))
    watched = is_member(pairs.users, watched_users)
    lucky = random_words(backend, len(pairs), seed) < settings.kept_negatives * RANGE
    kept = watched | labels | lucky
    wanted = backend.xp.bincount(held.users, minlength=graph.user_count)[pairs.users]
    rows = {"labels": labels, "watched": watched, "users": pairs.users, "wanted": wanted}
    columns = features.matrix(pairs[kept], stages).columns
    return nested(columns=columns) | {name: values[kept] for name, values in rows.items()}


def fit_ranker(training: Training) -> tuple[Stacker, dict[str, Any]]:
    """The ranker, and its recall on the watched lists. `training` has been validated."""
    recipe, stages, join, pending = training.recipe, training.stages, training.joined, []
    settings, configs = recipe.ranking, recipe.features
    lists = -(-settings.lists // len(training.splits))
    retrieval = [
        getattr(settings, k) for k in ("candidates", "similar", "budget", "kept_negatives")
    ]
    for number, fold in enumerate(training.splits):
        features = Features(configs, training.learnt(number, configs), training.graph(number))
        depends_on = [
            [training.columns_identity(number, *named) for named in configs.items()],
            retrieval,
            lists,
        ]
        arguments = (
            features,
            fold.pairs[fold.labels],
            settings,
            lists,
            derive_seed(training.seed, number),
        )
        with stages.about(f"lists of fold {number + 1}"):
            pending.append(
                training.runtime.start("lists", depends_on, retrieved_examples, *arguments)
            )
    parts = [part for wait in pending if (part := wait())]
    if not parts:
        return training.stacker, {}
    labels, watched, wanted = (
        join([part[k] for part in parts]) for k in ("labels", "watched", "wanted")
    )
    groups = join(
        [part["users"] + n * training.graph(None).user_count for n, part in enumerate(parts)]
    )
    examples = Examples(
        FeatureMatrix.joined([under("columns", part) for part in parts]), labels, groups
    )
    classes = [int((rows & of).sum()) for rows in (~watched, watched) for of in (labels, ~labels)]
    ranker = training.stacker
    if min(classes[:2]) >= MIN_CLASS and min(classes[2:]) > 0:
        ranker = fit_calibrated(
            examples, ~watched, watched, settings, training.seed, stages, "ranker fit"
        )
    rows = training.xp.flatnonzero(watched)
    order, places = best_first(ranker.predict(examples.features, stages, rows), groups[rows])
    top, judged = rows[order[places < JUDGED_LENGTH]], int((places == 0).sum())
    recall = float((labels[top] / wanted[top]).sum(dtype=np.float64)) / max(judged, 1)
    return ranker, {f"recall_at_{JUDGED_LENGTH}": recall, "lists": judged}
