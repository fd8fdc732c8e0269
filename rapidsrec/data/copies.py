"""Links that repeat the interactions, as when one edge list is given as both.

A pair that is held out of the interactions must leave such links too, or they give it away.
"""

from dataclasses import replace

from rapidsrec.data.dataset import Dataset
from rapidsrec.data.graph import Graph, Relation
from rapidsrec.data.ids import Ids
from rapidsrec.ops.arrays import is_member
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr, pair_keys

SAMPLED_EDGES = 5000
# A relation is a copy if it holds this share of the interactions, beyond what chance gives.
COPIED_SHARE = 0.05


def _ids(dataset: Dataset, which: Array | slice) -> tuple[Ids, Ids]:
    edges = dataset.graph.interactions
    users, items = to_host(edges.rows[which]), to_host(edges.indices[which])
    return dataset.users.ids.take(users), dataset.items.ids.take(items)


def _sample(dataset: Dataset) -> tuple[Ids, Ids]:
    return _ids(dataset, slice(0, None, dataset.graph.interactions.nnz // SAMPLED_EDGES + 1))


def _as_link(dataset: Dataset, relation: Relation, pairs: tuple[Ids, Ids]) -> list[Array]:
    entity = dataset.users if relation.entity == "user" else dataset.items
    return [entity.vocabulary.device_nodes(ids, relation.edges.backend) for ids in pairs]


def copied_relations(dataset: Dataset) -> list[str]:
    sample = _sample(dataset)

    def is_copy(relation: Relation) -> bool:
        links = relation.undirected
        found = links.holds(*_as_link(dataset, relation, sample))
        return int(found.sum()) > len(found) * (COPIED_SHARE + links.nnz / links.shape[0] ** 2)

    return [name for name, relation in dataset.relations.items() if is_copy(relation)]


def _is_among(edges: Csr, starts: Array, ends: Array) -> Array:
    return is_member(edges.keys, edges.backend.xp.sort(pair_keys(starts, ends, edges.shape[1])))


def without_copies(dataset: Dataset, names: list[str], pairs: tuple[Ids, Ids]) -> Dataset:
    """These relations lose `pairs` in both directions. So do interactions that go both ways."""
    if not names:
        return dataset
    relations, edges, events = dict(dataset.relations), dataset.graph.interactions, dataset.events
    for name in names:
        links, ends = relations[name].edges, _as_link(dataset, relations[name], pairs)
        kept = links.where(~(_is_among(links, *ends) | _is_among(links, *ends[::-1])))
        relations[name] = replace(relations[name], edges=replace(kept, symmetric=links.symmetric))
    goes_both_ways = edges.holds(*dataset.nodes(*_sample(dataset)[::-1]))
    if 2 * int(goes_both_ways.sum()) > len(goes_both_ways):
        kept = edges.where(~_is_among(edges, *dataset.nodes(*pairs[::-1])))
        events = events[kept.holds(events.users, events.items)]
    return replace(dataset, relations=relations, events=events, is_large=dataset.graph.is_large)


def fold_without_copies(dataset: Dataset, names: list[str], fold: Graph) -> Graph:
    """`fold` is the graph of `dataset` with some interactions held out."""
    if not names:
        return fold
    edges = dataset.graph.interactions
    held_out = _ids(dataset, ~fold.interactions.holds(edges.rows, edges.indices))
    graph = without_copies(dataset, names, held_out).graph
    graph = replace(graph, dislikes=fold.dislikes)
    return graph.with_edges(is_member(graph.interactions.keys, fold.interactions.keys))
