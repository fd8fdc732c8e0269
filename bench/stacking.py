"""The stages around the first-stage models, with the `fast` recipe: from reading to writing."""

from functools import partial

import numpy as np
import pandas

from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.backend import to_host
from rapidsrec.data.course import CONTENT, read_pairs
from rapidsrec.ops.ranks import ranks
from rapidsrec.pipeline.predict import start_training
from rapidsrec.pipeline.submission import write_submission
from rapidsrec.recipes import load_recipe
from rapidsrec.stack.matrix import FeatureMatrix


def _pandas_ranks(scores: np.ndarray, users: np.ndarray) -> np.ndarray:
    series = pandas.Series(scores)
    return np.array([series.rank(), series.groupby(users).rank()]) - 0.5


def stacking(bench: Bench) -> Results:
    course, stages, recipe, pairs = (
        bench.course,
        bench.stages,
        load_recipe("fast"),
        bench.candidates,
    )
    texts = {name: path for name, path in course.paths.items() if name != CONTENT}
    size, count = sum(path.stat().st_size for path in texts.values()), len(pairs)
    yield bench.measure(
        "read",
        lambda: [list(read_pairs(*named, stages)) for named in texts.items()],
        size,
        "B",
        2 * size,
    )
    split, edges = partial(start_training, course, recipe, bench.runtime), course.graph.reads.nnz
    training = split()
    yield bench.measure("split", split, edges, "edges", 24 * edges * len(training.splits))

    examples = training.examples()
    training.validate()
    width, trees = (
        len(examples.features.columns),
        len(next(iter(training.stacker.about["curves"].values()))),
    )
    visits = len(examples.labels) * trees * recipe.stacker.max_depth
    yield bench.measure(
        "stacker fit",
        partial(training.stack, examples),
        trees,
        "trees",
        visits * (8 + width * recipe.stacker.colsample_bytree),
        repeats=2,
    )

    features, found = training.scoring_features(recipe.features), list[FeatureMatrix]()

    def gather() -> None:
        found.clear()
        found.append(features.matrix(pairs, stages))

    # Diffusion moves most of the bytes: a row per user and edge, for each hop but the last.
    cells = course.graph.user_count * features.graph.normalised_union.nnz * 4
    yield (
        gathered := bench.measure(
            "pair features", gather, count, "pairs", 4 * cells, 2 * cells, repeats=2
        )
    )
    predict = partial(training.stacker.predict, found[0], stages)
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
        stages.engine,
    )
    yield bench.measure("write", write, count, "rows", 24 * count)
