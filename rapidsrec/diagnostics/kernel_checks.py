"""Our kernels against dense NumPy, on a graph large enough that a GPU's blocks run at once."""

from collections.abc import Callable

import numpy as np

from rapidsrec.diagnostics.conformance import as_csr, expect
from rapidsrec.engines import Engine
from rapidsrec.ops import neighbours, tables, two_hop
from rapidsrec.ops.backend import Array, to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.pushes import SampledProducts
from rapidsrec.ops.ranks import ranks
from rapidsrec_kernels.portable.sampling import PLAN_SLOTS, plan_windows

NODES = 300
PARTNERS = 3


def _graph(engine: Engine) -> tuple[np.ndarray, Csr]:
    """Node 0 has no edges, and node 1 is linked to all."""
    rng = np.random.default_rng(0)
    dense = rng.random((NODES, NODES)) * (rng.random((NODES, NODES)) < 0.03) / 4
    dense[0], dense[1] = 0, 0.01
    return dense, as_csr(engine, dense)


def _pairs(engine: Engine) -> tuple[np.ndarray, np.ndarray, Array, Array]:
    """Sorted pairs of nodes on the host, and the same on the device."""
    left = np.repeat(np.arange(NODES, dtype=np.int32), PARTNERS)
    right = np.random.default_rng(1).integers(NODES, size=len(left), dtype=np.int32)
    return left, right, engine.backend.xp.asarray(left), engine.backend.xp.asarray(right)


def _expect_close(found: Array, due: np.ndarray, what: str) -> None:
    expect(np.allclose(to_host(found), due, rtol=1e-4, atol=1e-5), f"wrong {what}")


def table_products(engine: Engine) -> None:
    (dense, graph), (left, right, *ends) = _graph(engine), _pairs(engine)
    for width in (32, 64, 128):
        rows = np.random.default_rng(width).normal(size=(NODES, width)).astype(np.float32)
        table = tables.copy_table(engine.backend.xp.asarray(rows[None]))
        _expect_close(tables.sparse_product(graph, table)[0], dense @ rows, "sparse products")
        _expect_close(tables.pair_dots(table, *ends), (rows[left] * rows[right]).sum(1), "dots")


def two_hops(engine: Engine) -> None:
    (dense, graph), (left, right, *ends) = _graph(engine), _pairs(engine)
    xp, product = engine.backend.xp, engine.backend.table(NODES, NODES)
    two_hop.add_product(graph, graph, xp.arange(NODES, dtype=np.int32), product)
    _expect_close(product, dense @ dense, "products of two hops")
    values = np.sort((dense @ dense)[left] * dense[right])
    due = values.sum(1), (values**2).sum(1), values[:, -1], values[:, -2], (values > 0).sum(1)
    found = two_hop.path_statistics(graph, graph, graph, *ends)
    for (name, column), wanted in zip(found.items(), due, strict=True):
        _expect_close(column, wanted, f"path statistics ({name})")


def pushes(engine: Engine) -> None:
    (dense, graph), (left, right, *ends) = _graph(engine), _pairs(engine)
    products = SampledProducts([(graph,) * 3], engine.backend.xp.full(NODES, graph.nnz))
    _expect_close(products.read(*ends)[0], (dense @ dense @ dense)[left, right], "pushed paths")


def pair_features(engine: Engine) -> None:
    (dense, graph), (left, right, users, items) = _graph(engine), _pairs(engine)
    shared = (dense[left] * dense[right]).sum(1)
    _expect_close(neighbours.row_dots(graph, users, graph, items), shared, "shared neighbours")
    due = (right[:, None] > right).sum(1) + (right[:, None] == right).sum(1) / 2
    _expect_close(ranks(items.astype(np.float32), users)[0], due, "ranks")


def skipgram(engine: Engine) -> None:
    """At a tiny rate the change is the sum of all gradients, in any order, unless some are lost.

    A few rows of a large table are used, so that a GPU runs every walk at once, on the same rows.
    """
    backend, rng, rate, used, nodes = engine.backend, np.random.default_rng(0), 2e-5, 16, 1024
    walks = rng.integers(used, size=(32, 6), dtype=np.int32)
    before = rng.normal(0, 0.05, (2, nodes, 128)).astype(np.float32)
    on_device, trained = backend.xp.asarray(walks), tables.copy_table(backend.xp.asarray(before))
    plan = backend.xp.empty((walks.size, PLAN_SLOTS), dtype=np.int32)
    backend.launch(plan_windows, walks.size, on_device, on_device.ravel(), 3, 0, plan)
    backend.kernels.skipgram_pass(on_device, plan, *trained, backend.table(2, nodes), rate, 0.0)
    steps = np.zeros((used, used))  # by context and target
    chances = 1 / (1 + np.exp(-before[0, :used] @ before[1, :used].T))
    for token, (*targets, start, stop) in enumerate(to_host(plan).tolist()):
        walk, position = divmod(token, walks.shape[1])
        for context in np.delete(walks[walk, start:stop], position - start):
            for slot, target in enumerate(targets):
                steps[context, target] += (target >= 0) * ((slot == 0) - chances[context, target])
    due = rate * np.stack([steps @ before[1, :used], steps.T @ before[0, :used]])
    gap = np.linalg.norm((to_host(trained) - before)[:, :used] - due) / np.linalg.norm(due)
    expect(gap < 0.02, f"skip-gram's updates are off by {gap:.0%}")


KERNEL_CHECKS: dict[str, Callable[[Engine], None]] = {
    "table products": table_products,
    "two hops": two_hops,
    "pushed paths": pushes,
    "pair features": pair_features,
    "skip-gram": skipgram,
}
