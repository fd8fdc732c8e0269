"""What every engine must do, on inputs whose answers are known. `doctor` and the tests run it."""

import csv
import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc

from rapidsrec.engines import Engine, checks
from rapidsrec.engines.tables import as_table
from rapidsrec.ops.backend import to_host
from rapidsrec.ops.csr import Csr
from rapidsrec.ops.metrics import auc
from rapidsrec.ops.paths import ExactProducts

# The chance that a sound sampler fails a test of its distribution.
FALSE_ALARM = 1e-6
DRAWS = 20_000

# Node 5 has no edges.
WEIGHTS = np.pad(
    [[0, 3, 1, 0, 0], [3, 0, 1, 2, 0], [1, 1, 0, 0, 5], [0, 2, 0, 0, 1], [0, 0, 5, 1, 0]], (0, 1)
).astype(float)
IDS = ["007", "7.0", "NA", "null", "Zoë", "#x"]


class Nonconformity(Exception):
    pass


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise Nonconformity(fault)


def as_csr(engine: Engine, dense: np.ndarray) -> Csr:
    rows, columns = np.argwhere(dense).astype(np.int32).T
    rows, columns, weights = map(engine.backend.xp.asarray, (rows, columns, dense[rows, columns]))
    return Csr.from_edges(rows, columns, (dense.shape[0], dense.shape[1]), weights)


def _expect_odds(samples: list[tuple[np.ndarray, np.ndarray]], what: str) -> None:
    """Each sample is some draws and the odds of each outcome."""
    statistic = freedom = 0
    for draws, odds in samples:
        expected = (odds / odds.sum() * len(draws))[odds > 0]
        counts = np.bincount(draws, minlength=len(odds))[odds > 0]
        expect(len(draws) and counts.sum() == len(draws), f"impossible or missing {what}")
        statistic += ((counts - expected) ** 2 / expected).sum()
        freedom += len(expected) - 1
    expect(chdtrc(freedom, statistic) > FALSE_ALARM, f"{what} with the wrong probabilities")


def text(engine: Engine) -> None:
    rows = "".join(f"{a};{b}\n" for a, b in zip(IDS, reversed(IDS), strict=True))
    columns = engine.tables.split_text(rows.encode(), ";", 2) or []
    expect([c.to_pylist() for c in columns] == [IDS, IDS[::-1]], "ids changed in reading")
    ragged = engine.tables.split_text(b"a;b;c\nd\n", ";", 2)
    expect(ragged is None or not all(ragged[1].to_pylist()), "a short row went unnoticed")


def integers(engine: Engine) -> None:
    columns = engine.tables.split_integers(b"0 9007199254740993\n12 7\n", " ", 2) or []
    found = [to_host(column).tolist() for column in columns]
    expect(found == [[0, 12], [9007199254740993, 7]], "integers changed in reading")
    for faulty in (b"1,2\n3,\n", b"1,2\n,3\n", b"1,2\n3\n"):
        expect(
            engine.tables.split_integers(faulty, ",", 2) is None, "a missing field went unnoticed"
        )


def _read_back(engine: Engine, path: Path, *names: str) -> list[list[object]]:
    parts = [as_table(part) for part in engine.tables.read_parquet(str(path), list(names))]
    return list(pa.concat_tables(parts).to_pydict().values())


def tables(engine: Engine) -> None:
    ids = [*IDS, 'a "b", c']
    scores = np.linspace(0, 1, len(ids), dtype=np.float32) ** 9
    columns = {"id": pa.array(ids), "score": engine.backend.xp.asarray(scores)}
    rows = list(csv.reader(io.StringIO(engine.tables.csv_rows(columns).decode())))
    expect([row[0] for row in rows] == ids, "ids changed in CSV")
    expect(np.allclose([float(row[1]) for row in rows], scores, 1e-6, 0), "scores changed in CSV")
    with tempfile.TemporaryDirectory() as folder:
        with engine.tables.parquet_writer(path := Path(folder, "table")) as write:
            write(columns)
            write(columns)
        found = _read_back(engine, path, "id", "score")
    expect(found == [ids * 2, scores.tolist() * 2], "a table changed in Parquet")


def pandas_files(engine: Engine) -> None:
    import pandas

    frame = pandas.DataFrame(
        {"user": [5, 3, 9], "item": [1, 2, 2], "weight": np.array([0.5, 2, 1], np.float16)}
    )
    with tempfile.TemporaryDirectory() as folder:
        for saved in (frame, frame.set_index("user")):
            saved.to_parquet(path := Path(folder, "table"))
            for name in frame:
                found = _read_back(engine, path, name)
                expect(found == [frame[name].tolist()], f"the column {name} changed in Parquet")


def walks(engine: Engine, weighted: bool = False, p: float = 1.0, q: float = 1.0) -> None:
    graph, odds = as_csr(engine, WEIGHTS), WEIGHTS if weighted else np.sign(WEIGHTS)
    starts = engine.backend.xp.arange(DRAWS, dtype=np.int32) % len(WEIGHTS)
    walk = partial(engine.sampler.walks, graph, starts, 4, weighted=weighted, p=p, q=q)
    found = to_host(checks.checked_walks(graph, starts, 4, walk(1)))
    samples = [(found[found[:, 0] == node, 1], odds[node]) for node in range(5)]
    for previous, node in np.argwhere(WEIGHTS):
        bias = np.where(WEIGHTS[previous] > 0, 1, 1 / q)
        bias[previous] = 1 / p
        arrived = (found[:, :-2] == previous) & (found[:, 1:-1] == node)
        samples.append((found[:, 2:][arrived], odds[node] * bias))
    _expect_odds(samples, "steps")
    expect((to_host(walk(1)) == found).all(), "one seed gave two sets of walks")
    expect((to_host(walk(2)) != found).any(), "two seeds gave the same walks")


def dead_ends(engine: Engine) -> None:
    graph = as_csr(engine, np.diag([0.0, 1, 2, 0], 1))
    starts = engine.backend.xp.arange(5, dtype=np.int32)
    due = [[0, -1, -1, -1], [1, 2, 3, -1], [2, 3, -1, -1], [3, -1, -1, -1], [4, -1, -1, -1]]
    for walk in (
        engine.sampler.walks,
        partial(engine.sampler.walks, weighted=True),
        partial(engine.sampler.walks, q=2.0),
    ):
        expect(to_host(walk(graph, starts, 4, 0)).tolist() == due, "wrong padding")


def neighbours(engine: Engine, weighted: bool = False) -> None:
    """On many copies of the graph, so as to use a usual fan-out."""
    size, copies, fanout = len(WEIGHTS), max(DRAWS // 100, 1), 20
    graph = as_csr(engine, np.kron(np.eye(copies), WEIGHTS))
    nodes = engine.backend.xp.arange(size * copies, dtype=np.int32)
    edges = engine.sampler.neighbours(graph, nodes, fanout, 1, weighted=weighted)
    checks.check_neighbours(graph, nodes, fanout, *edges)
    sources, targets = (to_host(end) % size for end in edges)
    odds = WEIGHTS if weighted else np.sign(WEIGHTS)
    _expect_odds([(targets[sources == node], odds[node]) for node in range(5)], "neighbours")


def non_edges(engine: Engine) -> None:
    for dense in (WEIGHTS[:4, :5], WEIGHTS[:5, :3], WEIGHTS[:3, :3]):
        edges = as_csr(engine, np.pad(np.sign(dense), (0, 1)))
        users, items = engine.sampler.non_edges(edges, DRAWS, 1)
        checks.check_non_edges(edges, DRAWS, users, items)
        expect(len(users) == DRAWS, "too many non-edges")
        cells = to_host(users) * dense.shape[1] + to_host(items)
        _expect_odds([(cells, (dense == 0).ravel() * 1.0)], "non-edges")
    dense, ends = np.eye(4, 5), (np.array([1, 2, 0, 1.0, 0]), np.array([1, 0, 3, 1, 1.0, 0]))
    edges, upload = as_csr(engine, np.pad(dense, (0, 1))), engine.backend.xp.asarray
    users, items = engine.sampler.non_edges(edges, DRAWS, 1, (upload(ends[0]), upload(ends[1])))
    odds = np.outer(*ends)[:-1, :-1] * (dense == 0)
    _expect_odds([(to_host(users) * 5 + to_host(items), odds.ravel())], "weighted non-edges")


def propagation(engine: Engine) -> None:
    odds = WEIGHTS * np.arange(1, 7) / 16  # not symmetric
    products = ExactProducts([(as_csr(engine, odds),) * 4]).using(engine.multiply)
    rows, columns = map(engine.backend.xp.asarray, np.divmod(np.arange(36, dtype=np.int32), 6))
    found = to_host(products.read(rows, columns)).reshape(6, 6)
    expect(np.allclose(found, np.linalg.matrix_power(odds, 4), rtol=1e-5), "wrong products")


def principal_axes(engine: Engine) -> None:
    rows = np.random.default_rng(0).normal(1, [1, 5, 2, 0.1], size=(300, 4)).astype(np.float32)
    axes, variances = map(
        to_host, engine.estimators.principal_axes(engine.backend.xp.asarray(rows), 2)
    )
    _, singular, due = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    expect(np.allclose(np.abs(axes @ due[:2].T), np.eye(2), atol=1e-3), "wrong axes")
    expect(np.allclose(variances, singular[:2] ** 2 / 299, rtol=1e-3), "wrong variances")
    axes, variances = engine.estimators.principal_axes(
        engine.backend.xp.asarray(rows[:, :1].copy()), 1
    )
    found = abs(float(axes[0, 0])), float(variances[0])
    expect(
        np.allclose(found, (1.0, float(rows[:, 0].var(ddof=1))), rtol=1e-3), "a wrong single axis"
    )


def nearest(engine: Engine) -> None:
    upload, rng = engine.backend.xp.asarray, np.random.default_rng(0)
    rows, queries = (rng.normal(size=(count, 8)).astype(np.float32) for count in (50, 5))
    due = np.linalg.norm(queries[:, None] - rows, axis=2).argsort(axis=1)[:, :3]
    found = to_host(engine.estimators.nearest(upload(rows))(upload(queries), 3))
    expect((found == due).all(), "wrong neighbours")


def calibration(engine: Engine) -> None:
    """Shares of 1/2 at 0 and 4/5 at 1 lie on a line of slope log 4."""
    log_odds = np.repeat([0, 1], 5000)
    labels = np.arange(10_000) % 10 < 5 + 3 * log_odds
    line = engine.estimators.calibration(*map(engine.backend.xp.asarray, (log_odds, labels)))
    expect(np.allclose(line, [np.log(4), 0], atol=0.01), "the wrong line")


def area_under_curve(engine: Engine) -> None:
    scores = engine.backend.xp.asarray(np.array([0.1, 0.4, 0.4, 0.8], dtype=np.float32))
    labels = engine.backend.xp.asarray(np.array([False, False, True, True]))
    expect(abs((auc(labels, scores) or 0) - 0.875) < 1e-6, "the wrong area under a tie")
    expect(auc(labels[2:], scores[2:]) is None, "an area with one class")


CHECKS: dict[str, Callable[[Engine], None]] = {
    "reading text": text,
    "reading integers": integers,
    "reading pandas files": pandas_files,
    "writing and reading tables": tables,
    "uniform walks": walks,
    "biased walks": partial(walks, weighted=True),
    "Node2Vec": partial(walks, p=0.25, q=4.0),
    "Node2Vec on weights": partial(walks, weighted=True, p=3.0, q=0.5),
    "dead ends": dead_ends,
    "uniform neighbours": neighbours,
    "biased neighbours": partial(neighbours, weighted=True),
    "non-edges": non_edges,
    "propagation": propagation,
    "principal axes": principal_axes,
    "nearest neighbours": nearest,
    "calibration": calibration,
    "AUC": area_under_curve,
}
