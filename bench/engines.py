"""The work that either engine can do, timed on both. With no GPU, the rapids engine is missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.harness import Bench
from bench.propagation import chains_of
from bench.results import Results, Row
from bench.walks import LENGTH, PER_NODE, STEP_BYTES
from rapidsrec.engines import Engine, builtin_engine, rapids_engine
from rapidsrec.engines.rapids import why_no_rapids
from rapidsrec.io.course import CANDIDATES, read_pairs
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.paths import ExactProducts
from rapidsrec.ops.walks import walk_starts

FANOUT = 10
NEGATIVES = 1_000_000
# Exact propagation is timed for this many users. Its time is in proportion.
PROPAGATED_USERS = 1024


class Task(NamedTuple):
    work: Callable[[Engine], Any]
    amount: int
    unit: str
    bytes_each: float
    is_exact: bool = False  # then the engines must agree. Their random numbers differ


def _tasks(bench: Bench) -> dict[str, Task]:
    graph, backend = bench.validation.graph, bench.backend
    union, path = graph.union("full", 3.0), bench.paths[CANDIDATES]
    nodes = backend.xp.flatnonzero(union.degrees > 0).astype(np.int32)
    starts = nodes[walk_starts(backend, len(nodes), PER_NODE, 1)]
    pairs = bench.candidates[bench.candidates.users < PROPAGATED_USERS]
    products = ExactProducts(chains := chains_of(graph))

    def read(engine: Engine) -> Any:
        batches = read_pairs(CANDIDATES, path, replace(bench.context, engine=engine))
        return backend.xp.concatenate(list(batches), axis=1)

    def walks(**kind: Any) -> Task:
        steps = len(starts) * (LENGTH - 1)
        return Task(
            lambda on: on.sampler.walks(union, starts, LENGTH, 1, **kind),
            steps,
            "steps",
            STEP_BYTES,
        )

    def neighbours(weighted: bool) -> Task:
        def work(engine: Engine) -> Any:
            return engine.sampler.neighbours(union, nodes, FANOUT, 1, weighted=weighted)

        return Task(work, FANOUT * len(nodes), "edges", STEP_BYTES)

    def propagate(engine: Engine) -> Any:
        return products.using(engine.multiply).read(pairs.users, pairs.items)

    users, gathered = min(PROPAGATED_USERS, graph.user_count), (len(chains) - 1) * chains[0][1].nnz
    return {
        "reading": Task(read, path.stat().st_size, "B", 2, is_exact=True),
        "uniform walks": walks(),
        "biased walks": walks(weighted=True),
        "Node2Vec walks": walks(p=2.0, q=0.5),
        "uniform neighbours": neighbours(False),
        "biased neighbours": neighbours(True),
        "negatives": Task(
            lambda on: on.sampler.non_edges(graph.interactions, NEGATIVES, 1),
            NEGATIVES,
            "pairs",
            32,
        ),
        "exact propagation": Task(propagate, users, "users", 4 * gathered, is_exact=True),
    }


def engines(bench: Bench) -> Results:
    present = [builtin_engine(bench.backend)]
    if bench.backend.on_gpu and not why_no_rapids():
        present.append(rapids_engine(bench.backend))
    for name, (work, amount, unit, bytes_each, is_exact) in _tasks(bench).items():
        timings = [
            bench.measure(
                f"{name}, {on.name}", partial(work, on), amount, unit, amount * bytes_each
            )
            for on in present
        ]
        yield from timings
        has_both = len(present) == 2
        ratio = timings[0].rate / timings[1].rate if has_both else None
        yield Row(f"{name}: builtin's rate over rapids'", ratio)
        if is_exact and has_both:
            ours, theirs = (to_host(work(engine)) for engine in present)
            yield Row.difference(name, ours, theirs, 1e-5)
