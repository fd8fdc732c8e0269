"""The commands that answer from a model's folder. `Model` does the same in memory."""

from collections.abc import Collection
from pathlib import Path

from rapidsrec.api.keywords import (
    ColumnChoice,
    Compared,
    DecimalMark,
    Device,
    EngineName,
    Excluded,
    Features,
    Id,
    IdList,
    Interactions,
    JsonObject,
    LinkTables,
    PathLike,
    Quality,
    SparseMatrix,
    TableLike,
    Where,
    as_list,
    public,
)
from rapidsrec.errors import SettingError
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.results import RESULT_SUFFIXES, write_results
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.io.vectors import check_vector_file, write_vectors
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.folder import model_files
from rapidsrec.model.store import read_model
from rapidsrec.ops.backend import to_host
from rapidsrec.runtime.context import Context, open_context
from rapidsrec.runtime.files import prepare_file
from rapidsrec.runtime.messages import log
from rapidsrec.runtime.tasks import with_workers
from rapidsrec.serving.evidence import explanation, explanation_text
from rapidsrec.serving.requests import Filters, list_batches, similar_batches, visitor_batches
from rapidsrec.serving.scores import score_batches


def _open_model(
    folder: PathLike, new: Inputs, dialect: Dialect, context: Context, checked: bool = True
) -> FittedModel:
    with context.stage("load"):
        fitted = read_model(Path(folder), context.engine, "now" if checked else "when needed")
    if not new.given():
        return fitted
    sources = read_sources(new, context, Layout.from_keywords(vars(dialect)), fitted.dataset)
    return extend_model(fitted, sources, context)


@public
def score(
    model: PathLike,
    pairs: TableLike,
    out: PathLike,
    *,
    user_column: ColumnChoice = None,
    item_column: ColumnChoice = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    verbatim: bool = False,
    new_interactions: Interactions | None = None,
    new_edges: TableLike | SparseMatrix | None = None,
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: Features = None,
    new_user_features: Features = None,
    new_node_features: Features = None,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """Write `user,item,score,source` for each pair of a table, which may be larger than memory.

    Args:
        model: The folder that `fit` wrote.
        pairs: A table with a user and an item in each row.
        out: A `.csv` or `.parquet` file.
        user_column, item_column, header, encoding, decimal: As for `fit`.
        verbatim: Write CSV even if a spreadsheet would take an id for a formula.
        new_interactions, new_edges, new_item_links, new_user_links: Data to add for this call,
            without retraining, as `Model.extended` does.
        new_item_features, new_user_features, new_node_features: Likewise.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The number of rows with each `source`.

    Example:
        >>> rapidsrec.score("model", [("ann", "no such book")], "scores.csv")
        {'unknown item': 1}
    """
    new = Inputs.from_keywords(locals(), "new_")
    prepare_file(Path(out), RESULT_SUFFIXES, pairs, *new.given())
    layout = Layout.from_keywords(locals())
    check_dialect(dialect := Dialect.from_keywords(vars(layout)), pairs, *new.given())
    context = open_context(device, engine, quiet)
    fitted = _open_model(model, new, dialect, context)
    with with_workers(context, workers, scheduler) as context:
        batches = score_batches(fitted, pairs, layout, context)
        return write_results(Path(out), batches, verbatim, context)


@public
def recommend(
    model: PathLike,
    out: PathLike,
    *,
    users: PathLike | Collection[Id] | None = None,
    items: IdList | None = None,
    k: int = 20,
    allow: PathLike | Collection[Id] | None = None,
    bar: PathLike | Collection[Id] | None = None,
    where: Where = None,
    exclude: Excluded = None,
    repeats: bool = False,
    quality: Quality = "full",
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    verbatim: bool = False,
    new_interactions: Interactions | None = None,
    new_edges: TableLike | SparseMatrix | None = None,
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: Features = None,
    new_user_features: Features = None,
    new_node_features: Features = None,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """Write `user,item,rank,score,source` for each user's best new items.

    Args:
        model: The folder that `fit` wrote.
        out: A `.csv` or `.parquet` file.
        users: A list of user ids, or a file with one per row. By default, every user.
        items: Recommend for one new user, who has these items, instead.
        k: The length of a list.
        allow: Recommend only these items: a list of ids, or a file.
        bar: Never recommend these items: a list of ids, or a file.
        where, exclude, quality: As for `Model.recommend`.
        repeats: Let a list hold items that the user already has, if they may come again.
        header, encoding, decimal, verbatim: As for `score`.
        new_interactions, new_edges, new_item_links, new_user_links: As for `score`.
        new_item_features, new_user_features, new_node_features: As for `score`.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The number of rows with each `source`.

    Example:
        >>> rapidsrec.recommend("model", "lists.csv", users=["ann", "a stranger"], k=5)
        {'model': 5, 'popular': 5}
    """
    if users is not None and items is not None:
        raise SettingError("give only one of users and items")
    new, filters = Inputs.from_keywords(locals(), "new_"), Filters.from_keywords(locals())
    prepare_file(Path(out), RESULT_SUFFIXES, users, allow, bar, exclude, *new.given())
    check_dialect(
        dialect := Dialect.from_keywords(locals()), users, allow, bar, exclude, *new.given()
    )
    context = open_context(device, engine, quiet)
    is_local = workers is None and scheduler is None
    fitted = _open_model(model, new, dialect, context, quality == "full" or not is_local)
    with with_workers(context, workers, scheduler) as context:
        if items is None:
            batches = list_batches(fitted, users, k, filters, context, dialect)
        else:
            batches = visitor_batches(fitted, as_list(items), k, filters, context, dialect)
        return write_results(Path(out), batches, verbatim, context)


@public
def similar(
    model: PathLike,
    out: PathLike,
    *,
    items: IdList | None = None,
    k: int = 20,
    by: Compared = "both",
    allow: PathLike | Collection[Id] | None = None,
    bar: PathLike | Collection[Id] | None = None,
    where: Where = None,
    vectors: PathLike | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    verbatim: bool = False,
    device: Device = "auto",
    engine: EngineName = "auto",
    quiet: bool = False,
) -> int:
    """Write `item,similar,rank,score` for the items that are most like each item.

    Args:
        model: The folder that `fit` wrote.
        out: A `.csv` or `.parquet` file.
        items, k, by, where: As for `Model.similar_items`.
        allow, bar: As for `recommend`.
        vectors: Also write `Model.item_vectors` to this file, in a format that `embed` writes.
        header, encoding, verbatim: As for `score`.
        device, engine, quiet: As for `fit`.

    Returns:
        The number of rows.

    Example:
        >>> rapidsrec.similar("model", "similar.csv", items=["book7"], k=5)
        5
    """
    filters = Filters.from_keywords(locals())
    prepare_file(Path(out), RESULT_SUFFIXES, allow, bar)
    if vectors is not None and Path(vectors).resolve() == Path(out).resolve():
        raise SettingError("the lists and the vectors need a file each")
    check_dialect(dialect := Dialect.from_keywords(locals()), allow, bar)
    context = open_context(device, engine, quiet)
    fitted = _open_model(model, Inputs(), dialect, context, checked=False)
    ids = fitted.dataset.items.ids
    if vectors is not None:
        check_vector_file(Path(vectors), ids, allow, bar, *model_files(Path(model)))
    batches = similar_batches(fitted, as_list(items), k, by, filters, context, dialect)
    rows = sum(write_results(Path(out), batches, verbatim, context).values())
    if vectors is not None:
        write_vectors(Path(vectors), ids, to_host(fitted.likeness.vectors(by)))
        context.log(f"wrote {vectors}")
    return rows


@public
def explain(
    model: PathLike,
    user: Id,
    item: Id,
    *,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    new_interactions: Interactions | None = None,
    new_edges: TableLike | SparseMatrix | None = None,
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: Features = None,
    new_user_features: Features = None,
    new_node_features: Features = None,
    device: Device = "auto",
    engine: EngineName = "auto",
    quiet: bool = False,
) -> JsonObject:
    """Show why a saved model scores a pair as it does.

    Args:
        model: The folder that `fit` wrote.
        user: A user's id.
        item: An item's id.
        header, encoding, decimal: As for `fit`.
        new_interactions, new_edges, new_item_links, new_user_links: As for `score`.
        new_item_features, new_user_features, new_node_features: As for `score`.
        device, engine: As for `fit`.
        quiet: Do not show the explanation as text.

    Returns:
        What `Model.explain` returns.

    Example:
        >>> rapidsrec.explain("model", "ann", "book7", quiet=True)["item"]
        'book7'
    """
    new = Inputs.from_keywords(locals(), "new_")
    check_dialect(dialect := Dialect.from_keywords(locals()), *new.given())
    context = open_context(device, engine, quiet=True)
    found = explanation(_open_model(model, new, dialect, context), user, item, context)
    log(explanation_text(found), quiet=quiet)
    return found
