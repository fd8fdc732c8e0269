"""The one way from a graph to fitted stackers. Every command that trains comes through here."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph
from rapidsrec.errors import InputError
from rapidsrec.ranking.stacker import Stacker
from rapidsrec.ranking.trees import require_device
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import with_cache, with_workers
from rapidsrec.training.budget import check_memory
from rapidsrec.training.first_stage import FirstStage, Split
from rapidsrec.training.folds import SplitError, is_cut_by_user
from rapidsrec.training.ranker import fit_ranker
from rapidsrec.training.scorer import fit_scorer
from rapidsrec.training.validation import Validation


@dataclass(frozen=True, eq=False)
class Stackers:
    scorer: Stacker
    validation: Validation
    ranker: Stacker  # the scorer again, if none was trained
    ranking_metrics: dict[str, Any]
    first_stage: FirstStage  # whose models go with the stackers. They train when first asked for
    split: Split
    pruner: Stacker | None = None


def train_stackers(
    dataset: Dataset,
    recipe: Recipe,
    context: Context,
    *,
    with_ranker: bool,
    will_score: bool = True,
) -> Stackers:
    """With `will_score`, idle workers go on to train the models of the whole graph."""
    context = replace(context, seed=recipe.validation.seed)
    split = Split(dataset, recipe, context)
    whole = FirstStage(dataset.graph, None, recipe, context)
    final = whole if recipe.is_pairwise else split.first_stages[0]

    def start_final() -> None:
        for name in recipe.features if will_score and context.workers else ():
            final.start_models(name)

    scorer, validation = fit_scorer(split, start_final)
    if not with_ranker:
        return Stackers(scorer, validation, scorer, {}, final, split)
    ranker, pruner, metrics = fit_ranker(split, scorer)
    return Stackers(scorer, validation, ranker, metrics, final, split, pruner)


def suited_to(graph: Graph, recipe: Recipe) -> Recipe:
    """With the recipe's adjustments for this kind of data."""
    kinds = {
        "times": graph.has_times,
        "next": is_cut_by_user(graph, recipe.validation),
        "one_type": graph.is_one_type,
        "large": graph.is_large,
    }
    return recipe.adjusted(kind for kind, applies in kinds.items() if applies)


def _description(dataset: Dataset) -> str:
    graph, lines = dataset.graph, [", ".join(f"{n:,} {k}" for k, n in dataset.sizes().items())]
    lacking = {
        "users have no interactions": graph.interactions.degrees == 0,
        "items have no interactions": graph.interactions.T.degrees == 0,
    }
    if graph.is_one_type:
        lacking = {"nodes have no edges": graph.own_relation.undirected.degrees == 0}
    nouns = "nodes" if graph.is_one_type else "items", "users"
    for noun, content in zip(nouns, (graph.content, graph.user_content), strict=True):
        if content is not None:
            lacking[f"{noun} have no features"] = ~content.any(axis=1)
    counts = {what: int(nodes[:-1].sum()) for what, nodes in lacking.items()}
    why = "" if (lowest := dataset.feedback.lowest_like) is None else f" (rated under {lowest:g})"
    counts[f"more pairs are disliked{why}"] = graph.disliked.nnz
    return "; ".join(lines + [f"{count:,} {what}" for what, count in counts.items() if count])


@contextmanager
def open_training(
    dataset: Dataset,
    recipes: Iterable[Recipe],
    context: Context,
    cache: Path | None,
    workers: int | None,
    scheduler: str | None,
    candidates: int = 0,
    with_ranker: bool = True,
) -> Iterator[Context]:
    """Refuse a job that cannot run, and then yield a context with its cache and workers."""
    require_device(context.backend.name)
    if not dataset.graph.interactions.nnz:
        cause = "every interaction is a dislike" if dataset.events else "there are no interactions"
        raise InputError(dataset.source, cause)
    context.log(_description(dataset))
    for recipe in recipes:
        check_memory(dataset.graph, recipe, candidates, with_ranker)
    with ExitStack() as stack:
        if cache is not None:
            context = stack.enter_context(with_cache(context, cache, dataset.digest()))
        try:
            yield stack.enter_context(with_workers(context, workers, scheduler))
        except SplitError as error:
            raise InputError(dataset.source, str(error)) from None
