"""Measure what each part of a recipe adds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from rapidsrec.api.keywords import (
    Changes,
    ColumnChoice,
    DateOrder,
    DecimalMark,
    Device,
    EngineName,
    FeatureKinds,
    Features,
    FileFormat,
    Interactions,
    JsonObject,
    LinkTables,
    PathLike,
    Predict,
    SparseMatrix,
    TableLike,
    cache_folder,
    public,
)
from rapidsrec.errors import SettingError, check_range
from rapidsrec.evaluation.ablation import Trials
from rapidsrec.evaluation.report.ablation import markdown, write_ablation
from rapidsrec.evaluation.report.training import training_report
from rapidsrec.evaluation.studies import plan
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_dataset
from rapidsrec.recipes.recipe import check_predict, load_recipe, refuse_changes, with_predict
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.files import digests_of, owning
from rapidsrec.runtime.settings import MAX_SEED
from rapidsrec.training.train import open_training, suited_to

SEEDS = (202, 201, 203)
Study = Literal["ladder", "leave-one-out", "blocks", "block-count", "graphs"]


@public
def ablate(
    interactions: Interactions | None,
    out: PathLike,
    *,
    studies: Sequence[Study] | None = None,
    sweep: Mapping[str, Sequence[object]] | None = None,
    seeds: Sequence[int] | None = None,
    edges: TableLike | SparseMatrix | None = None,
    directed: bool = False,
    item_links: LinkTables = None,
    user_links: LinkTables = None,
    item_features: Features = None,
    user_features: Features = None,
    node_features: Features = None,
    feature_kind: FeatureKinds = None,
    text_model: PathLike | None = None,
    format: FileFormat = "table",
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    user_column: ColumnChoice = None,
    item_column: ColumnChoice = None,
    weight_column: ColumnChoice = None,
    time_column: ColumnChoice = None,
    rating_column: ColumnChoice = None,
    event_column: ColumnChoice = None,
    date_order: DateOrder = None,
    predict: Predict = None,
    recipe: PathLike = "default",
    settings: Changes = None,
    seed: int | None = None,
    cache: PathLike | bool = True,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> list[JsonObject]:
    """Compare variants of a recipe on validation pairs, and write tables, plots and a report.

    Args:
        interactions: Anything that `fit` takes, or None with `edges`.
        out: The folder for `ablation.csv`, `ablation.md`, `seeds.csv` and `report.html`.
        studies: Which studies to run. With neither this nor `sweep`, all of them run.
        sweep: Values to try for recipe settings, such as `{"stacker.max_depth": [3, 5]}`.
        seeds: Each variant is trained on each seed's folds. By default 202, 201 and 203.
        edges, directed, item_links, user_links: As for `fit`.
        item_features, user_features, node_features, feature_kind, text_model: As for `fit`.
        format, header, encoding, decimal: As for `fit`.
        user_column, item_column, weight_column, rating_column, event_column: As for `fit`.
        time_column, date_order, predict: As for `fit`.
        recipe: "default", "fast", "classic", or a `.toml` file.
        settings: Changes to the recipe, before any variant is made.
        seed: Short for one seed.
        cache: A folder for finished stages, True for `out/cache`, or False for none.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The rows of `ablation.csv`: each variant's metrics, and its gain with an interval.

    Example:
        >>> sweep = {"stacker.max_depth": [2]}
        >>> rows = rapidsrec.ablate("events.csv", "study", recipe="fast", sweep=sweep, seed=1)
        >>> [row["variant"] for row in rows]
        ['fast', '2']
    """
    settings = with_predict(settings, predict)
    base = load_recipe(recipe, settings, seed)
    has_seed = seed is not None or "validation.seed" in (settings or {})
    if has_seed and seeds:
        raise SettingError("give only one of seed and seeds")
    seeds = list(dict.fromkeys(seeds or ([base.validation.seed] if has_seed else SEEDS)))
    if not (has_ranker := any(key.startswith("ranking.") for key in sweep or ())):
        refuse_changes(
            settings, ("ranking",), "only a sweep over a ranking setting trains a ranker"
        )
    for each in seeds:
        check_range("seed", each, 0, MAX_SEED)
    out, base = Path(out), base.changed({"validation.seed": seeds[0]})
    plan(base, studies, sweep or {})  # to refuse a bad one before the data is read
    context = open_context(device, engine, quiet)
    layout = Layout.from_keywords(locals())
    dataset, files = read_dataset(Inputs.from_keywords(locals()), context, layout)
    check_predict(settings, dataset.graph.has_times)
    planned = plan(base := suited_to(dataset.graph, base), studies, sweep or {})
    recipes, where = [variant.recipe for variant in planned], cache_folder(cache, out)
    with owning(out):
        with open_training(
            dataset, recipes, context, where, workers, scheduler, 0, has_ranker
        ) as training:
            trials = Trials(dataset, seeds, training)
            whole = trials.train(base)
            report = training_report(
                dataset, base, whole.scorer, whole.validation, digests_of(files)
            )
            rows, by_seed = trials.compare(planned)
        page = write_ablation(out, rows, by_seed, report, context)
    context.log(f"\n{context.progress.table()}\n\n{markdown(rows, with_plots=False)}\nwrote {page}")
    return rows
