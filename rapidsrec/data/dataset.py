"""A graph with the ids of its nodes. Fitting builds one from nothing, and cold start extends it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rapidsrec.backend import Array, Backend, to_host
from rapidsrec.data.content import check_height
from rapidsrec.data.fields import shorten
from rapidsrec.data.graph import Graph, link_matrix
from rapidsrec.data.ids import NO_IDS, TEXT, Ids, Vocabulary, distinct_ids
from rapidsrec.data.item_features import ItemFeatures
from rapidsrec.data.sources import Edges, Sources
from rapidsrec.errors import InputError
from rapidsrec.ops.arrays import distinct_with_inverse
from rapidsrec.ops.csr import Csr, pair_keys, split_keys


@dataclass(frozen=True, eq=False)
class Dataset:
    users: Vocabulary
    items: Vocabulary
    graph: Graph

    def extended(self, sources: Sources) -> "Dataset":
        """With more nodes and edges. Old users and items keep their numbers."""
        reads, old, features = sources.interactions, self.graph, sources.item_features
        users = self.users.with_ids([reads.starts, reads.all_starts])
        items = self.items.with_ids([reads.ends, reads.all_ends])
        users, items = (
            _with_links(users, sources.user_links),
            _with_links(items, sources.item_links),
        )
        if features is not None:
            items = _with_features(items, features, is_first=not len(self.items))
        if not len(self.items):  # in the order of their ids, whichever file named them
            users, items = NO_IDS.with_ids([users.ids]), NO_IDS.with_ids([items.ids])
        backend, shape = old.backend, (len(users) + 1, len(items) + 1)

        def ends(matrix: Csr, edges: Edges, rows: Vocabulary, columns: Vocabulary) -> list[Array]:
            return [
                backend.xp.concatenate([matrix.rows, rows.device_nodes(edges.starts, backend)]),
                backend.xp.concatenate([matrix.indices, columns.device_nodes(edges.ends, backend)]),
            ]

        read_users, read_items = ends(old.reads, reads, users, items)
        keys, edge_of = distinct_with_inverse(pair_keys(read_users, read_items, shape[1]))
        content = None
        if features is not None or old.content is not None:
            like: Array = old.content if features is None else features.matrix
            content = backend.xp.zeros((shape[1], like.shape[1]), dtype=np.float32)
            if old.content is not None:
                content[: len(self.items)] = old.content[:-1]
            if features is not None:
                rows = backend.xp.asarray(items.nodes(features.ids))
                content[rows] = backend.xp.asarray(features.matrix)
        graph = Graph(
            Csr.from_edges(*split_keys(keys, shape[1]), shape),
            link_matrix(
                ends(old.coauthors, sources.user_links, users, users), shape[0]
            ).undirected(),
            link_matrix(ends(old.citations, sources.item_links, items, items), shape[1]),
            content,
            {k: backend.xp.asarray(v) for k, v in _details(old, reads, edge_of, len(keys)).items()},
            old.scale,
        )
        return Dataset(users, items, graph)


def build_dataset(sources: Sources, backend: Backend) -> Dataset:
    nothing = link_matrix(backend.xp.empty((2, 0), dtype=np.int32), 1)
    return Dataset(NO_IDS, NO_IDS, Graph(nothing, nothing, nothing, None)).extended(sources)


def _details(old: Graph, added: Edges, edge_of: Array, count: int) -> dict[str, np.ndarray]:
    """Repeats add their weights and keep their latest time. New rows may leave either out."""
    details = {}
    for name in old.details if old.reads.nnz else added.details:
        before = to_host(old.details[name]) if old.reads.nnz else np.empty(0)
        values = added.details.get(name)
        if values is None:
            values = np.full(len(added), np.median(before) if name == "weight" else before.max())
        details[name] = np.full(count, 0 if name == "weight" else -np.inf, dtype=np.float64)
        combine = np.add if name == "weight" else np.maximum
        combine.at(details[name], to_host(edge_of), np.concatenate([before, values]))
    return details


def _check_overlap(source: object, known: Vocabulary, ids: list[Ids]) -> None:
    """A file that shares no id with the rest is for other data, or spells its ids another way."""
    unknown = ((known.nodes(distinct_ids(part)) == len(known)).all() for part in ids)
    if len(known) and len(ids[0]) and all(unknown):
        examples = f"{shorten(ids[0][0].as_py())}, where they have {shorten(known.ids[0].as_py())}"
        raise InputError(str(source), f"none of its ids is in the interactions: it has {examples}")


def _with_links(known: Vocabulary, links: Edges) -> Vocabulary:
    _check_overlap(links.source, known, [links.starts, links.ends])
    return known.with_ids([links.starts, links.ends])


def _with_features(items: Vocabulary, features: ItemFeatures, is_first: bool) -> Vocabulary:
    if features.keys is None:
        names = items.ids.cast(TEXT)
        odd = names.filter(pc.invert(pc.match_substring_regex(names, r"^(0|[1-9]\d{0,17})$")))
        if len(odd) or not is_first:
            cause = (
                f"the item {shorten(odd[0].as_py())} is not a row number"
                if len(odd)
                else "a matrix has no ids"
            )
            raise InputError(features.source, f"{cause}; give the features as a table keyed by id")
        needed = pc.max(names.cast(pa.int64())).as_py() + 1
        check_height(features.source, len(features.matrix), needed, len(items))
    elif is_first:
        _check_overlap(features.source, items, [features.keys])
    return items.with_ids([features.ids])
