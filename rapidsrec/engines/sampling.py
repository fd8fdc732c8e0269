"""Sampling walks, neighbours and non-edges: with our kernels, or with cuGraph.

cuGraph is called through pylibcugraph, which takes CuPy arrays.
"""

import weakref
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rapidsrec.engines import checks
from rapidsrec.engines.credits import credit
from rapidsrec.engines.rapids import calling
from rapidsrec.ops.arrays import derive_seed, permutation
from rapidsrec.ops.backend import Array, Backend
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.memory import block_bytes
from rapidsrec.ops.sampling import (
    Weights,
    draws_needed,
    edge_chance,
    uniform_non_edges,
    weighted_non_edges,
)
from rapidsrec.ops.walks import random_walks

WALK_BYTES = 2 << 30
# Of working memory, checks included. Node2Vec also keeps an intersection of two rows per walker.
BYTES_PER_STEP = 64
BYTES_PER_NEIGHBOUR = 16


@dataclass(frozen=True)
class Sampler:
    backend: Backend

    def walks(
        self,
        graph: Csr,
        starts: Array,
        length: int,
        seed: int,
        *,
        weighted: bool = False,
        p: float = 1.0,
        q: float = 1.0,
    ) -> Array:
        """As `ops.walks.random_walks`."""
        credit("rapidsrec")
        return random_walks(graph, starts, length, seed, weighted=weighted, p=p, q=q)

    def neighbours(
        self, graph: Csr, nodes: Array, fanout: int, seed: int, *, weighted: bool = False
    ) -> tuple[Array, Array]:
        """Edges, `fanout` from each of the distinct `nodes` that has any, with replacement."""
        starts = self.backend.xp.repeat(nodes[graph.degrees[nodes] > 0], fanout)
        return starts, Sampler.walks(self, graph, starts, 2, seed, weighted=weighted)[:, 1].copy()

    def non_edges(
        self, edges: Csr, count: int, seed: int, weights: Weights | None = None
    ) -> tuple[Array, Array]:
        """As `ops.sampling.uniform_non_edges`, or with weights `weighted_non_edges`."""
        credit("rapidsrec")
        if weights is None:
            return uniform_non_edges(edges, count, seed)
        return weighted_non_edges(edges, count, seed, weights)


class CuGraphSampler(Sampler):
    @cached_property
    def _graphs(self) -> weakref.WeakKeyDictionary[Csr, Any]:
        return weakref.WeakKeyDictionary()

    def _sample(self, function: str, graph: Csr, *arguments: Any, **options: Any) -> Any:
        """Call a sampler of cuGraph's on its copy of a graph, with weights for biased sampling."""
        with calling(self.backend, "pylibcugraph") as cugraph:
            if graph not in self._graphs:
                handle = cugraph.ResourceHandle()
                built = cugraph.SGGraph(
                    handle,
                    cugraph.GraphProperties(is_symmetric=False, is_multigraph=False),
                    graph.rows,
                    graph.indices,
                    weight_array=graph.data,
                    renumber=False,
                    vertices_array=self.backend.xp.arange(graph.shape[0], dtype=np.int32),
                )
                self._graphs[graph] = handle, built
            return getattr(cugraph, function)(*self._graphs[graph], *arguments, **options)

    def walks(
        self,
        graph: Csr,
        starts: Array,
        length: int,
        seed: int,
        *,
        weighted: bool = False,
        p: float = 1.0,
        q: float = 1.0,
    ) -> Array:
        xp, second_order = self.backend.xp, p != 1 or q != 1
        weighted = weighted and bool((graph.data != graph.data[:1]).any())
        if (second_order and weighted) or not graph.nnz:  # cuGraph's Node2Vec ignores weights
            return super().walks(graph, starts, length, seed, weighted=weighted, p=p, q=q)
        walk = partial(self._sample, f"{'biased' if weighted else 'uniform'}_random_walks")
        walker_bytes = BYTES_PER_STEP * length
        if second_order:
            walk = partial(self._sample, "node2vec_random_walks", p=float(p), q=float(q))
            walker_bytes += BYTES_PER_NEIGHBOUR * int(graph.degrees[graph.indices].mean())
        batch = max(block_bytes(self.backend, WALK_BYTES) // walker_bytes, 1)
        walks = xp.full((len(starts), length), -1, dtype=np.int32)
        walks[:, 0] = starts
        moving = xp.flatnonzero(graph.degrees[starts] > 0)
        for first in range(0, len(moving), batch):
            rows = moving[first : first + batch]
            state = derive_seed(seed, first)
            flat = walk(graph, starts[rows], length - 1, random_state=state)[0]
            walks[rows] = checks.checked_walks(graph, starts[rows], length, flat)
        return walks

    def neighbours(
        self, graph: Csr, nodes: Array, fanout: int, seed: int, *, weighted: bool = False
    ) -> tuple[Array, Array]:
        starts = nodes[graph.degrees[nodes] > 0]
        if not len(starts):
            return starts, starts
        sampled = self._sample(
            f"homogeneous_{'biased' if weighted else 'uniform'}_neighbor_sample",
            graph,
            starts,
            self.backend.xp.asarray([0, len(starts)], dtype=np.int64),
            np.array([fanout], dtype=np.int32),
            with_replacement=True,
            do_expensive_check=False,
            random_state=seed,
        )
        checks.check_neighbours(graph, nodes, fanout, sampled["majors"], sampled["minors"])
        return sampled["majors"], sampled["minors"]

    def non_edges(
        self, edges: Csr, count: int, seed: int, weights: Weights | None = None
    ) -> tuple[Array, Array]:
        xp, (height, width) = self.backend.xp, edges.shape
        biases = weights or (
            1.0 * (xp.arange(height) < height - 1),
            1.0 * (xp.arange(width) < width - 1),
        )
        if (chance := edge_chance(edges, biases)) > 0.5:  # cuGraph draws pairs and drops the edges
            return super().non_edges(edges, count, seed, weights)
        nodes = xp.arange(height + width, dtype=np.int32)
        bipartite = Csr.from_blocks([(edges, 0, height)], (len(nodes), len(nodes)))
        # cuGraph reads the biases as the type of the weights. In float32 their running sum is too
        # coarse, and draws land on vertices with no bias.
        drawn = self._sample(
            "negative_sampling",
            replace(bipartite, data=bipartite.data.astype(np.float64)),
            draws_needed(count, chance),
            random_state=seed,
            vertices=nodes,
            src_bias=xp.concatenate([biases[0], xp.zeros(width)]),
            dst_bias=xp.concatenate([xp.zeros(height), biases[1]]),
            remove_false_negatives=True,
        )
        users, items = drawn["sources"], drawn["destinations"]
        # A draw of exactly 0, or past the rounded total, still gives the first or the last vertex.
        is_stray = (items == 0) | (users == len(nodes) - 1) | (items == len(nodes) - 1)
        users, items = users[~is_stray], items[~is_stray] - height
        checks.check_non_edges(edges, count, users, items)
        kept = permutation(self.backend, len(users), seed)[:count]  # they may come sorted
        return users[kept], items[kept]
