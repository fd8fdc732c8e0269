"""The commands that answer from a model's folder. `Model` does the same in memory."""

from collections.abc import Collection, Sequence
from pathlib import Path

from rapidsrec.api.keywords import (
    ColumnChoice,
    DecimalMark,
    Device,
    EngineName,
    Id,
    IdList,
    Interactions,
    ItemFeatures,
    JsonObject,
    LinkTables,
    PathLike,
    TableLike,
    as_list,
    public,
)
from rapidsrec.errors import SettingError
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.results import RESULT_SUFFIXES, write_results
from rapidsrec.io.sources import read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.model.cold_start import extend_model
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.store import read_model
from rapidsrec.runtime.context import Context, open_context
from rapidsrec.runtime.files import prepare_file
from rapidsrec.runtime.messages import log
from rapidsrec.runtime.tasks import with_workers
from rapidsrec.serving.evidence import explanation, explanation_text
from rapidsrec.serving.lists import list_batches, with_new_user
from rapidsrec.serving.scores import score_batches


def _open_model(
    folder: PathLike, new: Sequence[object], dialect: Dialect, context: Context
) -> FittedModel:
    """`new` holds any new interactions, item links, user links and item features."""
    with context.stage("load"):
        fitted = read_model(Path(folder), context.engine)
    if all(each is None for each in new):
        return fitted
    sides = dict(zip(("item_links", "user_links", "item_features"), new[1:], strict=True))
    layout = Layout.from_keywords(vars(dialect))
    sources = read_sources(new[0], context, layout, like=fitted.dataset, **sides)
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
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: ItemFeatures = None,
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
        new_interactions, new_item_links, new_user_links, new_item_features: Data to add for this
            call, without retraining, as `Model.extended` does.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The number of rows with each `source`.

    Example:
        >>> rapidsrec.score("model", [("ann", "no such book")], "scores.csv")
        {'unknown item': 1}
    """
    new = new_interactions, new_item_links, new_user_links, new_item_features
    prepare_file(Path(out), RESULT_SUFFIXES, pairs, *new)
    layout = Layout.from_keywords(locals())
    check_dialect(dialect := Dialect.from_keywords(vars(layout)), pairs, *new)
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
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    verbatim: bool = False,
    new_interactions: Interactions | None = None,
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: ItemFeatures = None,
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
        header, encoding, decimal, verbatim: As for `score`.
        new_interactions, new_item_links, new_user_links, new_item_features: As for `score`.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The number of rows with each `source`.

    Example:
        >>> rapidsrec.recommend("model", "lists.csv", users=["ann", "a stranger"], k=5)
        {'model': 5, 'popular': 5}
    """
    if users is not None and items is not None:
        raise SettingError("give only one of users and items")
    new = new_interactions, new_item_links, new_user_links, new_item_features
    prepare_file(Path(out), RESULT_SUFFIXES, users, allow, bar, *new)
    check_dialect(dialect := Dialect.from_keywords(locals()), users, allow, bar, *new)
    context = open_context(device, engine, quiet)
    fitted = _open_model(model, new, dialect, context)
    if items is not None:
        fitted, user = with_new_user(fitted, as_list(items), context)
        users = [user]
    with with_workers(context, workers, scheduler) as context:
        batches = list_batches(fitted, users, k, allow, bar, context, dialect)
        return write_results(Path(out), batches, verbatim, context)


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
    new_item_links: LinkTables = None,
    new_user_links: LinkTables = None,
    new_item_features: ItemFeatures = None,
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
        new_interactions, new_item_links, new_user_links, new_item_features: As for `score`.
        device, engine: As for `fit`.
        quiet: Do not show the explanation as text.

    Returns:
        What `Model.explain` returns.

    Example:
        >>> rapidsrec.explain("model", "ann", "book7", quiet=True)["item"]
        'book7'
    """
    new = new_interactions, new_item_links, new_user_links, new_item_features
    check_dialect(dialect := Dialect.from_keywords(locals()), *new)
    context = open_context(device, engine, quiet=True)
    found = explanation(_open_model(model, new, dialect, context), user, item, context)
    log(explanation_text(found), quiet=quiet)
    return found
