"""Real Dask clusters of two processes on loopback."""

import threading
import time

import numpy as np
import psutil
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.runtime.tasks import with_workers
from tests.graphs import context_on

distributed = pytest.importorskip("distributed")

# Folds, two model variants and candidates, with nothing that varies from run to run.
SMALL = {"dim": 8, "steps": 5, "min_epochs": 0}
OPTIONS = {
    "recipe": "fast",
    "settings": {
        "validation.positives": 800,
        "features.lightgcn.variants": [SMALL, SMALL | {"seed": 1}],
    },
    "device": "cpu",
    "quiet": True,
}


def scores(out):
    return parquet.read_table(out / "scores.parquet")["score"].to_numpy()


@pytest.fixture(scope="module")
def alone(generated, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    rapidsrec.run(generated, out, **OPTIONS)
    return scores(out)


@pytest.fixture
def client(cpu):
    with with_workers(context_on(cpu), 2, None) as context:
        yield context.workers.client


@pytest.fixture
def address(client, tmp_path):
    """Dask's own TLS settings then let a client in."""
    import dask

    settings = {"distributed.comm.require-encryption": True}
    for key, name in (
        ("ca-file", "ca_file"),
        ("client.cert", "client_cert"),
        ("client.key", "client_key"),
    ):
        (tmp_path / name).write_text(getattr(client.security, f"tls_{name}"))
        settings[f"distributed.comm.tls.{key}"] = str(tmp_path / name)
    with dask.config.set(settings):
        yield client.scheduler.address


def test_a_local_cluster_listens_on_loopback_and_keeps_strangers_out(client, generated, tmp_path):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [
        s for process in processes for s in process.net_connections() if s.status == "LISTEN"
    ]
    assert len(sockets) >= 3 and {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    with pytest.raises(rapidsrec.RapidsrecError, match="cannot use the cluster at tls://127"):
        rapidsrec.run(generated, tmp_path, scheduler=client.scheduler.address, **OPTIONS)


def test_killing_a_worker_loses_nothing(client, address, generated, alone, tmp_path):
    out, before, killed = (
        tmp_path / "out",
        set(client.run(lambda: psutil.Process().pid).values()),
        [],
    )

    def kill_a_busy_worker():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if busy and list(out.glob("cache/lightgcn-*")):
                killed.append(client.run(lambda: psutil.Process().pid, workers=busy[:1])[busy[0]])
                psutil.Process(killed[0]).kill()
            time.sleep(0.01)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    rapidsrec.run(generated, out, scheduler=address, **OPTIONS)
    killer.join()
    assert set(killed) < before and killed
    np.testing.assert_allclose(scores(out), alone, atol=1e-5)


def test_fit_and_recommend_agree_with_one_process(client, address, generated, tmp_path):
    options = OPTIONS | {"settings": {"validation.positives": 800, "ranking.trees": 20}}
    expected = rapidsrec.fit(generated, **options).recommend()
    with rapidsrec.profile(tmp_path / "trace.json"):
        rapidsrec.fit(generated, model=tmp_path / "model", scheduler=address, **options)
    out = tmp_path / "lists.parquet"
    rapidsrec.recommend(tmp_path / "model", out, scheduler=address, device="cpu")
    assert parquet.read_table(out).to_pandas().equals(expected)
    traced = (tmp_path / "trace.json").read_text()
    assert all(
        f'"pid": {pid}' in traced for pid in client.run(lambda: psutil.Process().pid).values()
    )


def test_workers_are_started_and_stopped(generated, alone, tmp_path):
    before = set(psutil.Process().children())
    metrics = rapidsrec.run(generated, tmp_path, workers=2, **OPTIONS)
    np.testing.assert_allclose(scores(tmp_path), alone, atol=1e-5)
    assert {"cluster start", "LightGCN", "scoring"} <= {
        stage["name"] for stage in metrics["stages"]
    }
    assert not any(
        "spawn_main" in " ".join(p.cmdline()) for p in set(psutil.Process().children()) - before
    )
