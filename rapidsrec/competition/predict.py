"""From a model and candidates to predictions. With one partition, all stays on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rapidsrec.competition.decision import (
    Parts,
    Scored,
    decide,
    even_sample,
    likely_share,
    validation_rows,
)
from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.io.course import CANDIDATES, Candidates, as_ids, read_candidates, read_course
from rapidsrec.io.layout import Dialect
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.scoring import score_rows
from rapidsrec.ops.backend import Array
from rapidsrec.ops.csr import ID_RANGE, pair_keys
from rapidsrec.ops.metrics import counts, from_counts
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.files import file_digest
from rapidsrec.runtime.spool import Spool
from rapidsrec.runtime.tasks import cached
from rapidsrec.training.budget import partition_rows
from rapidsrec.training.validation import Validation

CHECKED_ROWS = 10_000

Method = Literal["uniform", "adapted"]


class _OnDemand(Sequence[Scored]):
    def __init__(self, count: int, make: Callable[[int], Scored]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._make(range(self._count)[index])


def on_demand(count: int, make: Callable[[int], Scored]) -> Parts:
    """Partitions that are made each time that they are used, unless there is only one."""
    return [make(0)] if count == 1 else _OnDemand(count, make)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each spool has a value per row, for each partition of the candidates."""

    candidates: Spool
    parts: Parts
    predicted: Spool | None  # None if the automatic cut could not be made
    share: float | None  # of the new rows that are likely true, if that can be told
    sample: Scored
    metrics: dict[str, Any]


def read_job(
    paths: dict[str, Path],
    recipe: Recipe,
    context: Context,
    scratch: Path | None = None,
    dialect: Dialect = Dialect(),
) -> tuple[Dataset, Candidates, dict[str, str]]:
    """A course folder's data set, its candidates, and the hash of each file."""
    rows = partition_rows(context.backend) if recipe.is_pairwise else 1 << 62
    with context.stage("read", sum(path.stat().st_size for path in paths.values()), "B"):
        candidates = read_candidates(paths[CANDIDATES], context, rows, scratch, dialect)
        sources = read_course(paths, context, dialect, candidates.highest_item)
        digests = {name: file_digest(path) for name, path in paths.items()}
    with context.stage("graph", len(sources.interactions), "rows"):
        dataset = build_dataset(sources, context.backend)
        first = candidates.partitions[0]
        dataset.check_pairs(
            paths[CANDIDATES], *as_ids(first[:, :: first.shape[1] // CHECKED_ROWS + 1])
        )
    return dataset, candidates, digests


def model_key(fitted: FittedModel, digest: str) -> list[object]:
    """All that the scores of a file with this hash depend on, besides the data."""
    recipe = fitted.recipe
    return [recipe.validation, recipe.content, recipe.features, recipe.stacker, digest]


def score_candidates(
    fitted: FittedModel, candidates: Candidates, digest: str, context: Context, scratch: Path | None
) -> Spool:
    """`digest` is a hash of the candidates' file."""
    scores, first = Spool(scratch), 0

    def score(pairs: Array) -> Bundle:
        with context.progress.about("candidates"):
            return {"scores": score_rows(fitted, *fitted.dataset.nodes(*as_ids(pairs)), context)}

    for pairs in candidates.partitions:
        key = [model_key(fitted, digest), first, first := first + pairs.shape[1]]
        scores.append(cached(context, "scores", key, partial(score, pairs))["scores"])
    return scores


def scored_parts(
    dataset: Dataset, candidates: Candidates, scores: Spool, adapted: Spool | None = None
) -> Parts:
    graph = dataset.graph

    def partition(index: int) -> Scored:
        pairs, found = candidates.partitions[index], scores[index]
        users = dataset.users.vocabulary.device_nodes(as_ids(pairs)[0], graph.backend)
        keys, degrees = pair_keys(pairs[0], pairs[1], ID_RANGE), graph.interactions.degrees[users]
        return Scored(found, found == 1, degrees, keys, adapted[index] if adapted else None)

    return on_demand(len(scores), partition)


def _data_sizes(dataset: Dataset, candidates: Candidates, parts: Parts) -> dict[str, int]:
    unknown = 0
    for pairs in candidates.partitions:
        users, items = dataset.nodes(*as_ids(pairs))
        unknown += int(((users == len(dataset.users)) | (items == len(dataset.items))).sum())
    return {
        "users": len(dataset.users),
        "items": len(dataset.items),
        "training_rows": len(dataset.events),
        "training_edges": dataset.graph.interactions.nnz,
        "candidates": candidates.rows,
        "known_positives": sum(int(part.positive.sum()) for part in parts),
        "candidates_with_unknown_ids": unknown,
    }


def decide_candidates(
    fitted: FittedModel,
    validation: Validation,
    candidates: Candidates,
    parts: Parts,
    method: Method | None,
    scratch: Path | None,
) -> Predictions:
    """`method` says how the rows got their probabilities, and is None if they have none."""
    sample, settings = even_sample(parts), fitted.recipe.decision
    data = _data_sizes(fitted.dataset, candidates, parts)
    metrics: dict[str, Any] = {"data": data, "validation": validation.metrics}
    if method is None and settings.rule == "auto":
        metrics["decision"] = {"rule": "auto", "predicted_positives": None}
        return Predictions(candidates.partitions, parts, None, None, sample, metrics)
    marks, cut = decide(parts, validation_rows(validation, fitted.dataset.graph), settings)
    share, predicted, of_new = likely_share(sample), Spool(scratch), np.zeros(3)
    for part, marked in zip(parts, marks, strict=True):
        predicted.append(marked)
        of_new += counts(part.probabilities(share)[~part.positive], marked[~part.positive])
    known = data["known_positives"]
    metrics["decision"] = cut | {"predicted_positives": known + int(of_new[2])}
    if method is None:
        return Predictions(candidates.partitions, parts, predicted, None, sample, metrics)
    metrics["estimates"] = {
        "method": method,
        "known_pairs": {"rows": known},
        "new_pairs": {"rows": candidates.rows - known, "share": share}
        | from_counts(*of_new.tolist()),
        "all_pairs": from_counts(*(of_new + known).tolist()),
    }
    return Predictions(candidates.partitions, parts, predicted, share, sample, metrics)
