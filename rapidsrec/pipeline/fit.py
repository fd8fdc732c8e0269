"""Fit a model on a user's own graph."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.sources import Layout, Sources, read_sources
from rapidsrec.data.split import SplitError
from rapidsrec.errors import InputError
from rapidsrec.files import owning
from rapidsrec.pipeline.budget import check_memory
from rapidsrec.pipeline.by_pair import ByPair
from rapidsrec.pipeline.ranking import fit_ranker
from rapidsrec.recipes import Recipe, load_recipe
from rapidsrec.runtime import Runtime, open_runtime, open_stages
from rapidsrec.serving.fitted import Fitted
from rapidsrec.serving.model import Model
from rapidsrec.serving.store import check_destination, write_model
from rapidsrec.settings import SettingError
from rapidsrec.stack.trees import require_device


def model_recipe(
    name: str | Path, settings: Mapping[str, object] | None, seed: int | None
) -> Recipe:
    recipe = load_recipe(name, settings, seed)
    if recipe.validation.split != "pair":
        raise SettingError(
            f"the recipe {recipe.name} ranks each pair among all candidates at once, so it serves "
            "`run` and `ablate` only. A model needs default, fast, or another split by pair"
        )
    return recipe


def fit_sources(sources: Sources, recipe: Recipe, runtime: Runtime) -> Fitted:
    stages = runtime.stages
    require_device(stages.backend.name)
    if not len(sources.interactions):
        raise InputError(sources.interactions.source, "there are no interactions")
    with stages.stage("split", len(sources.interactions), "rows"):
        data = build_dataset(sources, stages.backend)
        sizes = {"users": len(data.users), "items": len(data.items), "edges": data.graph.reads.nnz}
        stages.say(", ".join(f"{count:,} {name}" for name, count in sizes.items()))
        check_memory(data.graph, recipe)
        try:
            training = ByPair(data.graph, recipe, runtime, None)
        except SplitError as error:
            raise InputError(sources.interactions.source, str(error)) from None
    training.validate(then_score=True)
    ranker, ranking = fit_ranker(training)
    training.forget_splits()
    learnt, data = (
        training.learnt(None, recipe.features),
        Dataset(data.users, data.items, training.graph(None)),
    )
    metrics = {"data": sizes, "validation": training.metrics(), "ranking": ranking}
    return Fitted(recipe, data, training.topics, learnt, training.stacker, ranker, metrics)


def fit(
    interactions: Any,
    *,
    item_links: Any = None,
    user_links: Any = None,
    item_features: Any = None,
    model: str | Path | None = None,
    recipe: str | Path = "default",
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    quiet: bool = False,
    **layout: Any,
) -> Model:
    """Fit a model, and save it to the folder `model` if that is given.

    `interactions` is a file, a course folder, a pandas or cuDF frame, a SciPy or CuPy sparse
    matrix, or a PyG HeteroData. `layout` is format, header, and user_column, item_column,
    weight_column and time_column.
    """
    chosen, stages = model_recipe(recipe, settings, seed), open_stages(device, engine, quiet)
    sources = read_sources(
        interactions, item_links, user_links, item_features, Layout(**layout), stages
    )
    with nullcontext() if model is None else owning(Path(model)):
        if model is not None:
            check_destination(Path(model))
        with open_runtime(stages, None, workers, scheduler) as runtime:
            fitted = fit_sources(sources, chosen, runtime)
        if model is not None:
            with stages.stage("write", 0, ""):
                write_model(fitted, Path(model))
    judged = fitted.metrics["validation"]
    stages.say(f"\n{stages.table()}\n\nvalidation F1 {judged['f1']:.4f}, AUC {judged['auc']:.4f}")
    if ranking := fitted.metrics["ranking"]:
        stages.say(
            f"validation Recall@20 {ranking['recall_at_20']:.4f}, over {ranking['lists']:,} lists"
        )
    return Model(fitted, stages)
