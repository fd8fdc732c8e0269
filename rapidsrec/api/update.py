"""Fold new data into a saved model."""

from dataclasses import replace
from pathlib import Path

from rapidsrec.api.keywords import (
    ColumnChoice,
    DateOrder,
    DecimalMark,
    Device,
    EngineName,
    Features,
    FileFormat,
    Interactions,
    LinkTables,
    PathLike,
    SparseMatrix,
    TableLike,
    public,
)
from rapidsrec.api.model import Model
from rapidsrec.errors import InputError, SettingError
from rapidsrec.io.layout import Layout
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.model.cold_start import check_is_related, extend_model, without_known_events
from rapidsrec.model.store import read_model, write_model
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.files import owning


@public
def update(
    model: PathLike,
    interactions: Interactions | None = None,
    *,
    edges: TableLike | SparseMatrix | None = None,
    item_links: LinkTables = None,
    user_links: LinkTables = None,
    item_features: Features = None,
    user_features: Features = None,
    node_features: Features = None,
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
    device: Device = "auto",
    engine: EngineName = "auto",
    quiet: bool = False,
) -> Model:
    """Add events, links and features to a saved model, and replace it in one step.

    Nothing is retrained. An event that the model has, at the same time, is not added again.

    Args:
        model: The folder that `fit` wrote.
        interactions, edges, item_links, user_links: As for `Model.extended`.
        item_features, user_features, node_features: Likewise.
        format, header, encoding, decimal: As for `fit`.
        user_column, item_column, weight_column, time_column, date_order: Likewise.
        rating_column, event_column, device, engine, quiet: Likewise.

    Example:
        >>> "zoe" in rapidsrec.update("model", [("zoe", "book1"), ("zoe", "book2")]).users
        True
    """
    layout, inputs = Layout.from_keywords(locals()), Inputs.from_keywords(locals())
    if not inputs.given():
        raise SettingError("give the interactions, links or features to add")
    check_dialect(layout, *inputs.given())
    context, folder = open_context(device, engine, quiet), Path(model)
    if not folder.is_dir():
        raise InputError(folder, "this is not a saved model: no such folder")
    with owning(folder):  # from before it is read, or one of two updates would be lost
        with context.stage("load"):
            old = read_model(folder, context.engine, "if the code differs")
        sources = read_sources(inputs, context, layout, old.dataset)
        check_is_related(sources, old.dataset)
        new = extend_model(old, without_known_events(sources, old.dataset), context)
        metrics = old.metrics | {"data": (sizes := new.dataset.sizes())}
        new = replace(new, metrics=metrics)
        with context.stage("index and write"):
            write_model(new, folder, context.engine)
    before = old.dataset.sizes()
    counts = ", ".join(f"{count:,} {k} ({count - before[k]:+,})" for k, count in sizes.items())
    context.log(f"\n{context.progress.table()}\n\nwrote {folder}: {counts}")
    return Model(new, context.engine)
