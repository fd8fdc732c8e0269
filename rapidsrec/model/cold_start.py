"""Extending a fitted model to new users, items and edges, without retraining."""

from dataclasses import replace

import numpy as np

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.entities import Attribute, AttributeTable, EntityName, as_matrix
from rapidsrec.data.graph import Graph
from rapidsrec.data.ids import distinct_ids
from rapidsrec.data.matching import check_matches
from rapidsrec.data.sources import Sources
from rapidsrec.embeddings.topics import as_topics
from rapidsrec.errors import InputError
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.fold_in import FoldIn
from rapidsrec.ops.arrays import distinct
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn
from rapidsrec.training.content import CONTENT_ATTRIBUTE


def _as_content(
    fitted: FittedModel, name: EntityName, given: AttributeTable, context: Context
) -> AttributeTable | None:
    """New attributes, reduced as the old ones were."""
    content, topics = as_matrix(fitted.dataset.entities[name].attributes), fitted.topics.get(name)
    if content is None and fitted.dataset.entities[name].facets:
        return replace(given, attributes={}, terms={})
    if content is None:
        if topics is None:
            raise InputError(given.source, f"the model was fitted without {name} features")
        warn(f"{given.source} is not used: the model left its own {name} features out")
        return None
    rows = context.backend.xp.asarray(as_matrix(given.attributes))
    if rows.shape[1] != (width := len(topics["centre"]) if topics else content.shape[1]):
        raise InputError(given.source, f"expected {width} features, found {rows.shape[1]}")
    attribute = Attribute("vector", as_topics(rows, topics) if topics else rows)
    return replace(given, attributes={CONTENT_ATTRIBUTE: attribute})


def _check_relations(graph: Graph, sources: Sources) -> None:
    """Links under a name that the stackers never saw would miss that relation's columns."""
    for name, links in sources.links.items():
        known = graph.relations_of(links.entity)
        if name not in known and (known or name in graph.relations):
            cause = f"the model has no relation called {name!r} among its {links.entity}s"
            raise InputError(links.edges.source, f"{cause}; it has {', '.join(known) or 'none'}")


def check_is_related(sources: Sources, dataset: Dataset) -> None:
    """Refuse another data set's log, which would spoil a saved model, unless it brings features."""
    if "item" not in sources.attributes and len(rows := sources.interactions):
        check_matches(rows.source, "item", distinct_ids(rows.ends), dataset.items.vocabulary)


def without_known_events(sources: Sources, dataset: Dataset) -> Sources:
    """Less the rows that repeat an event in time and all else, as when a file is added twice."""
    rows, old = sources.interactions, dataset.events
    if old.times is None or "times" not in rows.values or not len(rows):
        return sources
    import pandas

    known = old[old.times >= rows.values["times"].min()].columns()
    given = dataset.feedback.values(rows)
    given["users"], given["items"] = dataset.nodes(rows.starts, rows.ends)
    new, earlier = (
        pandas.MultiIndex.from_arrays([to_host(each[name]) for name in given if name in known])
        for each in (given, known)
    )
    if count := (is_known := new.isin(earlier)).sum():
        warn(f"{rows.source}: skipped {count:,} events that the model already has")
    return replace(sources, interactions=rows.where(~is_known))


def _stale_items(fitted: FittedModel, dataset: Dataset, sources: Sources) -> Array | None:
    """Whose neighbours the new data changes, other than through the degrees of nodes."""
    graph, backend = dataset.graph, dataset.graph.backend
    nodes = dataset.items.vocabulary.device_nodes
    users, items = dataset.nodes(sources.interactions.starts, sources.interactions.ends)
    parts = [items, graph.interactions.take(distinct(users)).indices]
    linked = [each.edges for each in sources.links.values() if each.entity == "item"]
    for edges in linked + [sources.interactions] * graph.is_one_type:
        ends = backend.xp.concatenate([nodes(edges.starts, backend), nodes(edges.ends, backend)])
        parts += [ends, graph.item_links.take(distinct(ends)).indices]
    if "item" in sources.attributes:  # any item may have one of these as its nearest
        parts.append(backend.xp.arange(graph.item_count, dtype=np.int32))
    if fitted.stale_items is not None:
        parts.append(fitted.stale_items)
    return stale if len(stale := distinct(backend.xp.concatenate(parts))) else None


def extend_model(fitted: FittedModel, sources: Sources, context: Context) -> FittedModel:
    _check_relations(fitted.dataset.graph, sources)
    rows = sources.interactions
    for name in sorted(rows.values.keys() - {"weights", *fitted.dataset.events.columns()}):
        raise InputError(rows.source, f"the model was fitted without {name}")
    with context.stage("cold start", len(rows), "rows"):
        given = {k: _as_content(fitted, k, v, context) for k, v in sources.attributes.items()}
        attributes = {name: table for name, table in given.items() if table is not None}
        dataset = fitted.dataset.extended(replace(sources, attributes=attributes))
        fold_in = FoldIn(fitted.dataset.graph, dataset.graph, context.engine.estimators)
        trained = {
            name: [m | {"vectors": fold_in(m["vectors"])} if "vectors" in m else m for m in models]
            for name, models in fitted.trained.items()
        }
        fitted = fitted.settled()
        stale = _stale_items(fitted, dataset, sources)
    return replace(fitted, dataset=dataset, trained=trained, stale_items=stale)
