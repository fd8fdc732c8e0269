"""The stages around the first-stage models, with the `fast` recipe: from reading to writing."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas

from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.competition.submission import write_submission
from rapidsrec.features.common.matrix import FeatureMatrix, Features
from rapidsrec.io.course import CONTENT, read_pairs
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.ranks import ranks
from rapidsrec.recipes.recipe import load_recipe
from rapidsrec.training.content import reduce_content
from rapidsrec.training.first_stage import FirstStage, Split
from rapidsrec.training.folds import cut_folds
from rapidsrec.training.scorer import pair_examples, stack


def _pandas_ranks(scores: np.ndarray, users: np.ndarray) -> np.ndarray:
    series = pandas.Series(scores)
    return np.array([series.rank(), series.groupby(users).rank()]) - 0.5


def stacking(bench: Bench) -> Results:
    recipe, pairs, graph = load_recipe("fast"), bench.candidates, bench.dataset.graph
    context = replace(bench.context, seed=recipe.validation.seed)
    texts = {name: path for name, path in bench.paths.items() if name != CONTENT}
    size, count = sum(path.stat().st_size for path in texts.values()), len(pairs)
    yield bench.measure(
        "read",
        lambda: [list(read_pairs(*named, context)) for named in texts.items()],
        size,
        "B",
        2 * size,
    )
    cut, edges = (
        partial(cut_folds, bench.dataset, recipe, context.engine.sampler),
        graph.interactions.nnz,
    )
    yield bench.measure("split", cut, edges, "edges", 24 * edges * len(cut()))

    dataset = reduce_content(bench.dataset, recipe.content, context)[0]
    graph, folds = dataset.graph, (split := Split(dataset, recipe, context)).folds
    examples = pair_examples(split)
    scorer = stack(examples, folds, recipe, context)[0]
    width, trees = len(scorer.columns), len(next(iter(scorer.about["curves"].values())))
    visits = len(examples.labels) * trees * recipe.stacker.max_depth
    yield bench.measure(
        "stacker fit",
        partial(stack, examples, folds, recipe, context),
        trees,
        "trees",
        visits * (8 + width * recipe.stacker.colsample_bytree),
        repeats=2,
    )

    trained = FirstStage(graph, None, recipe, context).trained()
    features, found = Features(recipe.features, trained, graph), list[FeatureMatrix]()

    def gather() -> None:
        found.clear()
        found.append(features.matrix(pairs, context))

    # Diffusion moves most of the bytes: a row per user and edge, for each hop but the last.
    cells = graph.user_count * features.graph.normalised_union.nnz * 4
    yield (
        gathered := bench.measure(
            "pair features", gather, count, "pairs", 4 * cells, 2 * cells, repeats=2
        )
    )
    predict = partial(scorer.predict, found[0], context)
    yield (
        scored := bench.measure(
            "scoring",
            predict,
            count,
            "pairs",
            count * (8 * width + 8 * trees * recipe.stacker.max_depth),
            repeats=2,
        )
    )
    yield Row(
        "features and trees for all candidates: seconds",
        gathered.seconds + scored.seconds,
        at_most=bench.on_gpu(2),
    )

    scores = predict()
    yield (
        ranked := bench.measure(
            "ranks", partial(ranks, scores, pairs.users), count, "pairs", 64 * count
        )
    )
    peer = partial(_pandas_ranks, to_host(scores), to_host(pairs.users))
    yield from bench.against(ranked, {"pandas": count / bench.median_seconds(peer)}, 2)
    found_ranks = np.array(list(map(to_host, ranks(scores, pairs.users))))
    yield Row.difference("ranks", found_ranks, peer(), 1 + count / 2**23)  # they are float32
    write = partial(
        write_submission,
        bench.scratch / "submission.csv",
        [(scores >= 0.5, scores)],
        count,
        context.engine.tables,
    )
    yield bench.measure("write", write, count, "rows", 24 * count)
