"""With one type of node: shared neighbours, and both ends' content after smoothing it."""

from typing import NamedTuple

import numpy as np

from rapidsrec.data.graph import Graph, Pairs
from rapidsrec.data.terms import WIDTH
from rapidsrec.features.common.family import Columns
from rapidsrec.features.common.term_rows import by_rarity
from rapidsrec.ops.arrays import Advance, random_words, ratio
from rapidsrec.ops.backend import Array, backend_of
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.neighbours import row_dots
from rapidsrec.ops.paths import Chain
from rapidsrec.ops.tables import padded_width, pair_dots, sparse_product, unit_rows
from rapidsrec.runtime.bundle import Bundle
from rapidsrec.runtime.settings import Settings

Config = Settings
USES_CONTENT = True

LEVELS = (0, 1, 2, 4, 8)  # hops of smoothing
COMPARED = ((0, 1), (0, 2), (1, 2), (0, 4))  # besides each level with itself
# Terms are smoothed in tables of about this many cells. With too many terms, some share a column.
TERM_CELLS = 1 << 24
MOST_TERMS = 256  # of a node
# A node's crowding is its mean cosine to the nearest few of about this many nodes.
CROWD, NEAREST, CROWDED_LEVELS = 4096, 10, (0, 1)
ROWS_AT_ONCE = {"cpu": 1 << 10, "cuda": 1 << 14}


class Prepared(NamedTuple):
    links: Csr  # undirected
    discounted: dict[str, Csr]  # the links, by how a shared neighbour counts
    # Of "content" and "terms", a table of unit rows: all nodes at one level, then at the next.
    smoothed: dict[str, Array]
    crowding: dict[tuple[str, int], Array]  # of each node, by table and level


def _term_width(graph: Graph) -> int:
    """0 where the content would serve as well."""
    most = 1 << max(TERM_CELLS // graph.item_count, 1).bit_length() - 1
    columns = min(sum(each.shape[1] for each in graph.item_terms.values()), most)
    return columns * (columns > WIDTH)


def memory(config: Config, graph: Graph, content: int) -> int:
    cells = graph.item_count * (content + _term_width(graph))
    return graph.is_one_type * 4 * (len(LEVELS) + 2) * cells


def width(config: Config, graph: Graph, content: int) -> int:
    tables = bool(content) + bool(_term_width(graph))
    return graph.is_one_type * (
        8 + tables * (len(LEVELS) + 2 * len(COMPARED) + 3 * len(CROWDED_LEVELS))
    )


def _dense_terms(graph: Graph) -> Array:
    """Terms that share a column take turns in sign, so that they tend to cancel."""
    rows, first = graph.backend.table(graph.item_count, columns := _term_width(graph)), 0
    for members in graph.item_terms.values():
        terms = by_rarity(members, MOST_TERMS)
        turns, places = divmod(terms.indices + first, columns)
        folded = Csr.from_edges(terms.rows, places, rows.shape, terms.data * (1 - turns % 2 * 2))
        rows[folded.rows, folded.indices] += folded.data
        first += members.shape[1]
    return rows


def _smoothed(graph: Graph, links: Csr, rows: Array) -> Array:
    step, current = links.with_self_loops().symmetrically_normalised(), unit_rows(rows)
    levels = graph.backend.table(len(LEVELS), len(current), padded_width(current.shape[1]))
    for hop in range(LEVELS[-1] + 1):
        current = sparse_product(step, current[None])[0] if hop else current
        if hop in LEVELS:
            levels[LEVELS.index(hop)] = unit_rows(current)
    return levels.reshape(1, -1, levels.shape[2])


def _crowding(unit: Array) -> Array:
    """A high cosine says less between nodes that are near many others."""
    backend, xp = backend_of(unit), backend_of(unit).xp
    luck = random_words(backend, len(unit), 0)
    crowd, step, means = xp.sort(xp.argsort(luck)[:CROWD]), ROWS_AT_ONCE[backend.name], []
    others, count = unit[crowd].T, min(NEAREST, len(crowd))
    for first in range(0, len(unit), step):
        cosines = unit[first : first + step] @ others
        cosines[xp.arange(first, first + len(cosines))[:, None] == crowd] = 0
        means.append(xp.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1))
    return xp.concatenate(means)


def prepare(config: Config, trained: list[Bundle], graph: Graph) -> Prepared | None:
    if not graph.is_one_type:
        return None
    links = graph.own_relation.undirected
    logs = graph.backend.xp.log1p(links.degrees.astype(np.float32))
    discounted = {
        "common": links,
        "adamic_adar": Csr(links.indptr, links.indices, 1 / logs[links.indices], links.shape),
        "resource_allocation": links.normalised(0, 1),
    }
    given = {"content": graph.content, "terms": _dense_terms(graph) if _term_width(graph) else None}
    smoothed = {k: _smoothed(graph, links, rows) for k, rows in given.items() if rows is not None}
    crowding = {
        (name, hops): _crowding(
            levels.reshape(len(LEVELS), graph.item_count, -1)[LEVELS.index(hops)]
        )
        for name, levels in smoothed.items()
        for hops in CROWDED_LEVELS
    }
    return Prepared(links, discounted, smoothed, crowding)


def space(prepared: Prepared | None) -> Array | None:
    if prepared is None or (levels := prepared.smoothed.get("content")) is None:
        return None
    count = prepared.links.shape[0]
    blend = unit_rows(levels[0, :count] + levels[0, 2 * count : 3 * count])
    return prepared.links.backend.xp.concatenate([blend, blend])


def chains(prepared: Prepared | None) -> list[Chain]:
    """Neighbours' neighbours, and sources that may be linked back to, whatever the direction."""
    if prepared is None:
        return []
    return [(prepared.links.with_self_loops(), prepared.discounted["resource_allocation"].T)]


def columns(prepared: Prepared | None, graph: Graph, pairs: Pairs, advance: Advance) -> Columns:
    if prepared is None:
        return
    links, discounted, smoothed, crowding = prepared
    xp, ends = graph.backend.xp, (pairs.users, pairs.items)
    shared = {name: row_dots(links, ends[0], each, ends[1]) for name, each in discounted.items()}
    yield from shared.items()
    degrees = [links.degrees[end].astype(np.float32) for end in ends]
    yield "jaccard", ratio(shared["common"], degrees[0] + degrees[1] - shared["common"])
    yield "lower_degree", xp.minimum(*degrees)
    yield "higher_degree", xp.maximum(*degrees)
    yield "degree_product", degrees[0] * degrees[1]
    if graph.kind == "directed":
        yield "reverse_edge", graph.interactions.holds(pairs.items, pairs.users)

    def cosines(levels: Array, *hops: int) -> Array:
        rows = (end + LEVELS.index(h) * graph.item_count for end, h in zip(ends, hops, strict=True))
        return pair_dots(levels, *rows)

    for name, levels in smoothed.items():
        for hops in LEVELS:
            yield f"{name}{hops}", (cosine := cosines(levels, hops, hops))
            if hops in CROWDED_LEVELS:
                both = tuple(crowding[name, hops][end] for end in ends)
                yield f"{name}{hops}_excess", 2 * cosine - sum(both)
                yield f"{name}{hops}_lower_crowding", xp.minimum(*both)
                yield f"{name}{hops}_higher_crowding", xp.maximum(*both)
        for near, far in COMPARED:
            both = cosines(levels, near, far), cosines(levels, far, near)
            yield f"{name}{near}_{far}_lower", xp.minimum(*both)
            yield f"{name}{near}_{far}_higher", xp.maximum(*both)
