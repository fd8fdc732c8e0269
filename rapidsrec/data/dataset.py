"""A data set: entities, the relations among them, and a log of events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from rapidsrec.data.entities import AttributeTable, Entity, EntityName, as_matrix
from rapidsrec.data.events import Events
from rapidsrec.data.feedback import Feedback
from rapidsrec.data.graph import Graph, Relation
from rapidsrec.data.ids import NO_IDS, TEXT, Ids, Vocabulary, distinct_ids, joined
from rapidsrec.data.matching import MANY, check_matches
from rapidsrec.data.sources import GraphKind, Links, Sources
from rapidsrec.errors import InputError, shorten
from rapidsrec.ops.backend import Array, Backend, Rebuildable, backend_of, to_host
from rapidsrec.runtime.messages import warn


@dataclass(frozen=True, eq=False)
class Dataset(Rebuildable):
    users: Entity
    items: Entity
    events: Events
    relations: Mapping[str, Relation]
    is_large: bool | None = None  # as `Graph.is_large`
    source: Path | str = "interactions"  # what errors call it
    kind: GraphKind = "bipartite"
    feedback: Feedback = field(default_factory=Feedback)

    @cached_property
    def graph(self) -> Graph:
        return Graph.from_events(
            self.events,
            (len(self.users) + 1, len(self.items) + 1),
            self.relations,
            as_matrix(self.items.attributes),
            self.is_large,
            kind=self.kind,
            type_count=len(self.feedback.types),
            user_content=as_matrix(self.users.attributes),
            item_terms=self.items.terms,
        )

    @property
    def entities(self) -> dict[EntityName, Entity]:
        return {"user": self.users, "item": self.items}

    def with_entity(self, name: EntityName, entity: Entity) -> "Dataset":
        return replace(self, users=entity) if name == "user" else replace(self, items=entity)

    def sizes(self) -> dict[str, int]:
        edges = self.graph.interactions.nnz
        if self.kind != "bipartite":
            return {"nodes": len(self.items), "edges": edges // (1 + (self.kind == "undirected"))}
        return {"users": len(self.users), "items": len(self.items), "edges": edges}

    def nodes(self, users: Ids, items: Ids) -> tuple[Array, Array]:
        """On the device. An unknown id gets the padding node."""
        backend = backend_of(self.events.users)
        return (
            self.users.vocabulary.device_nodes(users, backend),
            self.items.vocabulary.device_nodes(items, backend),
        )

    def check_pairs(self, source: Path | str, users: Ids, items: Ids, fewest: float = MANY) -> None:
        """Refuse pairs that are not about these users and items, as `check_matches` does."""
        for kind, ids, entity in (("user", users, self.users), ("item", items, self.items)):
            check_matches(source, kind, distinct_ids(ids), entity.vocabulary, fewest=fewest)

    def extended(self, sources: Sources) -> "Dataset":
        """With more nodes, links and events. Old users and items keep their numbers."""
        rows, backend = sources.interactions, backend_of(self.events.users)
        starts, ends = [rows.starts, rows.all_starts], [rows.ends, rows.all_ends]
        if self.kind == "bipartite":
            users = _number(self.users, "user", starts, sources, backend)
            items = _number(self.items, "item", ends, sources, backend)
        else:
            items = _number(self.items, "item", ends + starts, sources, backend)
            users = Entity(items.vocabulary)
        numbered = replace(self, users=users, items=items)
        values = {k: backend.xp.asarray(v) for k, v in self.feedback.values(rows).items()}
        added = Events(*numbered.nodes(rows.starts, rows.ends), **values)
        if self.kind != "bipartite":
            added = added[added.users != added.items]
        events = self.events.joined(added.both_ways() if self.kind == "undirected" else added)
        relations = {
            name: _relation(self.relations.get(name), sources.links.get(name), numbered)
            for name in {**self.relations, **sources.links}
        }
        is_large = self.graph.is_large if len(self.events) else None
        return replace(numbered, events=events, relations=relations, is_large=is_large)

    def digest(self) -> str:
        """A hash of everything in it, which names its entries in the stage cache."""
        arrays = self.events.columns()
        for name, relation in self.relations.items():
            arrays[f"{name} {relation.entity} {relation.directed}"] = relation.edges.keys
        digest = xxhash.xxh3_128(self.kind.encode())
        for entity in (self.users, self.items):
            digest.update(pa.record_batch({"id": entity.ids}).serialize())
            arrays |= {f"{len(arrays)} {k}": each.values for k, each in entity.attributes.items()}
            arrays |= {f"{len(arrays)} terms {k}": each.keys for k, each in entity.terms.items()}
        for name, array in arrays.items():
            digest.update(ascii((name, array.shape)).encode())
            digest.update(np.ascontiguousarray(to_host(array)).data)
        return digest.hexdigest()


def build_dataset(sources: Sources, backend: Backend) -> Dataset:
    nothing = backend.xp.empty(0, dtype=np.int32)
    rows = sources.interactions
    about = rows.source, sources.kind, Feedback.of(rows)
    empty = Dataset(Entity(), Entity(), Events(nothing, nothing), {}, None, *about)
    dataset = empty.extended(sources)
    if loops := len(rows) - len(dataset.events) // (1 + (dataset.kind == "undirected")):
        warn(f"{rows.source}: skipped {loops:,} edges from a node to itself")
    return dataset


def _number(
    entity: Entity, name: EntityName, interacting: list[Ids], sources: Sources, backend: Backend
) -> Entity:
    """Give a node to each id that `sources` add. Every command gets its nodes from here."""
    if len(entity):
        check_matches(
            sources.interactions.source,
            name,
            distinct_ids(interacting[0]),
            entity.vocabulary,
            fewest=np.inf,
        )
    known, table = entity.vocabulary.with_ids(interacting), sources.attributes.get(name)
    for links in sources.links.values():
        if links.entity == name:
            ids = [links.edges.starts, links.edges.ends]
            check_matches(
                links.edges.source,
                name,
                pc.unique(joined(list(map(distinct_ids, ids)))),
                known,
                fewest=1,
            )
            known = known.with_ids(ids)
    if table is not None:
        if table.keys is None:
            _check_row_numbers(table, name, known, is_first=not len(entity))
        else:
            fewest = np.inf if len(entity) else 1  # a fitted model may be given only new items
            check_matches(table.source, name, pc.unique(table.keys), known, fewest=fewest)
        known = known.with_ids([table.ids])
    if not len(entity):  # in the order of their ids, whichever file named them
        known = replace(NO_IDS.with_ids([known.ids]), is_mixed=known.is_mixed)
    return entity.extended(known, table, backend)


def _relation(old: Relation | None, new: Links | None, numbered: Dataset) -> Relation:
    """The links of both, over the nodes of `numbered`."""
    like, backend = old or new, backend_of(numbered.events.users)
    assert like is not None
    vocabulary = (numbered.users if like.entity == "user" else numbered.items).vocabulary
    parts = [[old.edges.rows, old.edges.indices]] if old else []
    if new:
        ids = new.edges.starts, new.edges.ends
        parts.append([vocabulary.device_nodes(end, backend) for end in ids])
    starts, ends = map(backend.xp.concatenate, zip(*parts, strict=True))
    return Relation.from_ends(like.entity, starts, ends, len(vocabulary) + 1, like.directed)


def _check_row_numbers(table: AttributeTable, name: str, known: Vocabulary, is_first: bool) -> None:
    """A matrix may end with a few rows for items that have no edges. Many mean the wrong file."""
    names = known.ids.cast(TEXT)
    odd = names.filter(pc.invert(pc.match_substring_regex(names, r"^(0|[1-9]\d{0,17})$")))
    if len(odd) or not is_first:
        cause = "a matrix has no ids"
        if len(odd):
            cause = f"the {name} {shorten(odd[0].as_py())} is not a row number"
        raise InputError(table.source, f"{cause}; give the features as a table keyed by id")
    needed = max(pc.max(names.cast(pa.int64())).as_py() or 0, table.highest_needed_id) + 1
    if not needed <= len(table) <= needed + max(needed // 20, needed - len(known), 16):
        found = f"the matrix has {len(table):,} rows, but {name} ids run from 0 to {needed - 1:,}"
        raise InputError(table.source, f"{found}; row i must be the content of {name} i")
