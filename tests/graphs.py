"""Small graphs for tests, built from dense matrices."""

import numpy as np

from rapidsrec.data.dataset import build_dataset
from rapidsrec.data.events import Events
from rapidsrec.data.graph import Graph, Pairs, Relation
from rapidsrec.engines import builtin_engine
from rapidsrec.io.sources import Inputs, read_sources
from rapidsrec.ops import walks
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.tables import padded_width, random_table
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.progress import Progress


def context_on(backend, quiet=True):
    return Context(builtin_engine(backend), Progress(backend, quiet=quiet))


def csr(backend, matrix):
    rows, columns = np.nonzero(matrix)
    parts = (rows.astype(np.int32), columns.astype(np.int32), matrix[rows, columns].astype(float))
    rows, columns, weights = map(backend.xp.asarray, parts)
    return Csr.from_edges(rows, columns, matrix.shape, weights)


def random_walks(graph, per_node, length, seed, **kind):
    starts = walks.walk_starts(graph.backend, graph.shape[0], per_node, seed)
    return walks.random_walks(graph, starts, length, seed, **kind)


def dense(matrix):
    out = np.zeros(matrix.shape)
    np.add.at(out, (to_host(matrix.rows), to_host(matrix.indices)), to_host(matrix.data))
    return out


def untiled(table):
    return np.concatenate(list(to_host(table)), axis=1)


def random_rows(backend, nodes, dim, seed, tiled):
    """A random table in the device's tiles, or as one tile."""
    table = random_table(backend, nodes, dim, 1.0, seed)
    if tiled:
        return table
    return backend.xp.asarray(untiled(table)[None, :, : padded_width(dim)].copy())


class Toy:
    """The first and last user and item have no edges, and one item has no content."""

    def __init__(self, backend, users=7, items=26, seed=0):
        rng = np.random.default_rng(seed)
        self.R = (rng.random((users, items)) < np.linspace(0, 1.1, users)[:, None]) * 1.0
        self.S = np.triu(rng.random((users, users)) < 0.4, 1) * 1.0
        self.S += self.S.T
        self.C = (rng.random((items, items)) < 0.12) * (1 - np.eye(items))
        for matrix in (self.R, self.S, self.C):
            matrix[[0, -1], :] = matrix[:, [0, -1]] = 0
        self.content = (rng.normal(size=(items, 5)) + 0.8).astype(np.float32)
        self.content[3] = 0
        self.backend, self.relations = (
            backend,
            {
                "coauthors": Relation("user", csr(backend, self.S).undirected()),
                "cites": Relation("item", csr(backend, self.C)),
            },
        )
        self.graph = self.graph_of(*np.nonzero(self.R))
        keys = np.union1d(rng.integers(users * items, size=45), [0, users * items - 1])
        self.users, self.items = np.divmod(keys, items)
        self.pairs = Pairs.from_keys(backend.xp.asarray(keys), items, comparable=True)

    def graph_of(self, users, items, **values):
        """With these events, and any `times` and `weights`."""
        upload = self.backend.xp.asarray
        ends = upload(users, np.int32), upload(items, np.int32)
        events = Events(*ends, **{name: upload(v, np.float64) for name, v in values.items()})
        return Graph.from_events(events, self.R.shape, self.relations, upload(self.content))


def course_dataset(folder, backend):
    return build_dataset(read_sources(Inputs(folder), context_on(backend)), backend)
