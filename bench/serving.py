"""The HTTP server under load, and what `update` gains for its time."""

import http.client
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from urllib.parse import quote

import numpy as np
import pandas
import psutil

import rapidsrec
from bench.harness import Bench
from bench.results import Results, Row
from rapidsrec.ops.memory import GIB

CLIENTS, SECONDS = 8, 60
DAY, AFTER = 0.02, 0.08  # shares of the log: what is added, and what is then predicted


def _client(port: int, users: list[str], deadline: float) -> list[tuple[float, int]]:
    """The seconds and status of each request."""
    link, found = http.client.HTTPConnection("127.0.0.1", port), []
    for user in cycle(users):
        if (started := time.perf_counter()) > deadline:
            break
        link.request("GET", f"/recommend?user={quote(user)}")
        (answer := link.getresponse()).read()
        found.append((time.perf_counter() - started, answer.status))
    return found


def server(bench: Bench) -> Results:
    """Quick lists. The model is replaced twice, and memory is read well after each swap."""
    folder = bench.scratch / "served"
    model = rapidsrec.fit(bench.subject, model=folder, recipe="fast", quiet=True, **bench.where)
    words = ["-m", "rapidsrec", "serve", str(folder), "--port=0", f"--device={bench.backend.name}"]
    words.append("--quality=quick")
    users, memory = list(map(str, model.users)), []
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"http://.*:(\d+)", line) for line in process.stderr or ())
            port, started = int(next(filter(None, addresses))[1]), time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                ends = started + SECONDS
                clients = [
                    pool.submit(_client, port, users[n::CLIENTS], ends) for n in range(CLIENTS)
                ]
                for half in (1, 2):
                    model.extended([(f"visitor {half}", model.items[0])]).save(folder)
                    time.sleep(max(started + half * SECONDS / 2 - time.perf_counter(), 0))
                    memory.append(psutil.Process(process.pid).memory_info().rss / GIB)
        finally:
            process.terminate()
        swaps = process.communicate()[1].count("took up the new model")
    seconds, statuses = np.transpose([each for client in clients for each in client.result()])
    yield Row("server: models taken up", swaps, 2)
    yield Row("server: errors", int((statuses != 200).sum()), at_most=0)
    yield Row("server: requests a second", len(seconds) / SECONDS)
    yield Row("server: 99th percentile, ms", 1000 * float(np.quantile(seconds, 0.99)))
    yield Row("server: GiB after the first swap", memory[0])
    yield Row("server: after the second, ratio", memory[1] / memory[0], at_most=1.1)


def update(bench: Bench) -> Results:
    """On `beauty`, for the later events of the users who were active in what is added."""
    if not (folder := bench.data / "beauty").is_dir():
        yield Row("update", None)
        return
    log = pandas.read_csv(folder / "train.csv").sort_values("timestamp", kind="stable")
    first, last = (int(len(log) * share) for share in (1 - DAY - AFTER, 1 - AFTER))
    day, after = log[first:last], log[last:]
    after = after[after["user_id"].isin(day["user_id"])]
    fit = partial(rapidsrec.fit, item_features=folder / "items.csv", quiet=True, **bench.where)
    models = {"stale": fit(interactions=log[:first], model=bench.scratch / "stale", cache=False)}
    fitting, models["refitted"] = bench.timed(partial(fit, interactions=log[:last]))
    copy = shutil.copytree(bench.scratch / "stale", bench.scratch / "updated")
    add = partial(rapidsrec.update, copy, day, quiet=True, **bench.where)
    updating, models["updated"] = bench.timed(add)
    measure = partial(rapidsrec.evaluate, test=after, quiet=True)
    recalls = {name: measure(each)["model"]["recall"] for name, each in models.items()}
    yield from (Row(f"update, {name}: Recall@20", recall) for name, recall in recalls.items())
    gap = (recalls["updated"] - recalls["stale"]) / (recalls["refitted"] - recalls["stale"])
    yield Row("update: share of the gap closed", gap, 0.8)
    yield Row("update: seconds", updating)
    yield Row("update: share of a fit's time", updating / fitting, at_most=0.05)
