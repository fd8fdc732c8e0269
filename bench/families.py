"""What each feature family of `default` adds to those before it in the recipe."""

from collections.abc import Iterator
from dataclasses import replace

from bench.harness import Bench, Row
from rapidsrec.backend import to_host
from rapidsrec.cache import StageCache
from rapidsrec.data.course import find_files, read_course
from rapidsrec.metrics import auc, classification
from rapidsrec.pipeline.evaluate import read_flags
from rapidsrec.pipeline.predict import predict_course
from rapidsrec.progress import Stages
from rapidsrec.recipes import load_recipe
from rapidsrec.stack.decision import DecisionSettings


def families(bench: Bench) -> Iterator[Row]:
    recipe = replace(load_recipe("default"), decision=DecisionSettings(rule="share"))
    for folder in bench.sets():
        if not bench.labels(folder).is_file():
            yield Row(f"{folder.name}: labels", None)
            continue
        course = read_course(find_files(folder), bench.backend, print)
        labels, stages = (
            read_flags(bench.labels(folder), "label"),
            Stages(bench.backend, quiet=True),
        )
        cache, features = StageCache(bench.out(folder, "default") / "cache", stages), {}
        for name, config in recipe.features.items():
            features[name] = config
            result = predict_course(course, replace(recipe, features=features), stages, cache)
            scores, predicted = to_host(result.scores), to_host(result.predicted)
            title, new = f"{folder.name}, + {name}", scores < 1
            yield Row(f"{title}: F1 at the top 50%", classification(labels, predicted)["f1"])
            yield Row(f"{title}: AUC on new pairs", auc(labels[new], scores[new]))
