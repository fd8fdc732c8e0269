"""Fit a model on a user's own data."""

from contextlib import nullcontext
from pathlib import Path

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
    LinkTables,
    PathLike,
    Predict,
    SparseMatrix,
    TableLike,
    cache_folder,
    public,
)
from rapidsrec.api.model import Model
from rapidsrec.evaluation.report.page import report_path
from rapidsrec.evaluation.report.training import write_fit_report
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_dataset
from rapidsrec.model.fitted import fit_model
from rapidsrec.model.folder import check_destination
from rapidsrec.model.store import write_model
from rapidsrec.recipes.recipe import check_predict, load_model_recipe, with_predict
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.files import owning, prepare_file
from rapidsrec.training.train import open_training, suited_to


@public
def fit(
    interactions: Interactions | None = None,
    *,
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
    model: PathLike | None = None,
    recipe: PathLike = "default",
    settings: Changes = None,
    seed: int | None = None,
    cache: PathLike | bool = True,
    report: PathLike | None = None,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Model:
    """Fit a model that scores user-item pairs and recommends items.

    A table is a file (text, JSON, Parquet, Feather, Excel or Matrix Market), a pandas, cuDF or
    Arrow frame, a dict of columns, or a list of pairs. A column is chosen by its name, or by its
    position counting from 1.

    Args:
        interactions: Who read, bought or cited what: a table with a row per event, a course
            folder, a sparse matrix of users by items, or a PyG `HeteroData`.
        edges: In place of `interactions`, a table or sparse matrix of edges among one type of node.
            Each node is then both a user and an item.
        directed: Whether those edges go one way only.
        item_links: A table of source and target items, such as citations. For several relations,
            give a dict of tables by name.
        user_links: A table of pairs of users, such as friends, or a dict of such tables by name.
        item_features: A table keyed by item id, with numbers, flags, categories, lists or text. Or
            a matrix whose row i is for item i.
        user_features: The same for users.
        node_features: The same for the nodes of `edges`.
        feature_kind: How to take columns of those tables, such as `{"size": "category"}`. By
            default it is told from their values.
        text_model: A sentence-transformers model that also embeds their text: a name on the
            Hugging Face hub, or a folder. It needs the `text` extra.
        format: "adjacency" reads a file whose rows are `user item item ...`.
        header: Whether the first row of each text file names its columns. None detects it.
        encoding: Of each text file, such as "cp1252" or "utf-16". By default UTF-8.
        decimal: The decimal mark, for numbers such as 1,234 that could be read two ways.
        user_column: The column of user ids. It is needed if names and values leave any doubt.
        item_column: The column of item ids, likewise.
        weight_column: A column of counts or amounts. A weight of 0 or less is no interaction.
        time_column: A column of numbers or dates. By default, one that is plainly the time of each
            event. False uses none.
        rating_column: A column of ratings, found likewise. One under the middle of the scale is a
            dislike.
        event_column: A column of event types, such as view, cart and buy, found likewise.
        date_order: Of day, month and year, for dates such as 01/02/2026 that read two ways.
        predict: With times, "later" (the default) learns what happens after the log's last moment,
            and "next" each user's next event, whenever it comes.
        model: A folder to save the model in.
        recipe: "default", "fast", or a `.toml` file.
        settings: Changes to the recipe, such as `{"stacker.trees": 100}`.
        seed: Fixes the folds and every model. The recipes use 202.
        cache: A folder for finished stages, from which a later fit resumes. True means
            `model/cache` if the model is saved, and False means none.
        report: The `.html` report to write. By default, `model/report.html` if the model is saved.
        device: "cpu", "cuda", or "auto" for a GPU if one is usable.
        engine: "builtin", "rapids", or "auto" for RAPIDS if it is usable.
        workers: Start a local Dask cluster with this many workers.
        scheduler: The address of a Dask cluster to use.
        quiet: Show no progress. Messages then go to the "rapidsrec" logger at the DEBUG level.

    Raises:
        RapidsrecError: For bad input or settings. The message names the file, line and cause.

    Example:
        >>> events = pandas.read_csv("events.csv")
        >>> fitted = rapidsrec.fit(events, time_column="day", recipe="fast")
        >>> fitted.recommend("ann", k=3)["rank"].tolist()
        [1, 2, 3]
    """
    settings = with_predict(settings, predict)
    chosen, context = load_model_recipe(recipe, settings, seed), open_context(device, engine, quiet)
    layout = Layout.from_keywords(locals())
    dataset, files = read_dataset(Inputs.from_keywords(locals()), context, layout)
    check_predict(settings, dataset.graph.has_times)
    chosen = suited_to(dataset.graph, chosen)
    folder, page = None if model is None else Path(model), None if report is None else Path(report)
    with nullcontext() if folder is None else owning(folder):
        if folder is not None:
            check_destination(folder)
            page = page or report_path(folder)
        if page is not None:
            prepare_file(page, (".html",), *files)
        where = cache_folder(cache, model)
        with open_training(dataset, [chosen], context, where, workers, scheduler) as training:
            fitted, validation = fit_model(dataset, chosen, training)
            if training.cache and cache is True:  # or each day's refit would add to the folder
                training.cache.drop_stale()
        if folder is not None:
            with context.stage("write"):
                write_model(fitted, folder, context.engine)
        if page is not None:
            write_fit_report(page, fitted, validation, files, context)
    lines = [f"validation F1 {validation.metrics['f1']:.4f}, AUC {validation.metrics['auc']:.4f}"]
    if ranking := fitted.metrics["ranking"]:
        recall, lists = ranking["recall_at_20"], ranking["lists"]
        lines.append(f"validation Recall@20 {recall:.4f}, over {lists:,} lists")
    lines += [f"wrote {path}" for path in (folder, page) if path]
    context.log("\n".join(["", context.progress.table(), "", *lines]))
    return Model(fitted, context.engine)
