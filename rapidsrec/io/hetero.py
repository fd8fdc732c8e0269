"""Read PyTorch Geometric's HeteroData. The user and item columns name node types."""

from typing import Any

import numpy as np
import pyarrow as pa

from rapidsrec.data.entities import EntityName
from rapidsrec.data.sources import Edges, Links, Sources, default_relation
from rapidsrec.errors import InputError, check_known
from rapidsrec.io.columns import ITEM, USER
from rapidsrec.io.features import from_matrix
from rapidsrec.io.fields import Fields
from rapidsrec.io.layout import Layout
from rapidsrec.runtime.messages import warn

EdgeType = tuple[str, str, str]


def _node_types(data: Any, layout: Layout) -> tuple[str, str]:
    across = [(a, b) for a, _, b in data.edge_types if a != b]
    across = [(a, b) for a, b in across if layout.user_column in (None, a)]
    across = [(a, b) for a, b in across if layout.item_column in (None, b)]
    if len({frozenset(kinds) for kinds in across}) != 1:
        cause = "cannot tell the users and items; name their node types as user_column, item_column"
        raise InputError("interactions", f"{cause}. The edge types are {data.edge_types}")
    return max(across, key=lambda kinds: kinds[0] in USER.names or kinds[1] in ITEM.names)


def _without_mirrors(data: Any, kinds: list[EdgeType]) -> list[EdgeType]:
    """PyG graphs hold an edge type again in reverse, so that messages pass both ways."""

    def mirrors(kind: EdgeType, other: EdgeType) -> bool:
        if kind[::2] != other[::-2]:
            return False
        ends = data[kind].edge_index.cpu().numpy()[::-1], data[other].edge_index.cpu().numpy()
        ours, theirs = (np.unique(a.astype(np.int64) << 32 | b) for a, b in ends)
        return kind[1] == f"rev_{other[1]}" or np.array_equal(ours, theirs)

    kept: list[EdgeType] = []
    for kind in kinds:
        kept += [] if any(mirrors(kind, other) for other in kept) else [kind]
    return kept


def _edges(data: Any, kind: EdgeType, **attributes: object) -> Edges:
    store, label, values = data[kind], f"the {'-'.join(kind)} edges", {}
    for name, attribute in attributes.items():
        if attribute is not None:
            check_known(f"{name} attribute", [str(attribute)], store.keys())
            column = store[attribute].cpu().numpy().ravel()
            fields = Fields(label, np.arange(len(column)), [pa.array(column)], "edge")
            values[f"{name}s"] = (fields.amounts if name == "weight" else fields.numbers)(0, name)
    shape = data[kind[0]].num_nodes or 0, data[kind[2]].num_nodes or 0
    edges = Edges.of_numbers(label, store.edge_index.cpu().numpy(), shape, values)
    return edges.where(values["weights"] > 0) if "weights" in values else edges


def read_hetero(data: Any, layout: Layout) -> Sources:
    user, item = _node_types(data, layout)
    used = [kind for kind in data.edge_types if {*kind[::2]} <= {user, item}]
    used = sorted(used, key=lambda kind: (kind[0] != user, kind[1].startswith("rev_")))
    kinds = _without_mirrors(data, used)
    if len(across := [kind for kind in kinds if kind[0] != kind[2]]) > 1:
        cause = f"{' and '.join(repr(kind[1]) for kind in across)} both join users to items"
        mend = "keep the one to predict, as with data.edge_type_subgraph([...])"
        raise InputError("interactions", f"{cause}; {mend}")
    unused = [f"the edge type {kind}" for kind in data.edge_types if kind not in used]
    if unused := unused + [f"{user}.x"] * ("x" in data[user]):
        warn(f"interactions: not used: {', '.join(unused)}")
    links: dict[str, Links] = {}
    entities: dict[EntityName, str] = {"user": user, "item": item}
    for entity, node in entities.items():
        own = [kind for kind in kinds if kind[::2] == (node, node) and data[kind].num_edges]
        for kind in own:
            name = f"{entity}_{kind[1]}" if len(own) > 1 else default_relation(entity)
            links[name] = Links(entity, _edges(data, kind))
    time = layout.time_column or None
    interactions = _edges(data, across[0], weight=layout.weight_column, time=time)
    if "x" not in data[item]:
        return Sources(interactions, links)
    return Sources(interactions, links, {"item": from_matrix(f"{item}.x", data[item].x)})
