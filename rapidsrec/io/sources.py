"""Read a user's own interactions and links, from files or from memory."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from rapidsrec.data.dataset import Dataset, build_dataset
from rapidsrec.data.entities import EntityName
from rapidsrec.data.sources import Edges, GraphKind, Links, Sources, default_relation
from rapidsrec.errors import InputError, SettingError, shorten
from rapidsrec.io.columns import SOURCE, TARGET
from rapidsrec.io.course import TRAIN, find_files, is_course, read_course
from rapidsrec.io.features import read_features
from rapidsrec.io.hetero import read_hetero
from rapidsrec.io.layout import COLUMN_OPTIONS, Layout
from rapidsrec.io.logs import Reading, from_sparse, from_table, read_interactions
from rapidsrec.io.tables import check_dialect
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.messages import warn


@dataclass(frozen=True, eq=False)
class Inputs:
    """The tables of one command, as the user gave them."""

    interactions: Any = None
    edges: Any = None
    item_links: Any = None
    user_links: Any = None
    item_features: Any = None
    user_features: Any = None
    node_features: Any = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], prefix: str = "") -> Self:
        return cls(**{field.name: keywords[prefix + field.name] for field in fields(cls)})

    def given(self) -> list[Any]:
        return [each for each in vars(self).values() if each is not None]

    @property
    def log(self) -> Any:
        return self.interactions if self.edges is None else self.edges

    def features(self) -> dict[EntityName, Any]:
        of_items = self.item_features if self.node_features is None else self.node_features
        found: dict[EntityName, Any] = {"item": of_items, "user": self.user_features}
        return {entity: table for entity, table in found.items() if table is not None}

    def kind(self, layout: Layout, like: Dataset | None) -> GraphKind:
        """It refuses inputs that are for the other kind of graph."""
        is_one_type = self.edges is not None if like is None else like.kind != "bipartite"
        if is_one_type:
            others = ["interactions", "user_links", "item_features", "user_features"]
            cause = "with one type of node. Use --edges, --node-features and --item-links"
        else:
            others, cause = ["edges", "node_features"], "to users and items. It is for --edges"
        for name in others:
            if getattr(self, name) is not None:
                raise SettingError(f"--{name.replace('_', '-')} does not apply {cause}")
        if not is_one_type:
            layout.refuse(("directed",), "it is for --edges")
            return "bipartite"
        return like.kind if like else "directed" if layout.directed else "undirected"


def _read_links(
    given: Any, entity: EntityName, layout: Layout, context: Context
) -> dict[str, Links]:
    """One table of links, or a dict of tables by the names of their relations."""

    def is_table(value: object) -> bool:
        is_frame = hasattr(value, "columns") or hasattr(value, "tocoo")
        return is_frame or isinstance(value, str | Path | dict)

    def read(name: str, source: Any) -> Edges:
        if hasattr(source, "tocoo"):
            return from_sparse(source, name)
        return from_table(source, name, [SOURCE, TARGET], layout, context)

    if not (isinstance(given, dict) and given and all(map(is_table, given.values()))):
        given = {default_relation(entity): given}
    return {str(name): Links(entity, read(str(name), source)) for name, source in given.items()}


def _read_main(log: Any, layout: Layout, context: Context, how: Reading) -> Sources:
    if log is None:
        layout.refuse(("format", *COLUMN_OPTIONS), "there are no interactions")
        return Sources(Edges("interactions"))
    is_folder = isinstance(log, str | Path) and is_course(Path(log))
    if how.is_one_type and (is_folder or hasattr(log, "edge_types")):
        raise SettingError("--edges takes a table or a sparse matrix")
    if hasattr(log, "edge_types"):
        layout.refuse(("format",), "the interactions are not in a file")
        return read_hetero(log, layout)
    if is_folder:
        cause = f"a course folder's files have a fixed form. Give its {TRAIN} as --interactions"
        layout.refuse(("format", "header", *COLUMN_OPTIONS), cause)
        return read_course(find_files(Path(log), (TRAIN,)), context, layout)
    label = "edges" if how.is_one_type else "interactions"
    return Sources(read_interactions(log, label, layout, context, how))


def has_columns(interactions: Any) -> bool:
    """A course folder and a matrix have none to choose among."""
    is_folder = isinstance(interactions, str | Path) and is_course(Path(interactions))
    return not (is_folder or hasattr(interactions, "tocoo"))


def sought_columns(like: Dataset | None) -> tuple[str, ...]:
    """The columns to look for: all, or those that a model was fitted on."""
    if like is None:
        return "time", "rating", "event"
    used = {"time": like.events.times, "rating": like.events.ratings, "event": like.events.types}
    return tuple(role for role, column in used.items() if column is not None)


def read_sources(
    inputs: Inputs, context: Context, layout: Layout = Layout(), like: Dataset | None = None
) -> Sources:
    """Side information that is given replaces any that a folder or a HeteroData holds.

    `like` is a model's data set that the sources are to extend. They are then read as it was.
    """
    kind, features = inputs.kind(layout, like), inputs.features()
    if not features:
        layout.refuse(("feature_kind", "text_model"), "there is no table of features")
    how = Reading(sought_columns(like), True, like is None, kind != "bipartite")
    with context.stage("read", 0, "rows", ends_early=True) as advance:
        sources = _read_main(inputs.log, layout, context, how)
        if kind == "directed" and like is None and sources.interactions.is_symmetric():
            warn(f"{sources.interactions.source}: every edge goes both ways, so none is directed")
            kind = "undirected"
        if "times" not in sources.interactions.values and not features:
            layout.refuse(("date_order",), "there is no column of times. Pass --time-column")
        links = dict(sources.links)
        given: dict[EntityName, Any] = {"user": inputs.user_links, "item": inputs.item_links}
        for entity in (entity for entity in given if given[entity] is not None):
            links.pop(default_relation(entity), None)
            named = _read_links(given[entity], entity, layout, context)
            for name in named.keys() & links:
                raise InputError(f"{entity}_links", f"two relations are called {shorten(name)}")
            links |= named
        entities = like.entities.items() if like else ()
        encodings = {
            name: entity.encoding for name, entity in entities if entity.attributes or entity.facets
        }
        attributes = read_features(features, layout, context, encodings, how.is_one_type)
        advance(len(sources.interactions))
        return Sources(sources.interactions, links, {**sources.attributes, **attributes}, kind)


def read_dataset(
    inputs: Inputs, context: Context, layout: Layout = Layout()
) -> tuple[Dataset, list[Path]]:
    """The data set, and the files that it came from."""
    if inputs.log is None:
        raise SettingError("give interactions, or the edges of a graph with one type of node")
    check_dialect(layout, *inputs.given())
    sources = read_sources(inputs, context, layout)
    with context.stage("graph", len(sources.interactions), "rows"):
        return build_dataset(sources, context.backend), sources.files()
